"""Put finished flows back in the order of their first packets.

One long flow holds up every flow that began after it, so those wait on disk.
"""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from sharekit.errors import OutputError
from sharekit.ingest.capture.octets import Integers
from sharekit.ingest.flows.tracker import BLOCK_ROWS, COLUMNS, SERIAL

_WAITING_IN_MEMORY_BYTES = 1 << 23


def in_order(batches: Iterable[Integers], folder: Path | None) -> Iterator[Integers]:
    """Blocks of consecutive flows, each valid until the next. The last one may be empty."""
    block, number, filled = np.empty((BLOCK_ROWS, COLUMNS), np.int64), 0, 0
    waiting: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    place = os.fspath(folder or tempfile.gettempdir())
    try:
        with tempfile.SpooledTemporaryFile(_WAITING_IN_MEMORY_BYTES, dir=place) as file:
            for owner, flows in _by_block(batches):
                if owner != number:
                    waiting[owner].append((file.seek(0, os.SEEK_END), flows.nbytes))
                    file.write(flows.data)
                    continue
                filled += _place(flows, block)
                while filled == BLOCK_ROWS:
                    yield block
                    number, filled = number + 1, 0
                    for offset, size in waiting.pop(number, ()):
                        file.seek(offset)
                        filled += _place(np.frombuffer(file.read(size), np.int64), block)
                if not waiting:
                    file.truncate(0)
    except OSError as error:
        raise OutputError(
            f"cannot keep waiting flows in {place}: {error.strerror}; "
            "write to a folder with room, or shorten --active-timeout"
        ) from error
    yield block[:filled]


def _by_block(batches: Iterable[Integers]) -> Iterator[tuple[int, Integers]]:
    for flows in batches:
        for piece in np.split(flows, np.flatnonzero(np.diff(flows[:, SERIAL] // BLOCK_ROWS)) + 1):
            yield int(piece[0, SERIAL]) // BLOCK_ROWS, piece


def _place(words: Integers, block: Integers) -> int:
    flows = words.reshape(-1, COLUMNS)
    block[flows[:, SERIAL] % BLOCK_ROWS] = flows
    return len(flows)
