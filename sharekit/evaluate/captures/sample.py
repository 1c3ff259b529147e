"""Choose the packets that scapy reads: a few of every kind, and others from the whole file."""

import heapq
from collections import Counter
from collections.abc import Callable

import numpy as np

from sharekit.ingest.capture.octets import Bytes, Integers

# A link type and a packet's bytes.
Frame = tuple[int, bytes]

_OF_EACH_KIND, _MOST_KINDS, _AT_RANDOM = 2, 250, 250
_LONGEST_FRAME = 2048


class Sample:
    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._kinds: Counter[int] = Counter()
        self._by_kind: list[tuple[Frame, Frame]] = []
        self._drawn: list[tuple[float, Frame, Frame]] = []

    @property
    def pairs(self) -> list[tuple[Frame, Frame]]:
        """Each an original packet and its release."""
        return self._by_kind + [(real, released) for _, real, released in self._drawn]

    def offer(
        self,
        shapes: Integers,
        real: Callable[[int], tuple[int, Bytes]],
        released: Callable[[int], tuple[int, Bytes]],
    ) -> None:
        def frames(row: int) -> tuple[Frame, Frame]:
            old, new = (
                (n, data[:_LONGEST_FRAME].tobytes()) for n, data in (real(row), released(row))
            )
            return old, new

        tickets = self._random.random(len(shapes))
        full = [shape for shape, count in self._kinds.items() if count == _OF_EACH_KIND]
        wanted = np.isin(shapes, full, invert=True) & (len(self._kinds) < _MOST_KINDS)
        for row in np.flatnonzero(wanted).tolist():
            shape = int(shapes[row])
            if self._kinds[shape] < _OF_EACH_KIND and len(self._kinds) < _MOST_KINDS:
                self._kinds[shape] += 1
                self._by_kind.append(frames(row))
                tickets[row] = 0
        lowest = self._drawn[0][0] if len(self._drawn) == _AT_RANDOM else 0
        rows = np.flatnonzero(tickets > lowest)
        for row in rows[np.argsort(tickets[rows])[-_AT_RANDOM:]].tolist():
            add = heapq.heappush if len(self._drawn) < _AT_RANDOM else heapq.heappushpop
            add(self._drawn, (tickets[row], *frames(row)))
