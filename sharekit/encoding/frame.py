"""A whole table as typed columns, exactly as it is. For the owner: nothing here is private."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from sharekit.encoding.cells import numbers_of
from sharekit.encoding.kinds import KIND_COUNT, Kind, Parsed, type_of
from sharekit.encoding.numbers import COMMA, NO_MARK, POINT, thousands_marks
from sharekit.encoding.times import seconds_of
from sharekit.files import atomic_write
from sharekit.ingest.columns import Category, Column, Identifier, Number, Timestamp, retyped
from sharekit.ingest.gathered import TextColumn, TextTable, gather
from sharekit.ingest.layout import Layout, compression_of
from sharekit.ingest.matching import column_called
from sharekit.ingest.schema import Schema, category_key, value_key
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
    cells: pd.DataFrame
    """The same rows as categoricals of the file's own text."""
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
    damaged: tuple[int, ...] = ()
    """Rows whose line could not be split into fields. All their values are missing."""
    output_columns: tuple[OutputColumn, ...] = ()
    title: str = "table"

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
        chosen = np.arange(len(self.cells))[slice(None) if rows is None else np.asarray(rows)]
        cells = self.cells.iloc[chosen[~np.isin(chosen, self.damaged)]]
        columns = [
            replace(column, nominal_values=sorted(set(cells[name])))
            if isinstance(self.schema.columns[name], Category)
            else column
            for name, column in zip(self.schema.columns, self.output_columns, strict=True)
        ]
        layout = layout_for(path, self.layout)
        with atomic_write(path) as file:
            write_table(
                file,
                (cells.iloc[at : at + _BLOCK_ROWS] for at in range(0, len(cells), _BLOCK_ROWS)),
                columns=columns,
                layout=layout,
                title=self.title,
                compress=compression_of(path),
            )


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
    given = schema if like is None else with_headings(like.schema, like.layout)
    if like is not None and label is not None and like.column_called(label) == like.label:
        label = None
    with open_table(source, given, label=label, header=header, guess_header=True) as table:
        return frame_of(table, gather(table), like)


def frame_of(table: Table, text: TextTable, like: Frame | None = None) -> Frame:
    parsed = {name: Parsed(column.texts) for name, column in text.columns.items()}
    counts = {name: column.counts() for name, column in text.columns.items()}
    columns = {
        name: column
        if like and name in like.values and not isinstance(column, Timestamp)
        else _exact_type(name, column, parsed[name], counts[name])
        for name, column in table.schema.columns.items()
    }
    found = table.schema.with_columns(columns)
    marks = sum(
        (
            np.bincount(parsed[name].decimal_marks, counts[name], 3)
            for name, column in columns.items()
            if isinstance(column, Number)
        ),
        np.zeros(3),
    )
    mark = (COMMA if marks[COMMA] > marks[POINT] else POINT) if marks[1:].any() else NO_MARK
    thousands = thousands_marks(mark, table.layout.delimiter)

    values: dict[str, Any] = {}
    for name, column in columns.items():
        own, rows = parsed[name], text.columns[name].indices
        if isinstance(column, Number):
            values[name] = numbers_of(own, column, thousands, table.layout.delimiter)[rows]
        elif isinstance(column, Timestamp):
            values[name] = seconds_of(own.dates, own.numbers.read(thousands), column)[rows]
        elif isinstance(column, Category):
            known = list(like.values[name].cat.categories) if like and name in like.values else []
            values[name] = _categories(found, name, own, counts[name], known).take(rows)
        else:
            values[name] = _categorical(pc.if_else(own.blank, None, own.texts)).take(rows)
    frame = pd.DataFrame(values, copy=False)
    frame.loc[text.damaged] = np.nan
    has_label = found.label is not None and bool(frame[found.label].notna().any())
    ambiguous = tuple(
        name
        for name, column in columns.items()
        if isinstance(column, Timestamp) and parsed[name].has_doubtful_dates
    )
    return Frame(
        name=table.name,
        values=frame,
        cells=pd.DataFrame({name: _own_text(c) for name, c in text.columns.items()}, copy=False),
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
            *(f"{table.name}: {note}" for note in text.notes()),
            *(f"{name}: its dates could have the day or the month first." for name in ambiguous),
        ),
        timestamps=_names(columns, Timestamp),
        ambiguous_dates=ambiguous,
        damaged=tuple(np.flatnonzero(text.damaged).tolist()),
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


def _categorical(texts: pa.StringArray) -> "pd.Categorical[Any]":
    encoded = texts.dictionary_encode()
    codes = encoded.indices.fill_null(-1).to_numpy()
    return pd.Categorical.from_codes(codes, pd.Index(encoded.dictionary.to_pandas()))


def _own_text(column: TextColumn) -> "pd.Categorical[Any]":
    return pd.Categorical.from_codes(column.indices, pd.Index(column.texts.to_pandas()))


def _categories(
    schema: Schema, name: str, parsed: Parsed, counts: NDArray[np.int64], known: Iterable[str]
) -> "pd.Categorical[Any]":
    """Spellings of one value become the other table's, the schema's, or else the commonest."""
    column = schema.columns[name]
    assert isinstance(column, Category)
    texts = parsed.texts.to_pylist()
    keys = [category_key(column, text) for text in texts]
    spelled: dict[str, str | None] = {keys[i]: texts[i] for i in np.argsort(counts, kind="stable")}
    spelled |= {key: key for key in spelled if re.fullmatch(r"-?\d+", key)}
    spelled |= {keys[index]: None for index in np.flatnonzero(parsed.blank)}
    if name == schema.label:
        # Some sets leave the kind of attack blank for harmless traffic.
        blanks = {key for key in map(value_key, schema.harmless) if not spelled.get(key, True)}
        if len(spelled) > len(blanks) or known:
            spelled |= dict.fromkeys(blanks, "normal")
    spelled |= {category_key(column, v): v for v in (*schema.vocabulary(name), *known) if v}
    spelled |= {key: spelled.get("normal", "normal") for key in spelled if spelled[key] == "normal"}
    return pd.Categorical([spelled[key] for key in keys])
