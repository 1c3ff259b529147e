"""Captures as one stream of packets, whether they follow each other or cover the same time."""

from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from sharekit.errors import InputError, UsageError
from sharekit.ingest.capture import tuples
from sharekit.ingest.capture.octets import Integers
from sharekit.ingest.capture.reader import is_pipe, open_capture
from sharekit.progress import Progress

# macOS lets a process open 256 files.
MOST_AT_ONCE = 200
_NEVER = 2**63 - 1


class PacketStream:
    """The counts and notes are complete once the stream has been read."""

    def __init__(self, sources: Sequence[Path], *, outer: bool, progress: Progress) -> None:
        self._sources, self._outer, self._progress = list(sources), outer, progress
        self.packets = self.ip_packets = 0
        self.notes: list[str] = []
        seen: set[Path] = set()
        for source in sources:
            if source.resolve() in seen:
                raise UsageError(f"{source} is given twice, which would double it; name it once")
            seen.add(source.resolve())

    def __iter__(self) -> Iterator[Integers]:
        return self._read(self._sources[0]) if len(self._sources) == 1 else self._merged()

    def _read(self, source: Path) -> Iterator[Integers]:
        with open_capture(source) as capture:
            counted = 0
            for rows in tuples.read_tuples(capture, outer=self._outer):
                self.packets += capture.packets_read - counted
                self.ip_packets += len(rows)
                counted = capture.packets_read
                yield rows
                self._progress("Reading packets", self.packets, None)
        if capture.ends_mid_packet:
            self.notes.append(f"{capture.name} ends in mid-packet; its whole packets were read.")

    def _merged(self) -> Iterator[Integers]:
        """A file is opened when its time comes, and its packets keep their order."""
        # A shell lists trace10 before trace2, and a ring buffer's names wrap around.
        waiting = deque(sorted(((_first_time(s), s) for s in self._sources), key=lambda p: p[0]))
        queues: list[_Queue] = []
        overlap = ""
        while (queues := [queue for queue in queues if queue.has_rows()]) or waiting:
            start = waiting[0][0] if waiting else _NEVER
            if all(queue.times[0] > start for queue in queues):
                source = waiting.popleft()[1]
                if len(queues) == MOST_AT_ONCE:
                    raise InputError(
                        f"{source} and {MOST_AT_ONCE} other captures cover the same time; "
                        "join them with mergecap first"
                    )
                queues.append(_Queue(source, self._read(source)))
                continue
            if len(queues) > 1 and queues[1].times[0] < queues[0].times[-1] - tuples.SECOND:
                overlap = overlap or f"{queues[0].source} and {queues[1].source}"
            until = min(start, *(queue.times[-1] for queue in queues))
            rows, times = zip(*(queue.take(until) for queue in queues), strict=True)
            if len(queues) == 1:
                yield rows[0]
            else:
                yield np.concatenate(rows)[np.argsort(np.concatenate(times), kind="stable")]
        if overlap:
            self.notes.append(
                f"{overlap} cover the same time, and were merged. A packet that is in both counts "
                "twice."
            )


class _Queue:
    """What is left of a file's current batch."""

    def __init__(self, source: Path, batches: Iterator[Integers]) -> None:
        self.source, self._batches = source, filter(len, batches)
        self._rows = self.times = np.empty(0, np.int64)

    def has_rows(self) -> bool:
        if not len(self._rows) and (rows := next(self._batches, None)) is not None:
            # No packet is due later than one behind it, whatever its clock says.
            self._rows, self.times = rows, np.minimum.accumulate(rows[::-1, tuples.TIME])[::-1]
        return bool(len(self._rows))

    def take(self, until: int) -> tuple[Integers, Integers]:
        count = np.searchsorted(self.times, until, side="right")
        taken = self._rows[:count], self.times[:count]
        self._rows, self.times = self._rows[count:], self.times[count:]
        return taken


def _first_time(source: Path) -> int:
    if is_pipe(source):
        return 0
    with open_capture(source) as capture:
        batches = filter(len, tuples.read_tuples(capture))
        return next((int(rows[0, tuples.TIME]) for rows in batches), 0)
