"""Tables of any length from a small public one."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

BLOCK_ROWS = 100_000
_FEWEST_NUMBERS, _RARE_SHARE, _JITTER, _DECIMALS = 30, 0.01, 0.1, 6


def read_text(path: Path, *, header: bool) -> pa.Table:
    """Every cell as it is spelled."""
    reading = csv.ReadOptions(autogenerate_column_names=not header)
    names = csv.open_csv(path, reading).schema.names
    as_text = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    return csv.read_csv(path, reading, convert_options=as_text)


def write_csv(path: Path, blocks: Iterable[pa.Table], *, header: bool) -> None:
    with path.open("wb") as file:
        for block in blocks:
            if header and not file.tell():
                file.write(f"{','.join(block.column_names)}\n".encode())
            csv.write_csv(block, file, csv.WriteOptions(include_header=False, quoting_style="none"))


def resampled(table: pa.Table, rows: int, seed: int) -> Iterator[pa.Table]:
    """Rows drawn with replacement, a block at a time, in which rare numbers move by about 10%.

    Common values stay common, and the distinct ones grow with the table as in a longer recording.
    Plain copies would flatter a reader that works once for each distinct cell.
    """
    random = np.random.default_rng(seed)
    columns = [_Column(column.combine_chunks()) for column in table.columns]
    for first in range(0, rows, BLOCK_ROWS):
        chosen = random.integers(len(table), size=min(BLOCK_ROWS, rows - first))
        yield pa.table([column.draw(chosen, random) for column in columns], table.column_names)


class _Column:
    def __init__(self, cells: pa.Array) -> None:
        self._cells, self._moves = cells, np.zeros(len(cells), bool)
        is_number = pc.match_substring_regex(cells, r"^-?\d+(\.\d+)?$")
        codes = np.asarray(cells.dictionary_encode().indices)
        if len(cells.filter(is_number).unique()) < _FEWEST_NUMBERS:
            return
        self._numbers = np.asarray(pc.if_else(is_number, cells, "nan").cast(pa.float64()))
        self._range = np.nanmin(self._numbers), np.nanmax(self._numbers)
        self._moves = np.asarray(is_number) & (np.bincount(codes)[codes] < _RARE_SHARE * len(cells))
        # A whole number stays whole, also where it is spelled 44.0.
        fractions = pc.replace_substring_regex(cells.filter(is_number), r"^[^.]*\.?", "")
        needed = min(pc.max(pc.binary_length(pc.ascii_rtrim(fractions, "0"))).as_py(), _DECIMALS)
        shown = max(needed, pc.min(pc.binary_length(fractions)).as_py())
        self._rounded, self._spelled = pa.decimal128(30, needed), pa.decimal128(38, shown)

    def draw(self, rows: np.ndarray, random: np.random.Generator) -> pa.Array:
        moved = np.flatnonzero(self._moves[rows])
        if not len(moved):
            return self._cells.take(rows)
        numbers = self._numbers[rows[moved]] * (1 + _JITTER * random.standard_normal(len(moved)))
        spelled = pa.array(numbers.clip(*self._range)).cast(self._rounded).cast(self._spelled)
        rows = rows.copy()
        rows[moved] = len(self._cells) + np.arange(len(moved))
        return pa.concat_arrays([self._cells, spelled.cast(pa.string())]).take(rows)
