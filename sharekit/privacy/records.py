"""Encoded private data: chunks of integer codes, each row tagged with its privacy unit."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from sharekit.cluster.parts import Load, Parts, Shelf

Codes = NDArray[np.signedinteger[Any]]
MISSING = -1

# Keeps the working arrays in the processor's cache.
_BLOCK_ROWS = 8_192


@dataclass(frozen=True)
class Chunk:
    """`codes` is rows × columns. A unit's rows are adjacent, and all in one chunk."""

    codes: Codes
    units: NDArray[np.int64]

    def __post_init__(self) -> None:
        if (np.diff(self.units, prepend=0) < 0).any():
            raise ValueError("unit ids must ascend")

    def unit_bounds(self) -> NDArray[np.int64]:
        """The first row of each unit, then the number of rows."""
        return np.append(np.flatnonzero(np.diff(self.units, prepend=-1)), len(self.units))

    def row_shares(self) -> NDArray[np.float64]:
        """Weights that add up to one within each unit, so a unit weighs no more than one row."""
        sizes = np.diff(self.unit_bounds())
        return np.repeat(1 / sizes, sizes)

    def blocks(self, rows: int = _BLOCK_ROWS) -> Iterator["Chunk"]:
        """At least one, of about so many rows. They part no unit."""
        starts = np.unique(np.searchsorted(self.units, self.units[rows::rows]))
        for start, end in pairwise([0, *starts[starts > 0], len(self.units)]):
            yield Chunk(self.codes[start:end], self.units[start:end])

    def firsts(self) -> "Chunk":
        """The first row of each unit."""
        starts = self.unit_bounds()[:-1]
        return Chunk(self.codes[starts], self.units[starts])

    def recoded(self, recode: Callable[[Codes], Codes]) -> "Chunk":
        """New codes for the same rows. `recode` must treat each row on its own."""
        return Chunk(np.concatenate([recode(block.codes) for block in self.blocks()]), self.units)


Records = Parts[Chunk]
"""At least one chunk, which may be empty. Each chunk numbers its units by itself."""


def records_of(chunks: Iterable[Chunk]) -> Records:
    """From chunks in memory that share one numbering of their units."""
    records, next_unit = Parts.of(chunks), 0
    for chunk in records:
        if (chunk.units[:1] < next_unit).any():
            raise ValueError("no unit may span two chunks")
        next_unit = chunk.units.max(initial=next_unit - 1) + 1
    return records


def total(records: Records, count: Callable[[Chunk], NDArray[np.float64]]) -> NDArray[np.float64]:
    """The exact sum of the workers' counts, in which each chunk is once. Private."""
    return reduce(np.add, records.each(count))


def keep_chunk(shelf: Shelf, chunk: Chunk) -> Load[Chunk]:
    return shelf.keep(chunk, _write, partial(_read, chunk.codes.shape, chunk.codes.dtype))


def _write(file: BinaryIO, chunk: Chunk) -> None:
    """With no header: `np.load` parses its own in a way that fails in threads on Python 3.11."""
    file.write(chunk.units.astype(np.int64).data)
    file.write(chunk.codes.ravel().data)


def _read(shape: tuple[int, ...], code_type: np.dtype[Any], path: Path) -> Chunk:
    with path.open("rb") as file:
        units = np.fromfile(file, np.int64, shape[0])
        return Chunk(np.fromfile(file, code_type).reshape(shape), units)
