"""Captures as one stream of packets, whether they follow each other or cover the same time."""

import functools
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from sharekit.cluster.workers import Workers
from sharekit.errors import InputError
from sharekit.files import scratch_folder
from sharekit.ingest.capture import tuples
from sharekit.ingest.capture.octets import Integers
from sharekit.ingest.capture.reader import name_of
from sharekit.ingest.flows.dissection import Dissection, first_time
from sharekit.ingest.flows.spool import spool
from sharekit.progress import Progress

# macOS lets a process open 256 files.
MOST_AT_ONCE = 200
_NEVER = 2**63 - 1


class PacketStream:
    """The counts and notes are complete once the stream has been read."""

    def __init__(self, *, outer: bool, progress: Progress) -> None:
        self._outer, self._progress = outer, progress
        self.packets = self.ip_packets = 0
        self.notes: list[str] = []

    @contextmanager
    def open(
        self, sources: Sequence[Path], workers: Workers, folder: Path
    ) -> Iterator[Iterator[Integers]]:
        """Batches of rows. A cluster's workers dissect the files, and leave them in `folder`."""
        named = zip(workers.shared(sources), map(name_of, sources), strict=True)
        files = [Dissection(path, name, self._outer) for path, name in named]
        starts = [0] if len(files) == 1 else list(workers.map(first_time, files))
        # A shell lists trace10 before trace2, and a ring buffer's names wrap around.
        order = sorted(range(len(files)), key=starts.__getitem__)
        dissected: Iterator[Dissection] = (files[number] for number in order)
        with ExitStack() as stack:
            if workers.is_remote:
                [scratch] = workers.shared([stack.enter_context(scratch_folder(folder))])
                dissected = workers.map(functools.partial(spool, scratch), dissected)
            if len(files) == 1:
                yield self._read(next(dissected))
            else:
                yield self._merged(deque(sorted(starts)), dissected)

    def _read(self, file: Dissection) -> Iterator[Integers]:
        for rows in file:
            self.ip_packets += len(rows)
            yield rows
            self._progress("Reading packets", self.ip_packets, None)
        self.packets += file.packets
        if file.ends_mid_packet:
            self.notes.append(f"{file.name} ends in mid-packet; its whole packets were read.")

    def _merged(self, waiting: deque[int], files: Iterator[Dissection]) -> Iterator[Integers]:
        """A file is opened when its time comes, and its packets keep their order."""
        queues: list[_Queue] = []
        overlap = ""
        while (queues := [queue for queue in queues if queue.has_rows()]) or waiting:
            start = waiting[0] if waiting else _NEVER
            if all(queue.times[0] > start for queue in queues):
                waiting.popleft()
                file = next(files)
                if len(queues) == MOST_AT_ONCE:
                    raise InputError(
                        f"{file.name} and {MOST_AT_ONCE} other captures cover the same time; "
                        "join them with mergecap first"
                    )
                queues.append(_Queue(file.name, self._read(file)))
                continue
            if len(queues) > 1 and queues[1].times[0] < queues[0].times[-1] - tuples.SECOND:
                overlap = overlap or f"{queues[0].name} and {queues[1].name}"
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

    def __init__(self, name: str, batches: Iterator[Integers]) -> None:
        self.name, self._batches = name, filter(len, batches)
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
