"""Events, and their counts by series and window. For the owner: nothing here is noisy."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass

import numpy as np

from sharekit.outsource.distribution import Floats
from sharekit.outsource.schedule import Span
from sharekit.outsource.series import UNDECLARED
from sharekit.privacy.laplace import Integers


@dataclass(frozen=True)
class Columns:
    """Where a table has each event's series, time and amount. None goes by the usual names."""

    by: str | None = None
    time: str | None = None
    sum: str | None = None
    """Without it, or a column headed `count`, each event counts as one."""
    date_order: str | None = None

    def over(self, earlier: "Columns") -> "Columns":
        """What is not given stays as it was. An empty text goes back to the default."""
        pairs = zip(astuple(self), astuple(earlier), strict=True)
        return Columns(*((old if new is None else new) or None for new, old in pairs))

    def __str__(self) -> str:
        given = vars(self).items()
        return " ".join(f"--{name.replace('_', '-')} {value!r}" for name, value in given if value)


@dataclass(frozen=True)
class Events:
    """Each is read on its own, so that no event can move another to a different cell."""

    series: Integers
    seconds: Floats
    """Not finite for an event that cannot be read."""
    amounts: Floats


@dataclass(frozen=True)
class Tally:
    """What became of the events. These figures are exact, so they are for the owner only."""

    counted: int
    at_other_times: int
    of_other_series: int
    unreadable: int
    cells_over_max_count: int
    empty_windows: int

    def __str__(self) -> str:
        others = (
            (self.at_other_times, "at other times"),
            (self.of_other_series, "of undeclared series"),
            (self.unreadable, "without a readable time, amount or IP header"),
            (self.cells_over_max_count, "count(s) cut to --max-count"),
            (self.empty_windows, "window(s) with no event at all"),
        )
        parts = (f"{number:,} {what}" for number, what in others if number)
        return ", ".join([f"{self.counted:,} event(s) counted", *parts])


def count(
    chunks: Iterable[Events], series: int, span: Span, max_count: int
) -> tuple[Integers, Tally]:
    """Series by windows, clipped to `max_count`. The shape is that declared, whatever the data."""
    sums, fates = np.zeros(series * span.windows), np.zeros(4, np.int64)
    for events in chunks:
        readable = np.isfinite(events.seconds) & (events.amounts >= 0)
        in_span = readable & (events.seconds >= span.start) & (events.seconds < span.end)
        counted = in_span & (events.series != UNDECLARED)
        windows = (events.seconds[counted].astype(np.int64) - span.start) // span.window
        amounts = np.minimum(events.amounts[counted], max_count + 1)
        np.add.at(sums, events.series[counted] * span.windows + windows, amounts)
        fates += [m.sum() for m in (counted, readable & ~in_span, in_span & ~counted, ~readable)]
    cells = np.rint(sums).reshape(series, span.windows)
    counted_events, at_other_times, of_other_series, unreadable = fates.tolist()
    tally = Tally(
        counted=counted_events,
        at_other_times=at_other_times,
        of_other_series=of_other_series,
        unreadable=unreadable,
        cells_over_max_count=int((cells > max_count).sum()),
        empty_windows=int((~cells.any(axis=0)).sum()),
    )
    return np.minimum(cells, max_count).astype(np.int64), tally
