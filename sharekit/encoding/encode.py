"""From a table's text to records of grid cells, row by row and by fixed rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sharekit.cluster.parts import Load, Parts
from sharekit.encoding import spelling
from sharekit.encoding.cells import ANY_STYLE, Cells, read_cells
from sharekit.encoding.domain import Domain, Field, Ints, NumberField
from sharekit.encoding.rows import PrivateRows
from sharekit.encoding.times import MICROS, Doubt, first_tick, seconds_of, tick_micros
from sharekit.encoding.units import RowPart
from sharekit.ingest.columns import Category, Number, Timestamp
from sharekit.ingest.gathered import TextColumn
from sharekit.ingest.premises import Premise
from sharekit.ingest.schema import Schema
from sharekit.privacy.counts import Floats
from sharekit.privacy.records import MISSING, Chunk, Codes, Records, keep_chunk

_LOWEST_BIT = np.array([(styles & -styles).bit_length() - 1 for styles in range(ANY_STYLE + 1)])
_LEFT_OUT = np.where(
    np.arange(spelling.LABEL_CASE + 1) == spelling.FITS, spelling.LEFT_OUT, MISSING
)


@dataclass(frozen=True)
class EncodedTable:
    cells: Records
    """One column for each field of the domain."""
    ballots: spelling.Ballots
    """Every line's answers to the questions in `spelling`."""
    notes: tuple[str, ...]
    """Exact facts about the real rows, for the owner's eyes only."""
    doubtful_dates: tuple[str, ...]
    """The columns with dates like 01/02/2024, and none that settles the order. Owner only."""


@dataclass(frozen=True)
class _Misfits:
    """Of one column in one part."""

    unread: int
    commonest_unread: tuple[int, str]
    moved: int


@dataclass(frozen=True)
class _EncodedPart:
    cells: Load[Chunk]
    ballots: Load[Chunk]
    misfits: dict[str, _Misfits]
    doubts: dict[str, Doubt]


def encode(rows: PrivateRows, domain: Domain, thousands: tuple[int, ...] = ()) -> EncodedTable:
    """`thousands` are the marks that set off thousands in learned columns."""
    site, schema, premises = rows.parts.site, rows.schema, rows.premises
    shelf, delimiter = site.shelf, rows.layout.delimiter

    def encode_part(part: RowPart) -> _EncodedPart:
        codes, cells = _codes(part, domain, thousands, delimiter)
        return _EncodedPart(
            keep_chunk(shelf, Chunk(codes, part.units)),
            keep_chunk(shelf, Chunk(_ballots(part, schema, domain, premises, cells), part.units)),
            {name: _misfits(part.text.columns[name], own) for name, own in cells.items()},
            {
                name: part.parsed[name].dates.doubt
                for name, column in domain.schema.columns.items()
                if isinstance(column, Timestamp)
            },
        )

    parts = list(rows.parts.each(encode_part))
    ballots = [part.ballots for part in parts] + [partial(_unread, rows.unread_lines, premises)]
    return EncodedTable(
        Parts([part.cells for part in parts], site),
        spelling.Ballots(Parts(ballots, site), rows.name, premises),
        _notes(schema, [part.misfits for part in parts]),
        tuple(n for n in parts[0].doubts if max(part.doubts[n] for part in parts) == Doubt.OPEN),
    )


def _codes(
    part: RowPart, domain: Domain, thousands: tuple[int, ...], delimiter: str
) -> tuple[Codes, dict[str, Cells]]:
    code_type = np.int16 if max(field.size for field in domain.fields) < 1 << 15 else np.int32
    codes = np.empty((len(part.units), len(domain.fields)), code_type, order="F")
    cells: dict[str, Cells] = {}
    for index, field in enumerate(domain.fields):
        if isinstance(domain.schema.columns[field.names[0]], Timestamp):
            assert isinstance(field, NumberField)
            codes[:, index] = _time_cells(part, domain, field, thousands)
            continue
        for name in field.names:
            cells[name] = read_cells(domain.schema, name, part.parsed[name], thousands, delimiter)
        codes[:, index] = _grid_cells(part, field, cells)
    return codes, cells


def _grid_cells(part: RowPart, field: Field, cells: dict[str, Cells]) -> Ints:
    if isinstance(field, NumberField):
        return field.cells_of(cells[field.name].values).take(part.indices(field.name))
    values = np.array([cells[name].values[part.indices(name)] for name in field.names])
    combined = np.ravel_multi_index(tuple(values), field.shape, mode="clip")
    return np.where((values == MISSING).any(axis=0), MISSING, combined)


