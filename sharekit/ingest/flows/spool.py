"""How a worker's rows reach the coordinator: in a file, since a capture can outgrow any memory."""

import errno
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from sharekit.errors import OutputError
from sharekit.ingest.capture.compiled import kernel
from sharekit.ingest.capture.octets import Bytes, Integers, load_le64, store_le64
from sharekit.ingest.capture.tuples import COLUMNS
from sharekit.ingest.flows.dissection import Dissection

# A batch is its number of rows, how many bytes each column needs, and those bytes of each row.
# They are moved a word at a time, so one more word follows.
_WORD = 8
_MASKS = np.array([(1 << 8 * width) - 1 for width in range(_WORD + 1)], np.uint64).view(np.int64)


def spool(folder: Path, dissection: Dissection) -> Dissection:
    """A worker's job. Each attempt writes a file of its own."""
    path, batches = folder / secrets.token_hex(8), 0
    with _explained(dissection.name, folder), path.open("xb") as file:
        for rows in dissection:
            largest = np.bitwise_or.reduce(rows).view(np.uint64).tolist()
            widths = np.array([(value.bit_length() + 7) // 8 for value in largest], np.uint8)
            packed = np.zeros(len(rows) * int(widths.sum()) + _WORD, np.uint8)
            _pack(rows, widths, packed)
            file.writelines([len(rows).to_bytes(_WORD), widths.data, packed.data])
            batches += 1
    return _Spooled(**vars(replace(dissection, path=path)), batches=batches)


@dataclass(kw_only=True)
class _Spooled(Dissection):
    """The same batches from a worker's file, which is removed once it is read."""

    batches: int

    def __iter__(self) -> Iterator[Integers]:
        with _explained(self.name, self.path.parent), self.path.open("rb") as file:
            for _ in range(self.batches):
                rows = np.empty((int.from_bytes(_read(file, _WORD)), COLUMNS), np.int64)
                widths = _read(file, COLUMNS)
                _unpack(_read(file, len(rows) * int(widths.sum()) + _WORD), widths, rows)
                yield rows
        self.path.unlink()


def _read(file: BinaryIO, size: int) -> Bytes:
    content = file.read(size)
    if len(content) < size:
        raise OSError(errno.EIO, "their file was cut short")
    return np.frombuffer(content, np.uint8)


@contextmanager
def _explained(name: str, scratch: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"a worker cannot hand over the packets of {name} in {scratch.parent}: "
            f"{error.strerror}; use a folder with room, and run the workers as your own user"
        ) from error


@kernel
def _pack(rows: Integers, widths: Bytes, packed: Bytes) -> None:
    at = 0
    for row in range(len(rows)):
        for column in range(COLUMNS):
            store_le64(packed, at, rows[row, column])
            at += widths[column]


@kernel
def _unpack(packed: Bytes, widths: Bytes, rows: Integers) -> None:
    at = 0
    for row in range(len(rows)):
        for column in range(COLUMNS):
            rows[row, column] = load_le64(packed, at) & _MASKS[widths[column]]
            at += widths[column]
