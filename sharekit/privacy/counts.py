"""Counting queries. Workers count their chunks exactly, each unit within its bound. The sum of
their counts is scaled to L2 sensitivity one, and the ledger adds noise to it once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from sharekit.privacy.ledger import Ledger
from sharekit.privacy.records import MISSING, Chunk, Codes, Records, total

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
    raw_count = sum(records.each(lambda chunk: len(chunk.unit_bounds()) - 1))
    return round(float(ledger.release(step, np.array([float(raw_count)]))[0]))


def noisy_row_count(ledger: Ledger, step: str, records: Records) -> int:
    """The rows of all but the unusually large units, from a histogram of the units' sizes.

    A unit is in one cell, so the sensitivity is one.
    """

    def count(chunk: Chunk) -> Floats:
        cells = np.searchsorted(_UNIT_SIZES, np.diff(chunk.unit_bounds()), side="right") - 1
        return np.bincount(cells, minlength=len(_UNIT_SIZES)).astype(float)

    counts = np.rint(ledger.release(step, total(records, count)))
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

    def count(chunk: Chunk) -> Floats:
        raw_counts = [np.zeros(size) for size in sizes]
        for block in chunk.blocks():
            shares = block.row_shares()
            for raw, codes in zip(raw_counts, block.codes.T, strict=True):
                raw += np.bincount(codes.astype(np.int64) - MISSING, shares, len(raw) + 1)[1:]
        return np.concatenate(raw_counts)

    noisy = ledger.release(step, total(records, count) * np.repeat(scales, sizes))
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
    raw = total(records, partial(_class_counts, assign, column_sizes, centres, clip_norms))
    size_scale, deviation_scale = np.sqrt([SIZE_SHARE, 1 - SIZE_SHARE])
    noisy = ledger.release(
        step, raw * np.repeat([size_scale, deviation_scale], [1, len(centres.T)])
    )
    noise_multiplier = ledger.step(step).noise_multiplier
    return NoisyClassCounts(
        sizes=np.rint(noisy[:, 0] / size_scale),
        size_noise_std=noise_multiplier / size_scale,
        deviations=np.rint(noisy[:, 1:] * clip_norms[:, None] / deviation_scale),
        noise_std=noise_multiplier * clip_norms / deviation_scale,
    )


def _class_counts(
    assign: Callable[[Codes], NDArray[np.int64]],
    column_sizes: Sequence[int],
    centres: Floats,
    clip_norms: Floats,
    chunk: Chunk,
) -> Floats:
    """For each class, its size and then its deviations."""
    class_count, width = centres.shape
    # Each column gets a position more, in front, for the missing cells.
    starts = np.cumsum([0, *column_sizes[:-1]])
    firsts = starts + np.arange(len(starts))
    centre_squares = np.repeat(np.add.reduceat(centres**2, starts, axis=1), column_sizes, axis=1)
    squares = np.insert(1 - 2 * centres + centre_squares, starts, 0, axis=1).ravel()
    raw_sizes, raw_cells = np.zeros(class_count), np.zeros(len(squares))
    for block in chunk.blocks():
        classes = assign(block.codes)
        counted = classes != MISSING
        classes, shares = classes[counted], block.row_shares()[counted]
        cells = block.codes[counted] + (firsts - MISSING)
        cells += classes[:, None] * (width + len(starts))
        norms = np.sqrt(np.maximum(squares.take(cells).sum(axis=1), 0))
        weights = shares / np.maximum(norms, clip_norms[classes])
        raw_sizes += np.bincount(classes, shares, class_count)
        np.add.at(raw_cells, cells.ravel(), np.repeat(weights, len(starts)))
    present = np.delete(raw_cells.reshape(class_count, -1), firsts, axis=1)
    totals = np.repeat(np.add.reduceat(present, starts, axis=1), column_sizes, axis=1)
    return np.column_stack([raw_sizes, present - totals * centres])
