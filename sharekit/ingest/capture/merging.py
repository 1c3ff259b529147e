"""Several files' packets in time order, whether the files follow each other or overlap.

Each file's packets keep their order, and the result does not depend on where its batches end.
"""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from sharekit.errors import InputError
from sharekit.ingest.capture.octets import Integers

# macOS lets a process open 256 files.
MOST_AT_ONCE = 200
# A packet that is later than both of the next two has a wrong clock, and holds nothing up.
_WITNESSES = 2
_SECOND = 10**9


class _Sliceable(Protocol):
    def __getitem__(self, rows: slice, /) -> Self: ...


Packets = TypeVar("Packets", bound=_Sliceable)
Timed = Generator[tuple[Packets, Integers], None, None]
"""A file's batches, none of them empty, each with its packets' times in nanoseconds."""


def start_of(times: Iterable[Integers]) -> int | None:
    """When a file's first packet is due, given the times of its batches. None if it has none."""
    first = [*itertools.islice(itertools.chain.from_iterable(times), 1 + _WITNESSES)]
    return int(_due(np.array(first[:1]), first[1:], 0)[0]) if first else None


class Merge(Generic[Packets]):
    """`files` come in the order of their `starts`, and each is opened only when its time comes.

    `interleave` makes one batch from several, with their packets in the given order.
    """

    def __init__(
        self,
        starts: Sequence[int],
        files: Iterator[Timed[Packets]],
        interleave: Callable[[Sequence[Packets], Integers], Packets],
    ) -> None:
        self._waiting, self._files, self._interleave = deque(starts), enumerate(files), interleave
        self._queues: list[_Queue[Packets]] = []
        self.overlap: tuple[int, int] | None = None
        """The numbers of the first two files that were found to share over a second."""

    def __iter__(self) -> Iterator[Packets]:
        try:
            while self._open_what_is_due():
                yield self._next_batch()
        finally:
            for queue in self._queues:
                queue.batches.close()

    def _open_what_is_due(self) -> bool:
        while True:
            self._queues = [queue for queue in self._queues if queue.has_packets()]
            if not self._waiting or any(own.due[0] <= self._waiting[0] for own in self._queues):
                return bool(self._queues)
            if len(self._queues) == MOST_AT_ONCE:
                raise InputError(
                    f"over {MOST_AT_ONCE} of the captures cover the same time; "
                    "join them with mergecap first"
                )
            self._waiting.popleft()
            self._queues.append(_Queue(*next(self._files)))

    def _next_batch(self) -> Packets:
        queues = self._queues
        if len(queues) > 1 and queues[1].due[0] < queues[0].due[-1] - _SECOND:
            self.overlap = self.overlap or (queues[0].number, queues[1].number)
        # Of packets that are due at once, those of the file that began first go first.
        ends = [*(int(queue.due[-1]) for queue in queues), *itertools.islice(self._waiting, 1)]
        until, last = min(ends), ends.index(min(ends))
        taken = (queue.take(until - (n > last)) for n, queue in enumerate(queues))
        pieces, due = zip(*(piece for piece in taken if len(piece[1])), strict=True)
        first: Packets = pieces[0]
        if len(pieces) == 1:
            return first
        return self._interleave(pieces, np.argsort(np.concatenate(due), kind="stable"))


class _Queue(Generic[Packets]):
    """What is left of a file's current batch."""

    def __init__(self, number: int, batches: Timed[Packets]) -> None:
        self.number, self.batches, self._latest = number, batches, 0
        self.due: Integers = np.empty(0, np.int64)
        self._ahead: list[tuple[Packets, Integers]] = []

    def has_packets(self) -> bool:
        if len(self.due):
            return True
        while len(self._following()) < _WITNESSES and (batch := next(self.batches, None)):
            self._ahead.append(batch)
        if not self._ahead:
            return False
        self.due = _due(self._ahead[0][1], self._following(), self._latest)
        self._packets, self._latest = self._ahead.pop(0)[0], int(self.due[-1])
        return True

    def take(self, until_ns: int) -> tuple[Packets, Integers]:
        count = int(np.searchsorted(self.due, until_ns, side="right"))
        taken = self._packets[:count], self.due[:count]
        self._packets, self.due = self._packets[count:], self.due[count:]
        return taken

    def _following(self) -> list[int]:
        return [time for _, times in self._ahead[1:] for time in times[:_WITNESSES]][:_WITNESSES]


def _due(times: Integers, following: list[int], earliest: int) -> Integers:
    """No packet is due before the one ahead of it. A file's last time stands in for later ones."""
    after = [*following, *[(following or times)[-1]] * (_WITNESSES - len(following))]
    padded = np.concatenate([times, after])
    if padded[0] >= earliest and (padded[1:] >= padded[:-1]).all():
        return padded[:-_WITNESSES]
    believed = np.minimum(times, np.maximum(padded[1:-1], padded[2:]))
    return np.maximum.accumulate(np.maximum(believed, earliest))
