"""One capture's packets as rows, dissected here or by a cluster's worker."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sharekit.errors import OutputError
from sharekit.ingest.capture import tuples
from sharekit.ingest.capture.octets import Integers
from sharekit.ingest.capture.reader import is_pipe, open_capture

_COUNT_BYTES = 8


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


@dataclass(kw_only=True)
class _Spooled(Dissection):
    """The same batches from a worker's file, which is removed once it is read."""

    batches: int

    def __iter__(self) -> Iterator[Integers]:
        with self.path.open("rb") as file:
            for _ in range(self.batches):
                count = file.read(_COUNT_BYTES)
                rows = np.empty((int.from_bytes(count), tuples.COLUMNS), np.int64)
                if len(count) + file.readinto(rows.data) != _COUNT_BYTES + rows.nbytes:
                    raise OutputError(
                        f"a worker's packets of {self.name} were cut short in {self.path.parent}; "
                        "check that file system, and run this again"
                    )
                yield rows
        self.path.unlink()


def first_time(dissection: Dissection) -> int:
    if is_pipe(dissection.path):
        return 0
    return next((int(rows[0, tuples.TIME]) for rows in dissection if len(rows)), 0)


def spool(folder: Path, dissection: Dissection) -> Dissection:
    """A worker's job. The rows go through a file, since a capture can outgrow any memory."""
    path, batches = folder / secrets.token_hex(8), 0
    with path.open("xb") as file:
        for rows in dissection:
            file.writelines([len(rows).to_bytes(_COUNT_BYTES), rows.data])
            batches += 1
    return _Spooled(**vars(dissection) | {"path": path}, batches=batches)
