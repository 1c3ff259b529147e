"""Categories, sentinels, exact numbers and time ranges, found by one partition selection.

Each row offers its own values, but never one that looks like an identifier.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from sharekit.encoding.cells import label_texts, numbers_of
from sharekit.encoding.domain import Ints
from sharekit.encoding.kinds import LEAST_IDENTIFIER, Kind, Parsed
from sharekit.encoding.rows import PrivateRows
from sharekit.encoding.times import UNITS, epoch_units, month_first, seconds_of
from sharekit.encoding.votes import Verdict
from sharekit.ingest import patterns
from sharekit.ingest.columns import MAX_VALUE_LENGTH, Category, Number, Timestamp, Unknown
from sharekit.ingest.patterns import Mask, found, matches
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.partitions import noisy_partitions
from sharekit.privacy.records import MISSING

STEP = "common values"

# Lengths of period, in seconds, from two years down to a minute.
PERIODS = tuple(2**power for power in range(26, 5, -4))
_LABEL_WEIGHT, _CATEGORY_WEIGHT, _NUMBER_WEIGHT, _TIME_WEIGHT = 3.0, 1.5, 0.6, 0.5
_LEAST_POOL_WEIGHT = 2.5
_LONG_NUMBER = r"[0-9]{8}|0[xX][0-9a-fA-F]{7}"
# The grid is exact below this many ticks.
_SMALL_TICKS = 16

Topic = tuple[str, str | int]
"""A column, and "texts", "numbers", "format" or a length of period."""
Common = dict[Topic, dict[Any, float]]
"""The values found, commonest first, with their noisy counts of units (for numbers, a rank)."""


@dataclass(frozen=True)
class _Offer:
    topic: Topic
    values: pa.Array
    items: Ints
    """For each of the column's texts, an index into `values`, or MISSING."""
    weight: float | None
    """None for numbers: they share one weight, so a row with few gives more to each."""


def find_common_values(ledger: Ledger, rows: PrivateRows, verdict: Verdict) -> Common:
    offers = [offer for name in verdict.schema.columns for offer in _offers(rows, name, verdict)]
    pooled = len({offer.topic[0] for offer in offers if offer.weight is None})
    pool_weight = max(_NUMBER_WEIGHT * pooled**0.5, _LEAST_POOL_WEIGHT * bool(pooled))
    norm = float(np.linalg.norm([pool_weight, *(offer.weight or 0 for offer in offers)])) or 1.0
    starts = np.cumsum([0, *(len(offer.values) for offer in offers)])

    def items_of(offer: _Offer) -> Ints:
        return offer.items.take(rows.text.columns[offer.topic[0]].indices)

    sharing = np.zeros(len(rows.units))
    for offer in offers:
        if offer.weight is None:
            sharing += items_of(offer) != MISSING
    shared = pool_weight / np.sqrt(np.maximum(sharing, 1))
    blocks = [sparse.csc_array((len(rows.units), 0))]
    for offer in offers:
        items = items_of(offer)
        holders = np.flatnonzero(items != MISSING)
        weights = (shared[holders] if offer.weight is None else offer.weight + 0.0 * holders) / norm
        shape = len(rows.units), len(offer.values)
        blocks.append(sparse.csc_array((weights, (holders, items[holders])), shape=shape))
    chosen = noisy_partitions(
        ledger,
        STEP,
        sparse.hstack(blocks, format="csc").tocsr(),
        rows.units,
        max_items=max(len(offers), 1),
        max_rows=rows.max_voting_rows,
    )
    common: Common = {}
    for offer, start, end in zip(offers, starts, starts[1:], strict=False):
        own = (chosen.items >= start) & (chosen.items < end)
        values = offer.values.take(chosen.items[own] - start).to_pylist()
        counts = (chosen.weights[own] * norm / (offer.weight or 1)).tolist()
        common[offer.topic] = dict(
            sorted(zip(values, counts, strict=True), key=lambda e: (-e[1], e[0]))
        )
    return common


