"""From a table's rows to series: ordered, cut at a public length, with gaps in place of times."""

from dataclasses import dataclass

import numpy as np

from sharekit.cluster.parts import Load, Parts
from sharekit.encoding.domain import Domain, Ints, NumberField
from sharekit.encoding.rows import PrivateRows
from sharekit.encoding.times import MICROS, seconds_of, tick_micros
from sharekit.encoding.units import RowPart
from sharekit.ingest.columns import MAX_EXACT, Column, Number, Timestamp
from sharekit.ingest.schema import Schema
from sharekit.privacy.counts import Floats, noisy_histograms
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.records import MISSING, Chunk, Records, keep_chunk

DEFAULT_LENGTH = 64
STEP = "roles of the columns"
GAP = "sharekit: gap since the record before"

_EVENT_CODES = 64
_LONGEST_GAP_S = 2**28
# A column is fixed if it changes in fewer series than this share, give or take the noise.
_CHANGING_SHARE = 0.01
_CHANGING_STDS = 2.5
_ENOUGH_STDS = 8.0


@dataclass(frozen=True)
class CodedSeries:
    """Private. Each series' records are adjacent and in order."""

    domain: Domain
    """The table's fields, then those that only series have."""
    cells: Records
    """Each series is a unit."""
    fixed: tuple[str, ...]
    """Columns of which only a series' first value is modelled."""
    counters: tuple[str, ...] = ()
    """Those of them that then count up by one."""
    clock: str | None = None
    """The one that then advances by the gaps."""
    rising: tuple[str, ...] = ()
    """With no clock, numbers that never fall within a series, such as seconds since a start."""


def positions_in(lengths: Ints) -> Ints:
    """Each record's place within its series."""
    positions: Ints = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return positions


def with_exact_codes(schema: Schema) -> Schema:
    """Small whole numbers often name events, and the event next to one is no good in its place."""
    columns = dict(schema.columns)
    for name, column in columns.items():
        if column.type == "number" and column.grid == "universal" and not column.decimals:
            exact = sorted({*column.exact, *map(float, range(_EVENT_CODES))})
            if column.low <= 0 and (column.high or 0) >= _EVENT_CODES and len(exact) <= MAX_EXACT:
                columns[name] = column.model_copy(update={"exact": tuple(exact)})
    return schema.with_columns(columns)


