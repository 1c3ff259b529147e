"""Timestamps as they are written, read by fixed rules from each cell alone."""

import calendar
import re
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sharekit.encoding.numbers import spell_ticks
from sharekit.ingest.columns import TIME_RANGE, Timestamp
from sharekit.ingest.patterns import Mask, found, matches

MICROS = 10**6
# A number's unit follows from its size: each reaches the year 5000.
_UNITS = {"s": 1e11, "ms": 1e14, "us": 1e17, "ns": 1e20}
_ZONE = r" ?(?:Z|UTC|[+-][0-9]{2}(?::?[0-9]{2})?)"
_DATE = (
    r"(?:(?P<a>\d{1,4})(?P<mark>[-/.])(?P<b>\d{1,2})[-/.](?P<c>\d{1,4}))?"
    r"(?:(?P<gap>[ T]?) *(?P<hour>\d{1,2}):(?P<minute>\d\d)"
    rf"(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{{1,12}}))?)?"
    rf"(?P<half> ?[AP]M)?(?P<zone>{_ZONE})?)?"
)
_MONTHS = [name[:3] for name in calendar.month_name[1:]]


class Doubt(IntEnum):
    """Whether 01/02 has the day or the month first. Of several answers, the highest holds."""

    NONE = 0
    OPEN = 1
    SETTLED = 2


@dataclass(frozen=True)
class Dates:
    """One entry for each text. Times are seconds since 1970, in UTC unless a zone is written."""

    day_first: NDArray[np.float64]
    """NaN where the text is no date, or none if 01/02 is the first of February."""
    month_first: NDArray[np.float64]
    formats: pa.StringArray
    """As `Timestamp.format`, with the day first."""
    decimals: NDArray[np.int64]

    @property
    def valid(self) -> Mask:
        return ~(np.isnan(self.day_first) & np.isnan(self.month_first))

    @property
    def doubt(self) -> Doubt:
        if (np.isnan(self.day_first) != np.isnan(self.month_first)).any():
            return Doubt.SETTLED
        return Doubt(int((self.valid & (self.day_first != self.month_first)).any()))


def read_dates(texts: pa.StringArray) -> Dates:
    """Takes texts without padding."""
    texts = _with_month_numbers(texts)
    likely = matches(texts, _DATE) & np.asarray(pc.not_equal(texts, ""))
    parts = pc.extract_regex(texts.filter(likely), f"^{_DATE}$")

    def size(name: str) -> NDArray[np.int64]:
        return np.asarray(pc.binary_length(parts.field(name)), np.int64)

    def number(name: str) -> NDArray[np.int64]:
        return np.asarray(pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.int64()))

    a, b, c, hour, minute, second = map(number, ("a", "b", "c", "hour", "minute", "second"))
    has_half = size("half") > 0
    hour = np.where(has_half, hour % 12 + 12 * found(parts.field("half"), "P"), hour)
    zones = parts.field("zone").dictionary_encode()
    offsets = np.array(list(map(_offset, zones.dictionary.to_pylist())), np.int64)
    clock = 3_600 * hour + 60 * minute + second - offsets[zones.indices.to_numpy()]
    clock = clock + number("fraction") / 10.0 ** size("fraction")
    clock[(hour > 24) | (minute > 59) | (second > 60)] = np.nan
    year_first, has_date = size("a") == 4, size("a") > 0
    # Without a time of day, 1.2.10 is more likely a version than a date.
    short_year = (size("c") == 2) & ((size("hour") > 0) | found(parts.field("mark"), "/"))
    year = np.where(year_first, a, np.where(short_year, c + np.where(c < 69, 2_000, 1_900), c))

    def spread(values: NDArray[np.generic], fill: float) -> NDArray[np.float64]:
        whole = np.full(len(texts), fill)
        whole[likely] = values
        return whole

    def seconds(month: NDArray[np.int64], day: NDArray[np.int64]) -> NDArray[np.float64]:
        month, day = np.where(year_first, b, month), np.where(year_first, c, day)
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        first, end = (m.astype("datetime64[D]").astype(np.int64) for m in (months, months + 1))
        valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - first)
        days = np.where(valid & (year > 1100) & (year < 8900), first + day - 1, np.nan)
        return spread(np.where(has_date, days, 0) * 86_400 + clock, np.nan)

    mark = parts.field("mark")
    formats = pc.binary_join_element_wise(
        pc.if_else(
            has_date,
            pc.binary_join_element_wise(
                pc.if_else(year_first, "%Y", "%d"), "%m", pc.if_else(year_first, "%d", "%Y"), mark
            ),
            "",
        ),
        parts.field("gap"),
        pc.if_else(size("hour") > 0, pc.if_else(has_half, "%I:%M", "%H:%M"), ""),
        pc.if_else(size("second") > 0, ":%S", ""),
        pc.if_else(has_half, " %p", ""),
        parts.field("zone"),
        "",
    )
    formats = pc.replace_with_mask(pa.repeat("", len(texts)), likely, formats)
    return Dates(
        seconds(b, a), seconds(a, b), formats, spread(size("fraction"), 0).astype(np.int64)
    )


