"""A whole table as typed columns, exactly as it is. For the owner: nothing here is private."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from sharekit.encoding.kinds import KIND_COUNT, Kind, Parsed, type_of
from sharekit.encoding.numbers import COMMA, NO_MARK, POINT, thousands_marks
from sharekit.encoding.values import values_of
from sharekit.files import atomic_write
from sharekit.ingest.columns import Category, Column, Identifier, Number, Timestamp, retyped
from sharekit.ingest.gathered import LineCounts, TextColumn, TextTable, gather
from sharekit.ingest.layout import Layout, compression_of
from sharekit.ingest.matching import column_called
from sharekit.ingest.schema import Schema, value_key
from sharekit.ingest.table import Source, Table, open_table, with_headings
from sharekit.ingest.writer import OutputColumn, layout_for, write_table

_HARMLESS = re.compile(
    r"0|f|false|no|ok|good|clean|legit(imate)?|non.?(attack|malicious)"
    r"|(flow=)?((from|to)[-_])?(normal|benign|background).*"
)
# Words in a column of unknown type are ids or free text once this many differ, in half the rows.
_MANY_WORDS = 50
_BLOCK_ROWS = 32_768


@dataclass(frozen=True)
class Frame:
    name: str
    values: pd.DataFrame
    """One row per record, in order. Numbers are floats, the rest categoricals; NaN is missing.

    Timestamps are seconds since 1970. A number may be infinite.
    """
    text: TextTable
    features: tuple[str, ...]
    """What a model may learn from: no label or column that gives it away, identifier or time."""
    identifiers: tuple[str, ...]
    """Addresses, ids and free text, which a synthetic table invents."""
    label: str | None
    schema: Schema
    layout: Layout
    notes: tuple[str, ...]
    timestamps: tuple[str, ...] = ()
    ambiguous_dates: tuple[str, ...] = ()
    """Timestamps such as 01/02/2024 that no row settles. They were read with the day first."""
    thousands: tuple[int, ...] = ()
    """The marks that set off thousands in its numbers."""
    output_columns: tuple[OutputColumn, ...] = ()
    title: str = "table"

    @cached_property
    def cells(self) -> pd.DataFrame:
        """The same rows as categoricals of the file's own text."""
        return pd.DataFrame({n: _own_text(c) for n, c in self.text.columns.items()}, copy=False)

    @property
    def damaged(self) -> tuple[int, ...]:
        """Rows whose line could not be split into fields. All their values are missing."""
        return tuple(np.flatnonzero(self.text.damaged).tolist())

    @property
    def total_rows(self) -> int:
        """Of the whole table, of which a `SampledFrame` holds only some."""
        return len(self.values)

    def parts(self) -> Iterator["Frame"]:
        """All rows of the table, in order."""
        return iter([self])

    def text_parts(self) -> Iterator[TextTable]:
        return iter([self.text])

    def with_rows(self, text: TextTable) -> "Frame":
        """Other rows of the same table, read in the same way."""
        values = values_of(text, self.schema, self.thousands, self.layout.delimiter, self.values)
        return replace(self, values=values, text=text)

    def column_called(self, heading: str) -> str | None:
        """The column that an option means, by the file's heading or the schema's name."""
        return column_called(heading, self.schema, self.layout.headings)

    def families(self) -> "pd.Series[Any]":
        """Each row's kind of traffic: its label's family, or else the label itself."""
        assert self.label is not None
        harmless = set(map(value_key, self.schema.harmless))

        def family_of(label: str) -> str:
            family = self.schema.family_of(label)
            is_listed = value_key(label) in harmless and not self.is_harmless(family)
            return "normal" if is_listed else family

        return self.values[self.label].map(family_of, na_action="ignore").astype("category")

    @staticmethod
    def is_harmless(family: str) -> bool:
        return bool(_HARMLESS.fullmatch(value_key(family)))

    def is_attack(self) -> NDArray[np.bool_]:
        """False too where the label is missing."""
        families = self.families()
        attacks = [name for name in families.cat.categories if not self.is_harmless(name)]
        return families.isin(attacks).to_numpy()

    def write(self, path: Path, rows: ArrayLike | None = None) -> None:
        """Write the rows that a mask or indices choose, cell for cell, but for damaged ones.

        The format is the input's, unless the path's extension asks for another.
        """

        def blocks() -> Iterator[list[pa.StringArray]]:
            for text in self._chosen(None if rows is None else np.asarray(rows)):
                for at in range(0, len(text.damaged), _BLOCK_ROWS):
                    yield [
                        c.texts.take(c.indices[at:][:_BLOCK_ROWS]) for c in text.columns.values()
                    ]

        layout, columns = layout_for(path, self.layout), list(self.output_columns)
        for block in blocks() if layout.format == "arff" else ():
            for index, column in enumerate(self.schema.columns.values()):
                if isinstance(column, Category):
                    seen = {*(columns[index].nominal_values or ()), *block[index].to_pylist()}
                    columns[index] = replace(columns[index], nominal_values=sorted(seen))
        with atomic_write(path, owner_only=True) as file:
            write_table(
                file,
                blocks(),
                columns=columns,
                layout=layout,
                title=self.title,
                compress=compression_of(path),
            )

    def _chosen(self, rows: NDArray[Any] | None) -> Iterator[TextTable]:
        start = 0
        for text in self.text_parts():
            end = start + len(text.damaged)
            if rows is None or rows.dtype == bool:
                own = np.arange(end - start)[slice(None) if rows is None else rows[start:end]]
            else:
                own = rows[(rows >= start) & (rows < end)].astype(np.int64) - start
            yield text.take(own[~text.damaged[own]])
            start = end


