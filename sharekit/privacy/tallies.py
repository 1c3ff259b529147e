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
    lengths = np.diff(chunk.unit_bounds())
    # A key is a unit, then a cell plus one. Narrow keys sort twice as fast.
    bits = int(max(sizes)).bit_length()
    key_type = np.int32 if len(lengths) << bits < 2**31 else np.int64
    firsts = np.repeat(np.arange(len(lengths)) << bits, lengths).astype(key_type) - MISSING
    parts = []
    for size, codes in zip(sizes, chunk.codes.T, strict=True):
        keys, counts = np.unique(firsts + codes, return_counts=True)
        owners, cells = keys.astype(np.int64) >> bits, keys & (1 << bits) - 1
        counts = counts * (cells > 0).astype(float)
        norms = np.sqrt(np.maximum(np.bincount(owners, counts**2), 1))
        parts.append(np.bincount(cells, counts / norms[owners], size + 1)[1:].astype(float))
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
