"""Privacy units: which rows are one, and bringing those together from all parts of a table."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sharekit.cluster.parts import Load, Parts, Shelf
from sharekit.cluster.tables import Bucket, read_table, regrouped, text_hashes, write_tables
from sharekit.encoding.domain import Ints
from sharekit.encoding.kinds import Parsed
from sharekit.ingest.formats.reading import TextChunk
from sharekit.ingest.gathered import TextColumn, TextTable
from sharekit.ingest.patterns import Mask, stripped
from sharekit.privacy.partitions import evenly_spread

# A unit counts as the mean of its rows, which so many give well, and it must fit in memory.
MAX_UNIT_ROWS = 65_536
# How many of a unit's rows have a say in which values are common.
MAX_VOTING_ROWS = 64


@dataclass(frozen=True)
class RowPart:
    """Whole units, as text. A unit's rows are adjacent, in the file's order."""

    text: TextTable
    units: Ints
    """Each row's unit, numbered within this part. They ascend."""
    parsed: dict[str, Parsed]

    @classmethod
    def of(cls, text: TextTable, units: Ints | None = None) -> "RowPart":
        """By default, each row is a unit."""
        parsed = {name: Parsed(column.texts) for name, column in text.columns.items()}
        return cls(text, np.arange(len(text.damaged)) if units is None else units, parsed)

    def where(self, chosen: Mask) -> "RowPart":
        """`chosen` has an entry for each unit number."""
        rows = np.flatnonzero(chosen[self.units])
        return RowPart(self.text.take(rows), self.units[rows], self.parsed)

    def indices(self, name: str) -> Ints:
        """Each row's place among the column's distinct texts."""
        return self.text.columns[name].indices.astype(np.int64)


def keep_part(shelf: Shelf, part: RowPart) -> Load[RowPart]:
    return shelf.keep(part, _write, _read)


def by_unit(parts: Parts[RowPart], column: str, *, keeps_start: bool = False) -> Parts[RowPart]:
    """The same rows, with all that have one value of the column as one unit, in one part.

    Of a unit with too many, rows are kept evenly, or else from its start. Which ones depends on
    that unit's own rows alone, and not on how the table was split.
    """

    def with_keys(part: RowPart) -> pa.Table:
        cells = {name: own.cells().dictionary_decode() for name, own in part.text.columns.items()}
        keys = _unit_keys(part.text.columns[column].texts).take(part.indices(column))
        return pa.table([*cells.values(), keys], [*cells, ""])

    keyed = parts.map(with_keys)
    with regrouped(keyed, lambda table: text_hashes(_keys_of(table))) as buckets:
        return buckets.map(partial(_grouped, keeps_start=keeps_start)).kept(keep_part)


def _unit_keys(texts: pa.StringArray) -> pa.StringArray:
    """One for each value, however it is padded or capitalised."""
    return pc.replace_substring_regex(pc.utf8_lower(stripped(texts)), r"^(\d+)\.0+$", r"\1")


def _keys_of(table: pa.Table) -> pa.StringArray:
    return table.column(table.num_columns - 1).combine_chunks()


def _grouped(bucket: Bucket, *, keeps_start: bool) -> RowPart:
    """The keys are read first, so that the rows which are not kept are never all in memory."""
    keys = pa.chunked_array([_keys_of(load()).dictionary_encode() for load in bucket])
    pieces = [own.indices.to_numpy() for own in keys.unify_dictionaries().chunks]
    units = np.concatenate(pieces)
    ranks: Ints = pd.Series(units).groupby(units).cumcount().to_numpy().astype(np.int64)
    sizes = np.bincount(units)[units]
    kept = ranks < MAX_UNIT_ROWS if keeps_start else evenly_spread(ranks, sizes, MAX_UNIT_ROWS)
    masks = np.split(kept, np.cumsum(list(map(len, pieces)))[:-1])
    table = pa.concat_tables(load().filter(own) for load, own in zip(bucket, masks, strict=True))
    cells = [own.combine_chunks().dictionary_encode() for own in table.columns[:-1]]
    text = TextTable.of(table.column_names[:-1], [TextChunk(cells, np.zeros(len(table), bool))])
    order = np.argsort(units[kept], kind="stable")
    return RowPart.of(text.take(order), units[kept][order].astype(np.int64))


def _write(file: BinaryIO, part: RowPart) -> None:
    columns = part.text.columns
    cells = [column.cells() for column in columns.values()]
    write_tables(file, [pa.table([*cells, part.units], [*columns, ""])])


def _read(path: Path) -> RowPart:
    table = read_table(path)
    *cells, units = (column.combine_chunks() for column in table.columns)
    columns = dict(zip(table.column_names, map(TextColumn.of, cells), strict=False))
    return RowPart.of(TextTable(columns, np.zeros(len(table), bool), 0), units.to_numpy())