def read_frame(
    source: Source,
    *,
    schema: Schema | str | Path | None = None,
    label: str | None = None,
    like: Frame | None = None,
    header: bool | None = None,
) -> Frame:
    """`like` gives the columns the names and types that they have in another table.

    Columns that the other table lacks are read too, and those that this one lacks are absent.
    """
    with opener(source, schema, label, like, header)() as table:
        return frame_of(table, gather(table), like)


def opener(
    source: Source,
    schema: Schema | str | Path | None,
    label: str | None,
    like: Frame | None,
    header: bool | None,
) -> Callable[[], AbstractContextManager[Table]]:
    given = schema if like is None else with_headings(like.schema, like.layout)
    if like is not None and label is not None and like.column_called(label) == like.label:
        label = None
    return partial(open_table, source, given, label=label, header=header, guess_header=True)


def frame_of(
    table: Table, text: TextTable, like: Frame | None = None, lines: LineCounts | None = None
) -> Frame:
    """`lines` are the whole table's, where `text` is a sample."""
    columns: dict[str, Column] = {}
    marks, ambiguous = np.zeros(3), []
    # One column at a time, as its texts, read in every way, take ten times their own room.
    for name, column in table.schema.columns.items():
        parsed, counts = Parsed(text.columns[name].texts), text.columns[name].counts()
        if not (like and name in like.values) or isinstance(column, Timestamp):
            column = _exact_type(name, column, parsed, counts)
        if isinstance(column, Number):
            marks += np.bincount(parsed.decimal_marks, counts, 3)
        elif isinstance(column, Timestamp) and parsed.has_doubtful_dates:
            ambiguous.append(name)
        columns[name] = column
    found = table.schema.with_columns(columns)
    mark = (COMMA if marks[COMMA] > marks[POINT] else POINT) if marks[1:].any() else NO_MARK
    thousands = thousands_marks(mark, table.layout.delimiter)
    values = values_of(
        text, found, thousands, table.layout.delimiter, like.values if like else None
    )
    has_label = found.label is not None and bool(values[found.label].notna().any())
    return Frame(
        name=table.name,
        values=values,
        text=text,
        features=tuple(
            name
            for name, column in columns.items()
            if isinstance(column, Number | Category)
            and name != found.label
            and not column.reveals_label
        ),
        identifiers=_names(columns, Identifier),
        label=found.label if has_label else None,
        schema=found,
        layout=table.layout,
        notes=(
            *table.notes,
            *(f"{table.name}: {note}" for note in (lines or text.line_counts()).notes()),
            *(f"{name}: its dates could have the day or the month first." for name in ambiguous),
        ),
        timestamps=_names(columns, Timestamp),
        ambiguous_dates=tuple(ambiguous),
        thousands=thousands,
        output_columns=table.output_columns,
        title=table.title,
    )


def _names(columns: dict[str, Column], kind: type) -> tuple[str, ...]:
    return tuple(name for name, column in columns.items() if isinstance(column, kind))


def _exact_type(name: str, column: Column, parsed: Parsed, counts: NDArray[np.int64]) -> Column:
    if isinstance(column, Category) or not column.is_open:
        return column
    typed = type_of(name, column, np.bincount(parsed.kinds, counts, KIND_COUNT).astype(float))
    words = parsed.kinds == Kind.WORD
    if isinstance(typed, Category) and words.sum() > max(_MANY_WORDS, counts[words].sum() / 2):
        return retyped(column, Identifier(type="text"))
    return typed


def _own_text(column: TextColumn) -> "pd.Categorical[Any]":
    return pd.Categorical.from_codes(column.indices, pd.Index(column.texts.to_pandas()))