def gap_column(tick: int) -> Number:
    """In ticks of that many microseconds."""
    return Number(type="number", high=_LONGEST_GAP_S * MICROS // tick, grid="universal")


def with_gaps(schema: Schema, clock: str | None) -> Domain:
    added: dict[str, Column] = {}
    if clock is not None:
        column = schema.columns[clock]
        assert isinstance(column, Timestamp)
        added[GAP] = gap_column(tick_micros(column))
    return Domain(schema.with_columns(schema.columns | added))


def clock_of(domain: Domain) -> str | None:
    """The first time that is not reckoned from another."""
    modelled = {name for field in domain.fields for name in field.names} - set(domain.starts)
    columns = domain.schema.columns.items()
    return next((n for n, c in columns if isinstance(c, Timestamp) and n in modelled), None)


def gap_cells(field: object, ticks: Ints, positions: Ints) -> Ints:
    assert isinstance(field, NumberField)
    return np.where(
        positions, field.cells_of(ticks.clip(MISSING, field.column.span_ticks)), MISSING
    )


def as_series(
    ledger: Ledger,
    rows: PrivateRows,
    domain: Domain,
    cells: Records,
    *,
    thousands: tuple[int, ...],
    max_length: int,
) -> CodedSeries:
    """Each unit is a series, which depends on no other. With no clock, the file's order holds."""
    clock, shelf = clock_of(domain), cells.site.shelf
    wide = with_gaps(domain.schema, clock)

    def ordered(pair: tuple[RowPart, Chunk]) -> tuple[Load[Chunk], Load[Chunk]]:
        part, chunk = pair
        ticks = _clock_ticks(part, domain, thousands)
        lengths = np.diff(chunk.unit_bounds())
        order = np.lexsort((ticks, part.units))[positions_in(lengths) < max_length]
        lengths, codes = np.minimum(lengths, max_length), chunk.codes[order]
        if clock is not None:
            gaps = np.nan_to_num(np.diff(ticks[order], prepend=0), nan=MISSING).astype(np.int64)
            own = gap_cells(wide.fields[-1], gaps, positions_in(lengths))
            codes = np.column_stack([codes, own.astype(codes.dtype)])
        ballots = _ballots(part, domain, order, lengths)
        return keep_chunk(shelf, Chunk(codes, part.units[order])), keep_chunk(shelf, ballots)

    loads = zip(*rows.parts.beside(cells).each(ordered), strict=True)
    series, ballots = (Parts(own, cells.site) for own in loads)
    constant, counters, rising = _vote_on_roles(ledger, domain, ballots)
    fixed = {*constant, *counters, clock, rows.unit_column}
    names = tuple(name for name in domain.schema.columns if name in fixed)
    rising = [name for name in rising if name not in fixed]
    return CodedSeries(wide, series, names, tuple(counters), clock, tuple(rising))


def _clock_ticks(part: RowPart, domain: Domain, thousands: tuple[int, ...]) -> Floats:
    if (clock := clock_of(domain)) is None:
        return np.zeros(len(part.units))
    column, parsed = domain.schema.columns[clock], part.parsed[clock]
    assert isinstance(column, Timestamp)
    seconds = seconds_of(parsed.dates, parsed.numbers.read(thousands), column)
    return np.asarray(np.rint(seconds * MICROS) // tick_micros(column))[part.indices(clock)]


def _asked(domain: Domain) -> tuple[list[str], list[str], list[str]]:
    """The columns that may change within a series, that may rise, and that may count."""
    numbers = {name: c for name, c in domain.schema.columns.items() if isinstance(c, Number)}
    whole = [name for name, column in numbers.items() if not column.decimals]
    return list(domain.schema.columns), [] if clock_of(domain) else list(numbers), whole


def _ballots(part: RowPart, domain: Domain, order: Ints, lengths: Ints) -> Chunk:
    """A series of several records votes once on each question, so a histogram bounds it."""
    firsts, is_later = np.cumsum(lengths) - lengths, positions_in(lengths) > 0
    columns, may_rise, whole = _asked(domain)

    def steps(name: str) -> Floats:
        values = part.parsed[name].numbers.values[part.indices(name)[order]]
        with np.errstate(invalid="ignore", over="ignore"):
            return np.asarray(np.diff(values, prepend=0))

    events = [is_later]
    events += [np.diff(part.indices(name)[order], prepend=0) != 0 for name in columns]
    events += [steps(name) < 0 for name in may_rise]
    votes = [np.logical_or.reduceat(event & is_later, firsts) for event in events]
    for name in whole:
        skips = (steps(name) != 1) & is_later
        votes.append(votes[0] & ~np.logical_or.reduceat(skips, firsts))
    return Chunk(np.where(np.array(votes).T, 0, MISSING).astype(np.int8), np.arange(len(lengths)))


def _vote_on_roles(
    ledger: Ledger, domain: Domain, ballots: Records
) -> tuple[list[str], list[str], list[str]]:
    """The columns that never change within a series, that count its records, and that only rise."""
    columns, may_rise, whole = _asked(domain)
    ones = [1] * (1 + len(columns) + len(may_rise) + len(whole))
    noisy = noisy_histograms(ledger, STEP, ballots, ones, ones)
    several, *counts = (histogram.counts[0] for histogram in noisy)
    std = noisy[0].noise_std
    if several <= _ENOUGH_STDS * std:
        return [], [], []
    answers = iter(counts)
    changes, falls, counting = (
        {name: next(answers) for name in asked} for asked in (columns, may_rise, whole)
    )
    most = _CHANGING_SHARE * several + _CHANGING_STDS * std
    fields = [field.names for field in domain.fields]
    return (
        [name for names in fields if all(changes[n] <= most for n in names) for name in names],
        [name for name in whole if counting[name] > 0.75 * several and (name,) in fields],
        [
            name
            for name in may_rise
            if changes[name] > several / 2 and (name,) in fields
            if falls[name] <= min(most, changes[name] / 5)
        ],
    )
