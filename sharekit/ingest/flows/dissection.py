"""One capture's packets as rows, dissected here or by a cluster's worker."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sharekit.ingest.capture import tuples
from sharekit.ingest.capture.merging import start_of
from sharekit.ingest.capture.octets import Integers
from sharekit.ingest.capture.reader import is_pipe, open_capture


@dataclass
class Dissection:
    """Batches of rows. `packets` and `ends_mid_packet` are known once they have been read."""

    path: Path
    name: str  # As the user wrote it, which a worker's path is not.
    outer: bool
    packets: int = 0
    ends_mid_packet: bool = False

    def __iter__(self) -> Iterator[Integers]:
        with open_capture(self.path, self.name) as capture:
            yield from tuples.read_tuples(capture, outer=self.outer)
        self.packets, self.ends_mid_packet = capture.packets_read, capture.ends_mid_packet


def first_time(dissection: Dissection) -> int:
    if is_pipe(dissection.path):
        return 0
    return start_of(rows[:, tuples.TIME] for rows in dissection) or 0
