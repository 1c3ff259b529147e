"""What the training sessions say about which events occur together, in any order."""

import itertools
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sharekit.detect.alerts import DEFAULT_BUDGET
from sharekit.detect.sessions import END, OTHER

EventSet = tuple[int, ...]
# Something that is expected this often, and never seen, is absent with 95% confidence.
_EXPECTED_TIMES = 3.0
# An event that every session has would never be expected to be missing, without this floor.
_LEAST_ABSENCE = 0.1
# The share of sessions that may go against a habit, where some may be anomalies.
_EXCEPTIONS = 0.04
_KINDS_OF_ANOMALY = 3


def event_sets(
    codes: NDArray[np.int16], owners: NDArray[np.intp], sessions: int, events: int
) -> tuple[list[EventSet], NDArray[np.intp]]:
    """The distinct sets, and each session's."""
    held = sparse.csr_array((np.ones(len(codes), bool), (owners, codes)), shape=(sessions, events))
    held.sum_duplicates()
    members, bounds = held.indices.tolist(), held.indptr.tolist()
    places: dict[EventSet, int] = {}
    found = [
        places.setdefault(tuple(members[start:end]), len(places))
        for start, end in itertools.pairwise(bounds)
    ]
    return list(places), np.array(found, np.intp)


class Habits:
    """Pairs of events that never met in training, or never parted, too often to be chance.

    If the training sessions are not `all_normal`, a habit survives a few exceptions, and it is a
    habit too to do without a rare event.
    """

    def __init__(self, counts: Counter[EventSet], events: int, *, all_normal: bool = True) -> None:
        held = sparse.lil_array((len(counts), events))
        for row, members in enumerate(counts):
            held.rows[row], held.data[row] = [END, *members], [1.0] * (1 + len(members))
        held, weights = held.tocsr(), np.array(list(counts.values()), float)
        together = (held.T @ (held * weights[:, None])).toarray()
        holders, total = np.diag(together), weights.sum()
        apart, tolerance = holders[:, None] - together, 0 if all_normal else _EXCEPTIONS
        # How many sessions would have shown it, were events independent.
        meeting = np.outer(holders, holders / total)
        parting = np.outer(holders, np.maximum(1 - holders / total, _LEAST_ABSENCE))
        self._meeting = meeting * (together <= tolerance * meeting)
        self._parting = (parting - 2 * apart) * (apart <= tolerance * holders[:, None])
        for table in (self._meeting, self._parting):
            table[OTHER] = table[:, OTHER] = 0
        self._holders, self._rare = holders, (holders > 0) & (holders <= tolerance * total)

    def rarest(self, members: EventSet) -> int | None:
        """Of a set's events, if any is rare."""
        rare = [member for member in members if self._rare[member]]
        return min(rare, key=self._holders.__getitem__, default=None)

    def broken(self, members: EventSet, names: Sequence[str]) -> str:
        """The firmest habit that a set breaks, in words, or nothing."""
        if (rarest := self.rarest(members)) is not None:
            return names[OTHER] if rarest == OTHER else f"rare event {names[rarest]}"
        rows, present = [END, *members], np.zeros(len(self._meeting), bool)
        present[rows] = True
        expected = np.where(present, self._meeting[rows], self._parting[rows])
        row, other = np.unravel_index(expected.argmax(), expected.shape)
        if expected[row, other] < _EXPECTED_TIMES:
            return ""
        subject = names[rows[row]] if row else "a session"
        return f"{subject} {'with' if present[other] else 'without'} {names[other]}"


def seem_all_normal(counts: Counter[EventSet], names: Sequence[str]) -> bool:
    """Anomalies are few, differ from each other, and include sessions that skip a usual step.

    A normal but rare branch only adds events; and where exceptions are many, they are the norm.
    """
    habits = Habits(counts, len(names), all_normal=False)
    broken = {members: habit for members in counts if (habit := habits.broken(members, names))}
    return (
        sum(counts[members] for members in broken) > DEFAULT_BUDGET * counts.total()
        or len(set(broken.values())) < _KINDS_OF_ANOMALY
        or all(habits.rarest(members) is not None for members in broken)
    )
