"""Column types, number formats and rules, by noisy vote. Each row votes from its own cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sharekit.encoding import kinds
from sharekit.encoding.domain import Ints
from sharekit.encoding.kinds import KIND_COUNT, NUMBER_CELLS, Kind, type_of
from sharekit.encoding.numbers import COMMA, NO_MARK, POINT, spell_ticks, thousands_marks
from sharekit.encoding.rows import PrivateRows
from sharekit.encoding.times import epoch_seconds
from sharekit.encoding.units import RowPart
from sharekit.ingest.columns import (
    MAX_TICKS,
    Category,
    Column,
    Number,
    NumberStyle,
    Unknown,
    retyped,
)
from sharekit.ingest.patterns import Mask
from sharekit.ingest.schema import Schema
from sharekit.privacy.counts import Floats, NoisyCounts, noisy_histograms
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.records import MISSING, Chunk

STEP = "column types"

# Noise alone passes this somewhere in one table of 80 columns in 400.
_CLEAR_STDS = 4.7
_RULE_WEIGHT = 0.6
# A rule holds unless more rows break it than this share, and the noise, explain.
_BROKEN_SHARE = 0.01
# More are kept only where the format is padded to them, or the numbers are tiny.
_USUAL_DECIMALS = 6
_HIGHEST_PORT = 65_535
# A vote on kinds has a cell for each kind, each row of numbers, and the usual sentinel.
_MINUS_ONE = len(Kind) + NUMBER_CELLS[0]

Rule = tuple[str, ...]


@dataclass(frozen=True)
class Verdict:
    schema: Schema
    """Without unknown columns, and with the rules that the rows bear out."""
    thousands: tuple[int, ...]
    label_otherwise: Column | None
    """What the label column is if it proves to hold no labels."""
    broken_rules: tuple[Rule, ...]
    noise_std: float


def vote_on_types(ledger: Ledger, rows: PrivateRows, noisy_units: int) -> Verdict:
    schema = rows.schema
    asked = {
        name: Unknown() if isinstance(column, Category) else column
        for name, column in schema.columns.items()
        if column.is_open and (not isinstance(column, Category) or name == schema.label)
    }
    rules = [
        (key, rule)
        for key in ("ordered", "copies", "spans")
        for rule in getattr(schema, key)
        if asked.keys() & set(rule)
    ]
    kind_cells = [_MINUS_ONE + 1, NUMBER_CELLS[1]]
    mark_votes, *votes = noisy_histograms(
        ledger,
        STEP,
        rows.parts.map(partial(_ballots, list(asked), rules, rows.layout.delimiter)),
        sizes=[3, *kind_cells * len(asked), *[2] * len(rules)],
        weights=[1.0] * (1 + 2 * len(asked)) + [_RULE_WEIGHT] * len(rules),
    )

    shown = _clear(mark_votes)
    mark = (COMMA if shown[COMMA] > shown[POINT] else POINT) if shown[1:].any() else NO_MARK
    thousands = thousands_marks(mark, rows.layout.delimiter)
    typed = {
        name: _typed(name, column, votes[2 * i], votes[2 * i + 1], mark, thousands)
        for i, (name, column) in enumerate(asked.items())
    }
    label_otherwise = typed.pop(schema.label or "", None)
    broken = [
        entry
        for entry, vote in zip(rules, votes[2 * len(asked) :], strict=True)
        if vote.counts[1] > _BROKEN_SHARE * noisy_units + _CLEAR_STDS * vote.noise_std + 1
    ]
    held = {
        key: tuple(rule for rule in getattr(schema, key) if (key, rule) not in broken)
        for key in ("ordered", "copies", "spans")
    }
    return Verdict(
        schema.with_columns(schema.columns | typed, **held),
        thousands,
        label_otherwise,
        tuple(rule for _, rule in broken),
        mark_votes.noise_std,
    )


def _ballots(
    asked: Sequence[str], rules: Sequence[tuple[str, Rule]], delimiter: str, part: RowPart
) -> Chunk:
    """The decimal mark, each asked column's kind and decimals, then whether each rule is broken."""
    ballots = np.empty((len(part.units), 1 + 2 * len(asked) + len(rules)), np.int8, order="F")
    marks = np.zeros(len(part.units), np.int64)
    for index, name in enumerate(asked):
        parsed, own = part.parsed[name], part.indices(name)
        row, cell = np.divmod(parsed.kinds - len(Kind), NUMBER_CELLS[1])
        kind = np.where(row < 0, parsed.kinds, len(Kind) + row)
        ballots[:, 1 + 2 * index] = np.where(parsed.numbers.values == -1, _MINUS_ONE, kind)[own]
        ballots[:, 2 + 2 * index] = np.where(row < 0, MISSING, cell)[own]
        marks = np.maximum(marks, parsed.decimal_marks[own])
    ballots[:, 0] = marks
    for index, (key, rule) in enumerate(rules, start=1 + 2 * len(asked)):
        ballots[:, index] = _is_broken(part, delimiter, key, rule)
    return Chunk(ballots, part.units)


