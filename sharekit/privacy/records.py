"""Encoded private data: chunks of integer codes, each row tagged with its privacy unit."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.signedinteger[Any]]
MISSING = -1


@dataclass(frozen=True)
class Chunk:
    """`codes` is rows × columns. A unit's rows are adjacent, and all in one chunk."""

    codes: Codes
    units: NDArray[np.int64]

    def unit_bounds(self) -> NDArray[np.int64]:
        """The first row of each unit, then the number of rows."""
        return np.append(np.flatnonzero(np.diff(self.units, prepend=-1)), len(self.units))

    def row_shares(self) -> NDArray[np.float64]:
        """Weights that add up to one within each unit, so a unit weighs no more than one row."""
        sizes = np.diff(self.unit_bounds())
        return np.repeat(1 / sizes, sizes)


class Records:
    def __init__(self, chunks: Iterable[Chunk]) -> None:
        """Takes at least one chunk, which may be empty."""
        self._chunks = list(chunks)
        self.width: int = self._chunks[0].codes.shape[1]
        next_unit = 0
        for chunk in self._chunks:
            if (np.diff(chunk.units, prepend=next_unit) < 0).any():
                raise ValueError("unit ids must ascend, and no unit may span two chunks")
            next_unit = chunk.units.max(initial=next_unit - 1) + 1

    def __iter__(self) -> Iterator[Chunk]:
        return iter(self._chunks)

    def map(self, recode: Callable[[Codes], Codes]) -> "Records":
        """New codes for the same rows. `recode` must treat each row on its own."""
        return Records(Chunk(recode(chunk.codes), chunk.units) for chunk in self._chunks)
