"""The real rows as synthesis takes them: text, grouped by privacy unit."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sharekit.encoding.domain import Ints
from sharekit.encoding.kinds import Parsed
from sharekit.errors import InputError, UsageError
from sharekit.ingest.columns import Identifier, retyped
from sharekit.ingest.gathered import TextTable
from sharekit.ingest.layout import Layout
from sharekit.ingest.patterns import Mask, stripped
from sharekit.ingest.premises import Premise
from sharekit.ingest.schema import Schema, name_key
from sharekit.ingest.table import Table
from sharekit.privacy.records import Chunk, Codes, Records

# How many of a unit's rows have a say in which values are common.
MAX_VOTING_ROWS = 64
_CHUNK_ROWS = 8_192


@dataclass(frozen=True)
class PrivateRows:
    name: str
    schema: Schema
    layout: Layout
    text: TextTable
    """A unit's rows are adjacent, in the file's order."""
    units: Ints
    """Each row's unit. They ascend."""
    unit_column: str | None
    unread_lines: int
    """Lines that are units with no row. Under a unit column they belong to no unit."""
    premises: tuple[Premise, ...] = ()

    @classmethod
    def of(
        cls, table: Table, text: TextTable, unit: str | None, option: str = "--unit"
    ) -> "PrivateRows":
        rows = np.flatnonzero(~text.damaged)
        if unit is None:
            unread = text.skipped_lines + len(text.damaged) - len(rows)
            text = text.take(rows) if text.damaged.any() else text
            return cls(
                table.name, table.schema, table.layout, text, rows, None, unread, table.premises
            )
        name = _unit_column(table, unit, option)
        own = text.columns[name]
        units = unit_numbers(own.texts)[own.indices]
        rows = rows[np.argsort(units[rows], kind="stable")]
        column = table.schema.columns[name]
        if not isinstance(column, Identifier) or column.type == "id":
            column = retyped(column, Identifier(type="name"))
        schema = table.schema.with_columns(table.schema.columns | {name: column})
        return cls(
            table.name, schema, table.layout, text.take(rows), units[rows], name, 0, table.premises
        )

    @property
    def unit(self) -> str:
        """In the words of the statement."""
        if self.unit_column is None:
            return "one row"
        names = list(self.schema.columns)
        heading = (self.layout.headings or names)[names.index(self.unit_column)]
        return f"all rows with one value of {heading.strip()}"

    @property
    def max_voting_rows(self) -> int:
        return 1 if self.unit_column is None else MAX_VOTING_ROWS

    @cached_property
    def parsed(self) -> dict[str, Parsed]:
        return {name: Parsed(column.texts) for name, column in self.text.columns.items()}

    def where(self, chosen: Mask) -> "PrivateRows":
        """The chosen rows, which should be whole units."""
        return replace(self, text=self.text.take(np.flatnonzero(chosen)), units=self.units[chosen])

    def records(self, codes: Codes) -> Records:
        """A row of codes for each row, in chunks that part no unit."""
        starts = np.unique(np.searchsorted(self.units, self.units[_CHUNK_ROWS::_CHUNK_ROWS]))
        bounds = pairwise([0, *starts[starts > 0], len(codes)])
        return Records(Chunk(codes[start:end], self.units[start:end]) for start, end in bounds)

    def content_hash(self) -> str:
        """Of the features alone, whatever their order, format or spelling. Owner only."""
        names = [
            name
            for name, column in self.schema.columns.items()
            if not (name == self.schema.label or column.reveals_label or column.optional)
            and not isinstance(column, Identifier)
            and name != self.unit_column
        ]
        hashes = np.zeros(len(self.units), np.uint64)
        for name in sorted(names or self.schema.columns, key=name_key):
            parsed = self.parsed[name]
            own = pd.util.hash_array(parsed.numbers.values + 0.0)
            is_word = np.isnan(parsed.numbers.values)
            words = pc.utf8_lower(pc.if_else(parsed.blank, "", parsed.texts)).filter(is_word)
            own[is_word] = pd.util.hash_array(words.to_numpy(zero_copy_only=False))
            hashes = hashes * np.uint64(1_000_003) + own[self.text.columns[name].indices]
        return hashlib.sha256(np.sort(hashes).astype("<u8").tobytes()).hexdigest()


def unit_numbers(texts: pa.StringArray) -> Ints:
    """One number for each value, however it is padded or capitalised."""
    keys = pc.replace_substring_regex(pc.utf8_lower(stripped(texts)), r"^(\d+)\.0+$", r"\1")
    return np.asarray(keys.dictionary_encode().indices, np.int64)


def _unit_column(table: Table, unit: str, option: str) -> str:
    name = table.column_called(unit)
    if name is None:
        raise InputError(
            f"cannot use {table.name}: it has no column {unit!r}; give {option} one of "
            f"{', '.join(table.schema.columns)}"
        )
    if name == table.schema.label:
        raise UsageError(f"{unit!r} is the label; give {option} a column of hosts or users")
    return name
