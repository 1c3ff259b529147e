"""From a table's text to records of grid cells, row by row and by fixed rules."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sharekit.encoding import spelling
from sharekit.encoding.cells import ANY_STYLE, Cell, cell_reader
from sharekit.encoding.domain import Domain, Ints, NumberField
from sharekit.ingest.schema import Number, Schema
from sharekit.ingest.table import Table
from sharekit.privacy.records import MISSING, Chunk, Codes, Records
from sharekit.progress import Progress

_LOWEST_BIT = np.array([(styles & -styles).bit_length() - 1 for styles in range(ANY_STYLE + 1)])


@dataclass
class Findings:
    """Exact facts about the real rows, for the owner's eyes only."""

    rows: int = 0
    broken_lines: int = 0
    rows_left_out: int = 0
    unreadable: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    clamped: Counter[str] = field(default_factory=Counter)

    def notes(self) -> list[str]:
        notes = []
        if self.broken_lines:
            notes.append(
                f"{self.broken_lines:,} line(s) were left out for their number of fields, their "
                "length or an unclosed quote."
            )
        if self.rows_left_out:
            notes.append(
                f"{self.rows_left_out:,} row(s) were left out, as their label or most of their "
                "values are not in the schema."
            )
        notes += [
            f"{name}: {count:,} value(s) not in the schema, such as {self.examples[name]!r}, "
            "were not counted."
            for name, count in self.unreadable.most_common()
        ]
        return notes + [
            f"{name}: {count:,} value(s) out of range were moved to the nearest end."
            for name, count in self.clamped.most_common()
        ]


@dataclass(frozen=True)
class EncodedTable:
    cells: Records
    """The usable rows, with one column for each field of the domain."""
    ballots: Records
    """Every row's answers to the questions in `spelling`."""
    findings: Findings
    content_hash: str
    """Of the values alone, whatever their order, format or compression. Owner only."""


def encode(table: Table, domain: Domain, progress: Progress) -> EncodedTable:
    schema = table.schema
    readers = [
        cell_reader(schema, name, decimal_comma=table.layout.delimiter == ";")
        for name in schema.columns
    ]
    findings = Findings()
    cells = [Chunk(np.empty((0, len(domain.fields)), np.int16), np.empty(0, np.int64))]
    ballots = [Chunk(np.empty((0, spelling.LABEL_CASE + 1), np.int16), np.empty(0, np.int64))]
    row_hashes = [np.empty(0, np.uint64)]
    for chunk in table.chunks:
        columns = {}
        for name, read, text in zip(schema.columns, readers, chunk.columns, strict=True):
            distinct = np.array(list(map(read, text.dictionary.to_pylist())), np.int64)
            by_part = distinct.reshape(-1, len(Cell._fields)).T
            columns[name] = _Column(*by_part.take(text.indices.to_numpy(), axis=1))
        unreadable = np.array([column.value == MISSING for column in columns.values()])
        legible = 2 * unreadable.sum(axis=0) <= len(columns)
        usable = legible & (columns[schema.label].value != MISSING if schema.label else True)

        votes = _ballots(schema, columns, usable, chunk.skipped_lines)
        units = findings.rows + findings.broken_lines + np.arange(len(votes))
        cells.append(Chunk(_grid_cells(domain, columns)[usable], units[: usable.sum()]))
        ballots.append(Chunk(votes, units))
        values = pd.DataFrame({name: columns[name].value[usable] for name in _identity(schema)})
        row_hashes.append(np.asarray(pd.util.hash_pandas_object(values, index=False), np.uint64))

        findings.rows += len(usable)
        findings.broken_lines += chunk.skipped_lines
        findings.rows_left_out += int((~usable).sum())
        for (name, column), text, bad in zip(
            columns.items(), chunk.columns, unreadable & legible, strict=True
        ):
            findings.clamped += Counter({name: int(column.clamped[usable].sum())})
            if bad.any():
                findings.unreadable[name] += int(bad.sum())
                findings.examples.setdefault(name, text[int(bad.argmax())].as_py()[:40])
        progress("Reading", findings.rows, None)
    progress("Reading", findings.rows, findings.rows)
    content_hash = hashlib.sha256(np.sort(np.concatenate(row_hashes)).astype("<u8").tobytes())
    return EncodedTable(Records(cells), Records(ballots), findings, content_hash.hexdigest())


@dataclass(frozen=True)
class _Column:
    """The parts of a `Cell`, for every row of a chunk."""

    value: Ints
    styles: Ints
    clamped: Ints
    dotted: Ints


def _identity(schema: Schema) -> list[str]:
    """The columns that say which data this is; relabelled rows are still the same rows."""
    names = [n for n, column in schema.columns.items() if n != schema.label and not column.optional]
    return sorted(names or schema.columns)


def _grid_cells(domain: Domain, columns: dict[str, _Column]) -> Codes:
    code_type = np.int16 if max(item.size for item in domain.fields) < 1 << 15 else np.int32
    cells = []
    for item in domain.fields:
        values = np.array([columns[name].value for name in item.names])
        if isinstance(item, NumberField):
            found = item.cells_of(values[0])
        else:
            found = np.ravel_multi_index(tuple(values), item.shape, mode="clip")
        cells.append(np.where((values == MISSING).any(axis=0), MISSING, found).astype(code_type))
    return np.column_stack(cells)


def _ballots(
    schema: Schema, columns: dict[str, _Column], usable: NDArray[np.bool_], broken_lines: int
) -> Codes:
    """The usable rows' ballots, then those of the lines left out, which say only that.

    A row votes for the first style that would write all its cells of a kind as they are.
    """
    misfits = np.sum([(c.value == MISSING) | c.clamped for c in columns.values()], axis=0)
    styles = np.full((len(misfits), spelling.LABEL_CASE + 1), ANY_STYLE)
    for name, column in schema.columns.items():
        if isinstance(column, Number):
            question = spelling.DECIMAL_STYLE if column.decimals else spelling.WHOLE_STYLE
        else:
            question = spelling.LABEL_CASE if name == schema.label else spelling.CASE
        styles[:, question] &= columns[name].styles
    ballots: Ints = _LOWEST_BIT[styles]
    ballots[:, spelling.FITS] = np.where(misfits, spelling.PARTLY, spelling.WHOLLY)
    if schema.label:
        label = columns[schema.label]
        ballots[:, spelling.LABEL_DOT] = label.dotted
        ballots[:, spelling.LABEL_CASE] += label.value * len(spelling.CASES)
    ballots = np.vstack(
        [ballots[usable], np.full((broken_lines + (~usable).sum(), len(styles.T)), MISSING)]
    )
    ballots[usable.sum() :, spelling.FITS] = spelling.LEFT_OUT
    return ballots.astype(np.int16)