def _clear(votes: NoisyCounts) -> Floats:
    # One more, so that a single unit is not enough even where there is next to no noise.
    return np.where(votes.counts > _CLEAR_STDS * votes.noise_std + 1, votes.counts, 0)


def _is_broken(part: RowPart, delimiter: str, key: str, rule: Sequence[str]) -> Mask:
    def values(name: str, *, is_time: bool = False) -> Floats:
        parsed = part.parsed[name]
        numbers = parsed.numbers.read(thousands_marks(NO_MARK, delimiter))
        numbers[(numbers == -1) | np.isinf(numbers)] = np.nan
        numbers = epoch_seconds(numbers) if is_time else numbers
        dates = np.where(
            np.isnan(parsed.dates.day_first), parsed.dates.month_first, parsed.dates.day_first
        )
        return np.where(np.isnan(numbers), dates, numbers).take(part.indices(name))

    if key == "spans":
        start, end = (values(name, is_time=True) for name in rule[::2])
        # Times are often cut to whole seconds.
        return np.asarray(abs(start + values(rule[1]) - end) > 2)
    first, second = map(values, rule)
    if key == "copies":
        return ~np.isclose(first, second, equal_nan=True)
    return np.asarray(first > second)


def _typed(
    name: str,
    column: Column,
    kind_votes: NoisyCounts,
    decimal_votes: NoisyCounts,
    mark: int,
    thousands: tuple[int, ...],
) -> Column:
    tally = np.zeros(KIND_COUNT)
    cells: Ints = np.r_[: len(Kind), len(Kind) : KIND_COUNT : NUMBER_CELLS[1]]
    tally[cells], minus_ones = np.split(_clear(kind_votes), [_MINUS_ONE])
    tally[len(Kind)] += minus_ones[0]
    column = type_of(name, column, tally)
    if not isinstance(column, Number):
        return column
    decimals, style = _number_format(decimal_votes, mark, thousands)
    high = MAX_TICKS / 10**decimals
    is_signed = kinds.number_tally(tally)[kinds.NEGATIVE].any()
    if column.type == "port" and not is_signed:
        decimals, high, style = 0, _HIGHEST_PORT, style if not decimals else "1"
    minus_one = spell_ticks(np.array([-(10**decimals)]), decimals, style)[0].as_py()
    resolved = Number(
        type=column.type,
        low=-high if is_signed else 0,
        high=high,
        decimals=decimals,
        grid="universal",
        style=style,
        sentinels=(*column.sentinels, *[minus_one] * bool(minus_ones[0] and not is_signed)),
    )
    return retyped(column, resolved)


def _number_format(
    votes: NoisyCounts, mark: int, thousands: tuple[int, ...]
) -> tuple[int, NumberStyle]:
    counts = votes.counts.copy()
    clear = _clear(votes)
    for cell, own_mark in ((kinds.POINT_AND_THREE, POINT), (kinds.COMMA_AND_THREE, COMMA)):
        for tally in (counts, clear):
            tally[0 if own_mark in thousands else 3] += tally[cell]
    seen = np.flatnonzero(clear[1:10]) + 1
    # Measured values spread over many lengths, of which none need stand out.
    is_spread = counts[1:10].sum() > 3 * _CLEAR_STDS * votes.noise_std + 1 or not clear.any()
    decimals = int(seen[-1]) if len(seen) else _USUAL_DECIMALS * int(is_spread)
    is_padded = len(seen) == 1 and 1 < decimals < 9 and not (clear[0] or clear[kinds.POINT_ZERO])
    if not is_padded:
        decimals = 9 if clear[kinds.TINY] else min(decimals, _USUAL_DECIMALS)
    styles: tuple[NumberStyle, ...] = (
        ("1,00", "1,0", "1,") if mark == COMMA else ("1.00", "1.0", "1")
    )
    return decimals, styles[0 if is_padded else 1 if clear[kinds.POINT_ZERO] > clear[0] else 2]
