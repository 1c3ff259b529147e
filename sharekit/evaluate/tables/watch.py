"""The checks that need more of a row than its features, made while the tables are read."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sharekit.encoding.frame import Frame
from sharekit.evaluate.report import Check, Part, check_unread_rows
from sharekit.evaluate.tables.identifiers import IdentifierSearch
from sharekit.evaluate.tables.rows import shared_timestamps
from sharekit.ingest.spool import Spool
from sharekit.progress import Progress


class Watch:
    """`frames` are by role. The findings are complete once all their parts have been read."""

    def __init__(self, frames: Mapping[str, Frame], progress: Progress) -> None:
        real, self._progress = frames["real"], progress
        self._identifiers, self._unread = IdentifierSearch(real), 0
        names = shared_timestamps(list(frames.values()))
        self._times = {name: (_ticks(real, name), Spool()) for name in names}
        self._is_filled = {
            n: False for n in frames["release"].schema.columns if n not in real.values
        }

    def parts(self, role: str, frame: Frame) -> Iterator[Frame]:
        done = 0
        for part in frame.parts():
            if role == "real":
                self._identifiers.add_real(part)
                for name, (_, spool) in self._times.items():
                    spool.add(pa.table({name: _ticks(part, name)}))
            elif role == "release":
                self._identifiers.add_release(part)
                self._unread += int(part.text.damaged.sum()) + part.text.skipped_lines
                for name in self._is_filled:
                    self._is_filled[name] |= bool(part.values[name].notna().any())
            yield part
            done += len(part.values)
            self._progress(f"Searching {frame.name}", done, frame.total_rows)

    def times_taken(self) -> float:
        """How often a time that could have occurred is a real row's: always, at one a second."""
        return min((_share_taken(*pair) for pair in self._times.values()), default=0)

    def report(self) -> list[Part]:
        unread = Part(check_unread_rows(self._unread))
        return [self._identifiers.report(), self._report_added_columns(), unread]

    def _report_added_columns(self) -> Part:
        added = [name for name, is_filled in self._is_filled.items() if is_filled]
        if not added:
            return Part()
        listed = ", ".join(map(repr, added[:5])) + ", ..." * (len(added) > 5)
        finding = (
            f"It has {len(added)} column(s) that the real table lacks ({listed}), so they could "
            "not be compared with anything; remove them."
        )
        return Part([Check("added_columns", "Do its added columns leak?", "not tested", finding)])


def _ticks(frame: Frame, name: str) -> NDArray[np.float64]:
    times = frame.values[name].to_numpy()
    return np.unique((times[np.isfinite(times)] * 1e6).round())


def _share_taken(sampled: NDArray[np.float64], everything: Spool) -> float:
    """Steps on from each sampled time by the gap before it, among all times."""
    before = np.full(len(sampled), -np.inf)
    for part in everything:
        ticks = np.append(-np.inf, part[0].to_numpy())
        before = np.maximum(before, ticks[np.searchsorted(ticks, sampled) - 1])
    steps = (sampled + (sampled - before))[np.isfinite(before)]
    taken = np.zeros(len(steps), bool)
    for part in everything:
        taken |= np.isin(steps, part[0].to_numpy())
    return float(taken.mean()) if len(taken) else 1
