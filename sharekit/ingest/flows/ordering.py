"""Put finished flows back in the order of their first packets.

One long flow holds up every flow that began after it, so those wait on disk.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np

from sharekit.errors import OutputError
from sharekit.ingest.capture.octets import Integers
from sharekit.ingest.flows.tracker import BLOCK_ROWS, COLUMNS, SERIAL

_SHELF_BYTES = 8 * BLOCK_ROWS * COLUMNS


def in_order(batches: Iterable[Integers], folder: Path) -> Iterator[Integers]:
    """Blocks of consecutive flows, each valid until the next. The last one may be empty."""
    block, number, filled = np.empty((BLOCK_ROWS, COLUMNS), np.int64), 0, 0
    try:
        with tempfile.SpooledTemporaryFile(_SHELF_BYTES, dir=os.fspath(folder)) as file:
            waiting = _Shelves(file)
            for owner, flows in _by_block(batches):
                if owner != number:
                    waiting.put(owner, flows)
                    continue
                filled += _place(flows, block)
                while filled == BLOCK_ROWS:
                    yield block
                    number += 1
                    filled = _place(waiting.take(number), block)
    except OSError as error:
        raise OutputError(
            f"cannot keep waiting flows in {folder}: {error.strerror}; "
            "write to a folder with room, or shorten --active-timeout"
        ) from error
    yield block[:filled]


class _Shelves:
    """Each waiting block has a part of the file, which another block gets after it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._used: dict[int, tuple[int, int]] = {}
        self._free: list[int] = []

    def put(self, block: int, flows: Integers) -> None:
        if block not in self._used:
            start = self._free.pop() if self._free else len(self._used) * _SHELF_BYTES
            self._used[block] = start, 0
        start, size = self._used[block]
        self._file.seek(start + size)
        self._file.write(flows.data)
        self._used[block] = start, size + flows.nbytes

    def take(self, block: int) -> Integers:
        if block not in self._used:
            return np.empty(0, np.int64)
        start, size = self._used.pop(block)
        self._free.append(start)
        self._file.seek(start)
        return np.frombuffer(self._file.read(size), np.int64)


def _by_block(batches: Iterable[Integers]) -> Iterator[tuple[int, Integers]]:
    for flows in batches:
        for piece in np.split(flows, np.flatnonzero(np.diff(flows[:, SERIAL] // BLOCK_ROWS)) + 1):
            yield int(piece[0, SERIAL]) // BLOCK_ROWS, piece


def _place(words: Integers, block: Integers) -> int:
    flows = words.reshape(-1, COLUMNS)
    block[flows[:, SERIAL] % BLOCK_ROWS] = flows
    return len(flows)
