"""Counting queries. Each scales its sums to L2 sensitivity one, then has the ledger add noise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sharekit.privacy.ledger import Ledger
from sharekit.privacy.records import MISSING, Codes, Records

Floats = NDArray[np.float64]

# The part of a row's squared norm that counts it towards its class's size.
SIZE_SHARE = 0.1
_UNIT_SIZES = 2 ** np.arange(17)
_CLEAR_STDS = 4.5


@dataclass(frozen=True)
class NoisyCounts:
    """Rounded noisy values, and the standard deviation of the noise in them."""

    counts: Floats
    noise_std: float


@dataclass(frozen=True)
class NoisyClassCounts:
    sizes: Floats
    size_noise_std: float
    deviations: Floats
    """Classes × positions: summed differences between the rows and their class's centre."""
    noise_std: Floats
    """Of each class's deviations."""


def noisy_unit_count(ledger: Ledger, step: str, records: Records) -> int:
    """The number of units. Sensitivity: one."""
    raw_count = sum(len(chunk.unit_bounds()) - 1 for chunk in records)
    return round(float(ledger.release(step, np.array([float(raw_count)]))[0]))


def noisy_row_count(ledger: Ledger, step: str, records: Records) -> int:
    """The rows of all but the unusually large units, from a histogram of the units' sizes.

    A unit is in one cell, so the sensitivity is one.
    """
    sizes = np.concatenate([np.diff(chunk.unit_bounds()) for chunk in records])
    cells = np.searchsorted(_UNIT_SIZES, sizes, side="right") - 1
    raw_counts = np.bincount(cells, minlength=len(_UNIT_SIZES)).astype(float)
    counts = np.rint(ledger.release(step, raw_counts))
    clear = counts > _CLEAR_STDS * ledger.step(step).noise_multiplier + 1
    middles = np.sqrt(_UNIT_SIZES * (2 * _UNIT_SIZES - 1))
    return round(float((counts * clear) @ middles))


def noisy_histograms(
    ledger: Ledger, step: str, records: Records, sizes: Sequence[int], weights: Sequence[float]
) -> list[NoisyCounts]:
    """One histogram per column; a column of twice the weight gets half the noise.

    A unit adds at most one to each histogram, so the weighted counts have L2 sensitivity
    ‖weights‖, by which they are divided.
    """
    scales = np.asarray(weights) / np.linalg.norm(weights)
    raw_counts = [np.zeros(size) for size in sizes]
    for chunk in records:
        shares = chunk.row_shares()
        for raw, codes in zip(raw_counts, chunk.codes.T, strict=True):
            raw += np.bincount(codes.astype(np.int64) - MISSING, shares, minlength=len(raw) + 1)[1:]
    noisy = ledger.release(step, np.concatenate(raw_counts) * np.repeat(scales, sizes))
    return [
        NoisyCounts(np.rint(part / scale), ledger.step(step).noise_multiplier / scale)
        for part, scale in zip(np.split(noisy, np.cumsum(sizes)[:-1]), scales, strict=True)
    ]


def noisy_class_counts(
    ledger: Ledger,
    step: str,
    records: Records,
    *,
    assign: Callable[[Codes], NDArray[np.int64]],
    column_sizes: Sequence[int],
    centres: Floats,
    clip_norms: Floats,
) -> NoisyClassCounts:
    """Each class's size, and how its rows' one-hot vectors deviate from its centre.

    `assign` gives each row, on its own, one class or MISSING. A missing cell does not deviate.
    A row's deviation is clipped to its class's norm and divided by it, so together with its
    count it has norm at most one, in one class only. Rows lie close to their centre, which makes
    this two to three times less noisy than counting the one-hot vectors themselves.
    """
    class_count, width = centres.shape
    starts = np.cumsum([0, *column_sizes[:-1]])
    centre_squares = np.add.reduceat(centres**2, starts, axis=1)
    columns = np.arange(len(column_sizes))
    raw_sizes = np.zeros(class_count)
    raw_cells = np.zeros(centres.size)
    raw_column_totals = np.zeros(centre_squares.size)
    for chunk in records:
        classes = assign(chunk.codes)
        counted = classes != MISSING
        classes, codes, shares = classes[counted], chunk.codes[counted], chunk.row_shares()[counted]
        present = codes != MISSING
        cells = classes[:, None] * width + starts + np.maximum(codes, 0)
        squares = (1 - 2 * centres.ravel()[cells] + centre_squares[classes]) * present
        norms = np.sqrt(np.maximum(squares.sum(axis=1), 0))
        weights = (present * (shares / np.maximum(norms, clip_norms[classes]))[:, None]).ravel()
        raw_sizes += np.bincount(classes, shares, class_count)
        raw_cells += np.bincount(cells.ravel(), weights, centres.size)
        class_columns = classes[:, None] * len(columns) + columns
        raw_column_totals += np.bincount(class_columns.ravel(), weights, centre_squares.size)
    totals = np.repeat(raw_column_totals.reshape(centre_squares.shape), column_sizes, axis=1)
    raw_deviations = raw_cells.reshape(centres.shape) - totals * centres

    size_scale, deviation_scale = np.sqrt([SIZE_SHARE, 1 - SIZE_SHARE])
    noisy = ledger.release(
        step, np.column_stack([size_scale * raw_sizes, deviation_scale * raw_deviations])
    )
    noise_multiplier = ledger.step(step).noise_multiplier
    return NoisyClassCounts(
        sizes=np.rint(noisy[:, 0] / size_scale),
        size_noise_std=noise_multiplier / size_scale,
        deviations=np.rint(noisy[:, 1:] * clip_norms[:, None] / deviation_scale),
        noise_std=noise_multiplier * clip_norms / deviation_scale,
    )
