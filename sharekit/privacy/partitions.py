"""Partition selection: which values, of no list known in advance, many units hold.

This is the weighted Gaussian mechanism of Gopi et al., "Differentially Private Set Union" (2020).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtri

from sharekit.privacy.ledger import Ledger, OverspentError


@dataclass(frozen=True)
class NoisyPartitions:
    items: NDArray[np.int64]
    """Their numbers, and so their order, depend on the rows: sort by value before any release."""
    weights: NDArray[np.float64]
    """Rounded noisy sums."""


def noisy_partitions(
    ledger: Ledger,
    step: str,
    weights: sparse.csr_array,
    units: NDArray[np.int64],
    *,
    max_items: int,
    max_rows: int,
) -> NoisyPartitions:
    """The items whose noisy weight passes a threshold. `weights` is rows × items; `units` ascend.

    A row is clipped to norm one, and counts for nothing if it has over `max_items`. A unit gives
    the mean of up to `max_rows` of its rows, so the L2 sensitivity is one. An item that only one
    unit holds is absent without it; the chance that any such passes is the step's own δ.
    """
    paid_for = ledger.step(step)
    if paid_for.noise_multiplier and not paid_for.threshold_delta:
        raise OverspentError(f"{step!r} has no δ to pay for a threshold")
    weights.sum_duplicates()
    norms = np.sqrt(weights.power(2).sum(axis=1))
    factors = _row_shares(units, max_rows) / np.maximum(norms, 1)
    raw_sums = weights.T @ (factors * (np.diff(weights.indptr) <= max_items))
    held = np.flatnonzero(raw_sums)
    noisy = ledger.release(step, raw_sums[held])
    chance = paid_for.threshold_delta / (max_items * max_rows)
    margin = -ndtri(chance) * paid_for.noise_multiplier if chance else 0
    passed = noisy > 1 + margin + 1e-9
    return NoisyPartitions(held[passed], np.rint(noisy[passed]))


def _row_shares(units: NDArray[np.int64], max_rows: int) -> NDArray[np.float64]:
    """Equal shares of one, for rows evenly spread through each unit."""
    _, starts, owners, sizes = np.unique(
        units, return_index=True, return_inverse=True, return_counts=True
    )
    strides = -(-sizes // max_rows)
    is_taken = (np.arange(len(units)) - starts[owners]) % strides[owners] == 0
    shares: NDArray[np.float64] = is_taken / -(-sizes // strides)[owners]
    return shares
