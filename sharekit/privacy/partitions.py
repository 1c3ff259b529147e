"""Partition selection: which values, of no list known in advance, many units hold.

This is the weighted Gaussian mechanism of Gopi et al., "Differentially Private Set Union" (2020),
with the floor of Wilkins et al., "Exact Privacy Analysis of the Gaussian Sparse Histogram
Mechanism" (2022).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtri

from sharekit.cluster.parts import Parts
from sharekit.cluster.tables import Bucket, Hashes, regrouped, text_hashes
from sharekit.privacy.counts import Floats
from sharekit.privacy.ledger import Ledger, OverspentError

_SUM = "sum"


@dataclass(frozen=True)
class Holdings:
    """What the rows of some whole units hold."""

    items: pa.Table
    """Distinct rows of numbers and texts. Equal rows in two parts are one item."""
    weights: sparse.csr_array
    """Rows × items."""
    units: NDArray[np.int64]
    """Each row's unit. They ascend."""


@dataclass(frozen=True)
class NoisyPartitions:
    items: pa.Table
    """In the order of their values."""
    weights: Floats
    """Rounded noisy sums."""


def noisy_partitions(
    ledger: Ledger,
    step: str,
    holdings: Parts[Holdings],
    *,
    max_items: int,
    max_rows: int,
    floor: float = 0,
) -> NoisyPartitions:
    """The items whose noisy weight passes a threshold.

    A row is clipped to norm one, and counts for nothing if it has over `max_items`. A unit gives
    the mean of up to `max_rows` of its rows, so the L2 sensitivity is one. Items whose sum over
    all parts is at most the public `floor` are dropped, and need no memory here. One that a unit
    lifts over it weighs at most one more; the chance that any such passes is the step's own δ.
    """
    paid_for = ledger.step(step)
    if paid_for.noise_multiplier and not paid_for.threshold_delta:
        raise OverspentError(f"{step!r} has no δ to pay for a threshold")
    sums = holdings.map(lambda own: _bounded_sums(own, max_items, max_rows))
    with regrouped(sums, _hashes) as buckets:
        held = pa.concat_tables(buckets.each(lambda bucket: _totals_over(floor, bucket)))
    held = held.sort_by([(name, "ascending") for name in _keys(held)])
    noisy = ledger.release(step, held[_SUM].to_numpy())
    chance = paid_for.threshold_delta / (max_items * max_rows)
    margin = -ndtri(chance) * paid_for.noise_multiplier if chance else 0
    passed = noisy > floor + 1 + margin + 1e-9
    return NoisyPartitions(held.select(_keys(held)).filter(passed), np.rint(noisy[passed]))


def evenly_spread(
    ranks: NDArray[np.int64], sizes: NDArray[np.int64], most: int
) -> NDArray[np.bool_]:
    """Up to `most` of a unit's rows, by each one's place in its unit and that unit's size alone."""
    return np.asarray(ranks % -(-sizes // most) == 0)


def _bounded_sums(holdings: Holdings, max_items: int, max_rows: int) -> pa.Table:
    weights = holdings.weights
    weights.sum_duplicates()
    norms = np.sqrt(weights.power(2).sum(axis=1))
    factors = _row_shares(holdings.units, max_rows) / np.maximum(norms, 1)
    raw_sums = weights.T @ (factors * (np.diff(weights.indptr) <= max_items))
    return holdings.items.append_column(_SUM, pa.array(raw_sums)).filter(raw_sums > 0)


def _row_shares(units: NDArray[np.int64], max_rows: int) -> Floats:
    """Equal shares of one, for rows evenly spread through each unit."""
    _, starts, owners, sizes = np.unique(
        units, return_index=True, return_inverse=True, return_counts=True
    )
    is_taken = evenly_spread(np.arange(len(units)) - starts[owners], sizes[owners], max_rows)
    shares: Floats = is_taken / np.bincount(owners, is_taken)[owners]
    return shares


def _totals_over(floor: float, bucket: Bucket) -> pa.Table:
    sums = pa.concat_tables(load() for load in bucket)
    grouped = sums.group_by(_keys(sums), use_threads=False).aggregate([(_SUM, "sum")])
    grouped = grouped.rename_columns({f"{_SUM}_sum": _SUM})
    return grouped.filter(grouped[_SUM].to_numpy() > floor)


def _keys(sums: pa.Table) -> list[str]:
    return [name for name in sums.column_names if name != _SUM]


def _hashes(sums: pa.Table) -> Hashes:
    hashes = np.zeros(len(sums), np.uint64)
    for name in _keys(sums):
        column = sums[name].combine_chunks()
        is_text = pa.types.is_string(column.type)
        hashes += text_hashes(column) if is_text else pd.util.hash_array(column.to_numpy())
    return hashes
