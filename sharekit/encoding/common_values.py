"""Categories, sentinels, exact numbers and time ranges, found by one partition selection.

Each row offers its own values, but never one that looks like an identifier.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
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
from sharekit.encoding.units import RowPart
from sharekit.encoding.votes import Verdict
from sharekit.ingest import patterns
from sharekit.ingest.columns import MAX_VALUE_LENGTH, Category, Column, Number, Timestamp, Unknown
from sharekit.ingest.patterns import Mask, found, matches
from sharekit.ingest.schema import Schema
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.partitions import Holdings, noisy_partitions
from sharekit.privacy.records import MISSING

STEP = "common values"

# Lengths of period, in seconds, from two years down to a minute.
PERIODS = tuple(2**power for power in range(26, 5, -4))
_LABEL_WEIGHT, _CATEGORY_WEIGHT, _NUMBER_WEIGHT, _TIME_WEIGHT = 3.0, 1.5, 0.6, 0.5
_LEAST_POOL_WEIGHT = 2.5
_LONG_NUMBER = r"[0-9]{8}|0[xX][0-9a-fA-F]{7}"
# The grid is exact below this many ticks.
_SMALL_TICKS = 16
# So that the values which get noise are never more than a few million, however many rows there are.
_FLOOR_SHARE = 1e-6
_ITEMS = pa.schema({"offer": pa.int16(), "text": pa.string(), "number": pa.float64()})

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


def find_common_values(
    ledger: Ledger, rows: PrivateRows, verdict: Verdict, noisy_units: int
) -> Common:
    offers_of = partial(_all_offers, rows.schema, verdict, rows.layout.delimiter)
    # Which offers there are, and what they weigh, does not depend on the rows.
    offers = offers_of(dict.fromkeys(rows.schema.columns, Parsed(pa.array([], pa.string()))))
    pooled = len({offer.topic[0] for offer in offers if offer.weight is None})
    pool_weight = max(_NUMBER_WEIGHT * pooled**0.5, _LEAST_POOL_WEIGHT * bool(pooled))
    norm = float(np.linalg.norm([pool_weight, *(offer.weight or 0 for offer in offers)])) or 1.0
    chosen = noisy_partitions(
        ledger,
        STEP,
        rows.parts.map(lambda part: _holdings(part, offers_of(part.parsed), pool_weight, norm)),
        max_items=max(len(offers), 1),
        max_rows=rows.max_voting_rows,
        floor=_FLOOR_SHARE * noisy_units,
    )
    common: Common = {}
    for index, offer in enumerate(offers):
        own = chosen.items["offer"].to_numpy() == index
        values = chosen.items[_column_of(offer)].filter(own).cast(offer.values.type).to_pylist()
        counts = (chosen.weights[own] * norm / (offer.weight or 1)).tolist()
        common[offer.topic] = dict(
            sorted(zip(values, counts, strict=True), key=lambda e: (-e[1], e[0]))
        )
    return common


def _holdings(part: RowPart, offers: list[_Offer], pool_weight: float, norm: float) -> Holdings:
    items = np.empty((len(part.units), len(offers)), np.int32)
    tables = [_ITEMS.empty_table()]
    for index, offer in enumerate(offers):
        start, size = sum(map(len, tables)), len(offer.values)
        own = np.where(offer.items == MISSING, MISSING, start + offer.items)
        items[:, index] = own.take(part.indices(offer.topic[0]))
        blank = {
            "offer": np.full(size, index),
            "text": pa.repeat("", size),
            "number": np.zeros(size),
        }
        tables.append(pa.table(blank | {_column_of(offer): offer.values}).cast(_ITEMS))
    held, is_pooled = items != MISSING, np.array([offer.weight is None for offer in offers], bool)
    shared = pool_weight / np.sqrt(np.maximum((held & is_pooled).sum(axis=1, keepdims=True), 1))
    weights = np.where(is_pooled, shared, [offer.weight or 0 for offer in offers])[held] / norm
    table, ends = pa.concat_tables(tables), np.append(0, held.sum(axis=1).cumsum())
    matrix = sparse.csr_array((weights, items[held], ends), shape=(len(items), len(table)))
    return Holdings(table, matrix, part.units)


def _column_of(offer: _Offer) -> str:
    return "text" if pa.types.is_string(offer.values.type) else "number"


def _all_offers(
    before: Schema, verdict: Verdict, delimiter: str, parsed: Mapping[str, Parsed]
) -> list[_Offer]:
    return [
        offer
        for name, column in before.columns.items()
        if column.is_open
        for offer in _offers(name, column, verdict, delimiter, parsed[name])
    ]


def _offers(
    name: str, before: Column, verdict: Verdict, delimiter: str, parsed: Parsed
) -> list[_Offer]:
    column = verdict.schema.columns[name]

    def offer(topic: str | int, values: Any, allowed: Mask, weight: float | None) -> _Offer:
        encoded = pa.array(values).filter(allowed).dictionary_encode()
        items = np.full(len(allowed), MISSING)
        items[allowed] = encoded.indices.to_numpy()
        return _Offer((name, topic), encoded.dictionary, items, weight)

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
        numbers = numbers_of(parsed, column, verdict.thousands, delimiter)
        is_sentinel = ~np.isfinite(numbers) | matches(parsed.texts, patterns.HEX)
        is_sentinel |= (numbers == -1) & (column.low == 0)
        highest = LEAST_IDENTIFIER - 1 if isinstance(before, Unknown) else column.high
        in_range = (
            ~is_sentinel & (numbers >= column.low) & (abs(numbers) <= min(highest, column.high))
        )
        rounded = np.round(np.where(in_range, numbers, 0), column.decimals)
        is_large = abs(rounded) * 10.0**column.decimals >= _SMALL_TICKS
        is_sentinel[is_sentinel] = _is_harmless(Parsed(parsed.raw.filter(is_sentinel)))
        return [
            offer("texts", parsed.texts, is_sentinel, None),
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