def _offers(rows: PrivateRows, name: str, verdict: Verdict) -> list[_Offer]:
    column, before, parsed = (
        verdict.schema.columns[name],
        rows.schema.columns[name],
        rows.parsed[name],
    )

    def offer(topic: str | int, values: Any, allowed: Mask, weight: float | None) -> _Offer:
        encoded = pa.array(values).filter(allowed).dictionary_encode()
        items = np.full(len(allowed), MISSING)
        items[allowed] = encoded.indices.to_numpy()
        return _Offer((name, topic), encoded.dictionary, items, weight)

    if not before.is_open:
        return []
    if isinstance(column, Category):
        if name == verdict.schema.label or column.reveals_label:
            texts = label_texts(parsed.raw)
            allowed = _is_plain(texts) & (
                (name == verdict.schema.label) | _is_harmless(Parsed(texts))
            )
            return [offer("texts", texts, allowed, _LABEL_WEIGHT)]
        allowed = _is_harmless(parsed)
        if column.type == "flags":
            allowed = matches(parsed.raw, patterns.FLAGS) & (
                allowed | found(parsed.texts, r"^[A-Z.]{1,9}$")
            )
        return [offer("texts", parsed.raw, allowed, _CATEGORY_WEIGHT)]
    if isinstance(column, Number):
        assert column.high is not None
        numbers = numbers_of(parsed, column, verdict.thousands, rows.layout.delimiter)
        is_sentinel = ~np.isfinite(numbers) | matches(parsed.texts, patterns.HEX)
        is_sentinel |= (numbers == -1) & (column.low == 0)
        highest = LEAST_IDENTIFIER - 1 if isinstance(before, Unknown) else column.high
        in_range = (
            ~is_sentinel & (numbers >= column.low) & (abs(numbers) <= min(highest, column.high))
        )
        rounded = np.round(np.where(in_range, numbers, 0), column.decimals)
        is_large = abs(rounded) * 10.0**column.decimals >= _SMALL_TICKS
        return [
            offer("texts", parsed.texts, is_sentinel & _is_harmless(parsed), None),
            offer("numbers", rounded, is_large, None),
        ]
    if isinstance(column, Timestamp):
        return _time_offers(parsed, column, verdict.thousands, offer)
    return []


def _time_offers(
    parsed: Parsed,
    column: Timestamp,
    thousands: tuple[int, ...],
    offer: Callable[[str | int, Any, Mask, float], _Offer],
) -> list[_Offer]:
    numbers = parsed.numbers.read(thousands)
    seconds = seconds_of(parsed.dates, numbers, column)
    valid, is_date = ~np.isnan(seconds), np.isnan(numbers)
    forms = pc.if_else(is_date, parsed.dates.formats, pa.array(UNITS).take(epoch_units(numbers)))
    if column.format.startswith("%m"):
        forms = month_first(forms)
    decimals = np.minimum(np.where(is_date, parsed.dates.decimals, parsed.numbers.decimals), 9)
    formats = pc.binary_join_element_wise(pa.array(decimals).cast(pa.string()), forms, "")
    starts: list[NDArray[np.int64]] = [
        np.where(valid, seconds, 0).astype(np.int64) // length * length for length in PERIODS
    ]
    return [
        offer("format", formats, valid, _TIME_WEIGHT),
        *(offer(n, own, valid, _TIME_WEIGHT) for n, own in zip(PERIODS, starts, strict=True)),
    ]


def _is_plain(texts: pa.StringArray) -> Mask:
    is_short = np.asarray(pc.utf8_length(texts)) <= MAX_VALUE_LENGTH
    return is_short & ~found(texts, rf"[\x00-\x1f]|^\W*(?:{_LONG_NUMBER})")


def _is_harmless(parsed: Parsed) -> Mask:
    is_identifier = np.isin(parsed.kinds, [Kind.ADDRESS, Kind.MAC, Kind.NAME, Kind.PROSE])
    return _is_plain(parsed.raw) & ~is_identifier
