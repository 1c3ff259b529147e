"""From a table's text to records of grid cells, row by row and by fixed rules."""

from dataclasses import dataclass

import numpy as np

from sharekit.encoding import spelling
from sharekit.encoding.cells import ANY_STYLE, Cells, read_cells
from sharekit.encoding.domain import Domain, Field, Ints, NumberField
from sharekit.encoding.rows import PrivateRows
from sharekit.encoding.times import MICROS, first_tick, seconds_of, tick_micros
from sharekit.ingest.columns import Category, Number, Timestamp
from sharekit.privacy.counts import Floats
from sharekit.privacy.records import MISSING, Chunk, Records

_LOWEST_BIT = np.array([(styles & -styles).bit_length() - 1 for styles in range(ANY_STYLE + 1)])


@dataclass(frozen=True)
class EncodedTable:
    cells: Records
    """One column for each field of the domain."""
    ballots: spelling.Ballots
    """Every line's answers to the questions in `spelling`."""
    notes: tuple[str, ...]
    """Exact facts about the real rows, for the owner's eyes only."""


def encode(rows: PrivateRows, domain: Domain, thousands: tuple[int, ...] = ()) -> EncodedTable:
    """`thousands` are the marks that set off thousands in learned columns."""
    code_type = np.int16 if max(field.size for field in domain.fields) < 1 << 15 else np.int32
    codes = np.empty((len(rows.units), len(domain.fields)), code_type)
    cells: dict[str, Cells] = {}
    for index, field in enumerate(domain.fields):
        if isinstance(domain.schema.columns[field.names[0]], Timestamp):
            assert isinstance(field, NumberField)
            codes[:, index] = _time_cells(rows, domain, field, thousands)
            continue
        for name in field.names:
            cells[name] = read_cells(
                domain.schema, name, rows.parsed[name], thousands, rows.layout.delimiter
            )
        codes[:, index] = _grid_cells(rows, field, cells)
    return EncodedTable(rows.records(codes), _ballots(rows, domain, cells), _notes(rows, cells))


def _grid_cells(rows: PrivateRows, field: Field, cells: dict[str, Cells]) -> Ints:
    if isinstance(field, NumberField):
        return field.cells_of(cells[field.name].values).take(rows.text.columns[field.name].indices)
    values = np.array([cells[name].values[rows.text.columns[name].indices] for name in field.names])
    combined = np.ravel_multi_index(tuple(values), field.shape, mode="clip")
    return np.where((values == MISSING).any(axis=0), MISSING, combined)


def _time_cells(
    rows: PrivateRows, domain: Domain, field: NumberField, thousands: tuple[int, ...]
) -> Ints:
    def ticks_of(name: str) -> Floats:
        own, parsed = domain.schema.columns[name], rows.parsed[name]
        assert isinstance(own, Timestamp)
        seconds = seconds_of(parsed.dates, parsed.numbers.read(thousands), own)
        return np.asarray(np.rint(seconds * MICROS) // tick).take(rows.text.columns[name].indices)

    column = domain.schema.columns[field.name]
    assert isinstance(column, Timestamp)
    tick, start = tick_micros(column), domain.starts.get(field.name)
    ticks = ticks_of(field.name) - (first_tick(column) if start is None else ticks_of(start))
    inside = np.nan_to_num(ticks.clip(0, field.column.span_ticks), nan=MISSING)
    return field.cells_of(inside.astype(np.int64))


def _ballots(rows: PrivateRows, domain: Domain, cells: dict[str, Cells]) -> spelling.Ballots:
    """A row votes for the first style that would write all its cells of a kind as they are.

    Only columns that the schema closed have a say: a learned one fits and is spelled by itself.
    """
    schema = domain.schema
    styles = np.full((len(rows.units), spelling.LABEL_CASE + 1), ANY_STYLE, np.uint8)
    misfits, is_unlabelled = np.zeros((2, len(styles)), bool)
    labels = dots = np.zeros(len(styles), np.int64)
    for name, own in cells.items():
        column, indices = rows.schema.columns[name], rows.text.columns[name].indices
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
    left_out = np.full(len(styles.T), MISSING, np.int16)
    left_out[spelling.FITS] = spelling.LEFT_OUT
    ballots[is_unlabelled] = left_out
    unread = rows.units.max(initial=-1) + 1 + np.arange(rows.unread_lines)
    columns = [column.cells() for column in rows.text.columns.values()]
    ballots = np.column_stack([ballots, *(premise.holds(columns) for premise in rows.premises)])
    # A line that is no row speaks against whatever needs proof.
    left_out = np.append(left_out, [MISSING * (not p.needs_proof) for p in rows.premises])
    unread_ballots = np.tile(left_out.astype(np.int16), (len(unread), 1))
    chunks = [*rows.records(ballots), Chunk(unread_ballots, unread)]
    return spelling.Ballots(chunks, rows.name, rows.premises)


def _notes(rows: PrivateRows, cells: dict[str, Cells]) -> tuple[str, ...]:
    notes: list[tuple[int, str]] = []
    for name, own in cells.items():
        column = rows.text.columns[name]
        counts = column.counts()
        unread = counts * (own.values == MISSING)
        if unread.any():
            cause = (
                "too rare to learn" if rows.schema.columns[name].is_open else "not in the schema"
            )
            example = column.texts[int(unread.argmax())].as_py()[:40]
            rule = f"{cause}, such as {example!r}, were not counted"
            notes.append((int(unread.sum()), f"{name}: {unread.sum():,} value(s) {rule}."))
        if moved := int(counts[own.clamped].sum()):
            rule = "out of range were moved to the nearest end"
            notes.append((moved, f"{name}: {moved:,} value(s) {rule}."))
    return tuple(note for _, note in sorted(notes, reverse=True))