def _with_month_numbers(texts: pa.StringArray) -> pa.StringArray:
    """2 Jan 2024 and Jan 2, 2024 as 2024-1-2."""
    if found(texts, rf"(?i)^(?:\d\d?[ /-])?(?:{'|'.join(_MONTHS)})[a-z]*[ /-]\d").any():
        for number, month in enumerate(_MONTHS, start=1):
            for pattern in (rf"(\d\d?)[ /-]{month}[a-z]*[ /-]", rf"{month}[a-z]* (\d\d?),? "):
                texts = pc.replace_substring_regex(
                    texts, rf"(?i)^{pattern}(\d{{4}}),?", rf"\2-{number}-\1"
                )
    return texts


def _offset(zone: str) -> int:
    signed = re.search(r"([+-])(\d\d):?(\d\d)?$", zone)
    if signed is None:
        return 0
    return int(f"{signed[1]}1") * (3_600 * int(signed[2]) + 60 * int(signed[3] or 0))


def epoch_units(numbers: NDArray[np.float64]) -> NDArray[np.int64]:
    """Indices into `UNITS`."""
    return np.minimum(np.searchsorted(list(_UNITS.values()), abs(numbers)), len(_UNITS) - 1)


UNITS = tuple(_UNITS)


def epoch_seconds(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    seconds: NDArray[np.float64] = numbers / 1_000.0 ** epoch_units(numbers)
    return np.where((seconds > TIME_RANGE[0]) & (seconds < TIME_RANGE[1]), seconds, np.nan)


def seconds_of(
    dates: Dates, numbers: NDArray[np.float64], column: Timestamp
) -> NDArray[np.float64]:
    written = dates.month_first if column.format.startswith("%m") else dates.day_first
    return np.where(np.isnan(written), epoch_seconds(numbers), written)


def month_first(formats: pa.StringArray) -> pa.StringArray:
    return pc.replace_substring_regex(formats, "^%d(.)%m", r"%m\1%d")


def tick_micros(column: Timestamp) -> int:
    """The least step that the column's format shows, or one microsecond."""
    if column.format in UNITS or "%S" in column.format:
        digits = 6 - 3 * UNITS.index(column.format) if column.format in UNITS else 6
        return int(10 ** max(digits - column.decimals, 0))
    return MICROS * (60 if "%M" in column.format else 86_400)


def first_tick(column: Timestamp) -> int:
    return column.low * MICROS // tick_micros(column)


def spell_times(micros: NDArray[np.int64], column: Timestamp) -> pa.StringArray:
    digits = 6 - 3 * UNITS.index(column.format) if column.format in UNITS else 6
    kept = min(column.decimals, digits)
    if column.format in UNITS:
        texts = spell_ticks(micros // 10 ** (digits - kept), max(kept, 0), "1.00")
        padding = "000" * (digits < 0) + "." * (kept <= 0 < column.decimals)
        return pc.binary_join_element_wise(
            texts, padding + "0" * (column.decimals - max(kept, 0)), ""
        )
    zone = re.search(f"(?:{_ZONE})?$", column.format)
    assert zone is not None
    seconds, fractions = np.divmod(micros + MICROS * _offset(zone[0]), MICROS)
    moments = pa.array(seconds, pa.timestamp("s"))
    before, second, after = column.format.removesuffix(zone[0]).partition("%S")
    parts = [pc.strftime(moments, before + second)]
    if second and column.decimals:
        fraction = pc.utf8_lpad(
            pa.array(fractions // 10 ** (6 - kept)).cast(pa.string()), kept, "0"
        )
        parts += [".", fraction, "0" * (column.decimals - kept)]
    if after:
        parts.append(pc.strftime(moments, after))
    return pc.binary_join_element_wise(*parts, zone[0], "")
