"""Windows of time. They are declared, and never follow the data."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sharekit.errors import UsageError

LAST_SECOND = 2**33
_UNITS = {"s": 1, "m": 60, "min": 60, "h": 3_600, "d": 86_400, "w": 604_800}


@dataclass(frozen=True)
class Span:
    """Consecutive windows, in seconds since 1970. Each includes its start and not its end."""

    start: int
    window: int
    windows: int

    @property
    def end(self) -> int:
        return self.start + self.window * self.windows

    def __str__(self) -> str:
        return f"{spell_time(self.start)} to {spell_time(self.end)}"


def spell_time(second: int) -> str:
    return f"{datetime.fromtimestamp(min(second, LAST_SECOND), UTC):%Y-%m-%dT%H:%M:%SZ}"


def read_time(given: str | int | datetime, option: str) -> int:
    """ISO 8601, in UTC unless it names a zone, or seconds since 1970."""
    text = str(given).strip()
    try:
        # Eight digits are a date.
        if text.isdecimal() and len(text) != 8:
            second = float(text)
        else:
            moment = datetime.fromisoformat(text)
            second = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        if second.is_integer() and 0 <= second <= LAST_SECOND:
            return int(second)
    except ValueError:
        pass
    raise UsageError(
        f"{option} {text!r} is no time in whole seconds since 1970; "
        "write it as 2026-03-02, 2026-03-02T08:00+01:00 or 1772409600"
    )


def read_duration(given: str | int | timedelta) -> int:
    text = f"{given.total_seconds():.15g}" if isinstance(given, timedelta) else str(given)
    found = re.fullmatch(r"(\d{1,9}) ?([a-z]*)", text.strip().lower())
    if not found or (found[2] or "s") not in _UNITS:
        raise UsageError(f"--window {text!r} is no length of time; write it as 30s, 5m, 1h or 1d")
    return int(found[1]) * _UNITS[found[2] or "s"]
