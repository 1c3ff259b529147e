"""Counts to which a unit adds many rows, such as the transitions of a series."""

from collections.abc import Sequence

import numpy as np

from sharekit.privacy.counts import Floats
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.records import MISSING, Chunk, Records, total


def tally(chunk: Chunk, sizes: Sequence[int]) -> Floats:
    """One histogram per column, end to end. In each, a unit's counts are scaled to L2 norm one.

    A unit that spreads its rows over k cells thus weighs √k, where sharing one vote gives it 1.
    """
    units = np.unique(chunk.units, return_inverse=True)[1]
    parts = []
    for size, codes in zip(sizes, chunk.codes.T, strict=True):
        keys, counts = np.unique((units * size + codes)[codes != MISSING], return_counts=True)
        owners, cells = np.divmod(keys, size)
        norms = np.sqrt(np.bincount(owners, counts**2))
        parts.append(np.bincount(cells, counts / norms[owners], size).astype(float))
    return np.concatenate(parts)


def noisy_tallies(
    ledger: Ledger,
    step: str,
    records: Records,
    sizes: Sequence[int],
    weights: Sequence[float],
) -> tuple[Floats, Floats]:
    """Rounded tallies and each cell's noise; a column of twice the weight gets half the noise.

    The weighted tallies have L2 sensitivity ‖weights‖, by which they are divided.
    """
    scales = np.repeat(np.asarray(weights) / np.linalg.norm(weights), sizes)
    raw = total(records, lambda chunk: tally(chunk, sizes))
    noisy = ledger.release(step, raw * scales)
    return np.rint(noisy / scales), ledger.step(step).noise_multiplier / scales
