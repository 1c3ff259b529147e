"""Captures as one stream of packets, whether they follow each other or cover the same time."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from sharekit.cluster.workers import Workers
from sharekit.files import scratch_folder
from sharekit.ingest.capture import tuples
from sharekit.ingest.capture.merging import Merge, Timed
from sharekit.ingest.capture.octets import Integers
from sharekit.ingest.capture.reader import name_of
from sharekit.ingest.flows.dissection import Dissection, first_time
from sharekit.ingest.flows.spool import spool
from sharekit.progress import Progress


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
                yield self._merged(sorted(starts), dissected, [files[n].name for n in order])

    def _read(self, file: Dissection) -> Iterator[Integers]:
        for rows in file:
            self.ip_packets += len(rows)
            yield rows
            self._progress("Reading packets", self.ip_packets, None)
        self.packets += file.packets
        if file.ends_mid_packet:
            self.notes.append(f"{file.name} ends in mid-packet; its whole packets were read.")

    def _timed(self, file: Dissection) -> Timed[Integers]:
        return ((rows, rows[:, tuples.TIME]) for rows in self._read(file) if len(rows))

    def _merged(
        self, starts: list[int], files: Iterator[Dissection], names: list[str]
    ) -> Iterator[Integers]:
        merge = Merge(starts, map(self._timed, files), _interleaved)
        yield from merge
        if merge.overlap:
            self.notes.append(
                f"{' and '.join(names[number] for number in merge.overlap)} cover the same time, "
                "and were merged. A packet that is in both counts twice."
            )


def _interleaved(batches: Sequence[Integers], order: Integers) -> Integers:
    return np.concatenate(batches).take(order, axis=0)