def _time_cells(
    part: RowPart, domain: Domain, field: NumberField, thousands: tuple[int, ...]
) -> Ints:
    def ticks_of(name: str) -> Floats:
        own, parsed = domain.schema.columns[name], part.parsed[name]
        assert isinstance(own, Timestamp)
        seconds = seconds_of(parsed.dates, parsed.numbers.read(thousands), own)
        return np.asarray(np.rint(seconds * MICROS) // tick).take(part.indices(name))

    column = domain.schema.columns[field.name]
    assert isinstance(column, Timestamp)
    tick, start = tick_micros(column), domain.starts.get(field.name)
    ticks = ticks_of(field.name) - (first_tick(column) if start is None else ticks_of(start))
    inside = np.nan_to_num(ticks.clip(0, field.column.span_ticks), nan=MISSING)
    return field.cells_of(inside.astype(np.int64))


def _ballots(
    part: RowPart,
    before: Schema,
    domain: Domain,
    premises: Sequence[Premise],
    cells: dict[str, Cells],
) -> Codes:
    """A row votes for the first style that would write all its cells of a kind as they are.

    Only columns that the schema closed have a say: a learned one fits and is spelled by itself.
    """
    schema = domain.schema
    styles = np.full((len(part.units), spelling.LABEL_CASE + 1), ANY_STYLE, np.uint8)
    misfits, is_unlabelled = np.zeros((2, len(styles)), bool)
    labels = dots = np.zeros(len(styles), np.int64)
    for name, own in cells.items():
        column, indices = before.columns[name], part.indices(name)
        if column.is_open or not isinstance(column, Number | Category):
            continue
        if isinstance(column, Number):
            question = spelling.DECIMAL_STYLE if column.decimals else spelling.WHOLE_STYLE
        else:
            question = spelling.LABEL_CASE if name == schema.label else spelling.CASE
        styles[:, question] &= own.styles[indices]
        misfits |= ((own.values == MISSING) | own.clamped)[indices]
        if name == schema.label:
            labels, dots = own.values[indices], own.dotted[indices].astype(np.int64)
            is_unlabelled = labels == MISSING
    ballots = _LOWEST_BIT.astype(np.int16)[styles]
    ballots[:, spelling.FITS] = np.where(misfits, spelling.PARTLY, spelling.WHOLLY)
    ballots[:, spelling.LABEL_DOT] = dots
    by_label = ballots[:, spelling.LABEL_CASE] + labels * len(spelling.CASES)
    ballots[:, spelling.LABEL_CASE] = np.where(styles[:, spelling.LABEL_CASE], by_label, MISSING)
    ballots[is_unlabelled] = _LEFT_OUT
    columns = [column.cells() for column in part.text.columns.values()]
    return np.column_stack([ballots, *(premise.holds(columns) for premise in premises)])


def _unread(lines: int, premises: Sequence[Premise]) -> Chunk:
    """A line that is no row speaks against whatever needs proof."""
    ballot = np.array([*_LEFT_OUT, *(MISSING * (not own.needs_proof) for own in premises)])
    return Chunk(np.broadcast_to(ballot, (lines, len(ballot))), np.arange(lines))


def _misfits(column: TextColumn, cells: Cells) -> _Misfits:
    counts = column.counts()
    unread, commonest = counts * (cells.values == MISSING), (0, "")
    if unread.any():
        commonest = int(unread.max()), column.texts[int(unread.argmax())].as_py()[:40]
    return _Misfits(int(unread.sum()), commonest, int(counts[cells.clamped].sum()))


def _notes(schema: Schema, parts: Sequence[dict[str, _Misfits]]) -> tuple[str, ...]:
    notes: list[tuple[int, str]] = []
    for name in parts[0]:
        misfits = [part[name] for part in parts]
        if unread := sum(own.unread for own in misfits):
            cause = "too rare to learn" if schema.columns[name].is_open else "not in the schema"
            _, example = max(own.commonest_unread for own in misfits)
            rule = f"{cause}, such as {example!r}, were not counted"
            notes.append((unread, f"{name}: {unread:,} value(s) {rule}."))
        if moved := sum(own.moved for own in misfits):
            rule = "out of range were moved to the nearest end"
            notes.append((moved, f"{name}: {moved:,} value(s) {rule}."))
    return tuple(note for _, note in sorted(notes, reverse=True))
