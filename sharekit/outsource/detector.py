"""The Kolmogorov–Smirnov test of each series against its peers or its own past."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sharekit.outsource.distribution import Floats
from sharekit.privacy.banded import MAX_COUNT
from sharekit.privacy.laplace import Integers

Mask = NDArray[np.bool_]

# Stands in a reference for a value that is left out. It sorts after every count.
ABSENT = MAX_COUNT + 1


@dataclass(frozen=True)
class Gaps:
    """For each series, the largest gap between its distribution function and its reference's."""

    signed: Floats
    """Positive where the series lies above its reference."""
    limit: Floats
    """The gap that chance exceeds at the test's level. Infinite without a reference."""

    @property
    def flagged(self) -> Mask:
        return np.abs(self.signed) > self.limit


def against_past(values: Integers, past: Integers, level: float) -> Gaps:
    """Each row of `values` against the same row of `past`."""
    values = np.sort(values)
    below, up_to = _ranks_in_rows(values, np.sort(past))
    return _gaps(below, up_to, (past != ABSENT).sum(axis=1), level)


def against_peers(values: Integers, level: float) -> Gaps:
    """Each row against all the others, then again without those that stood out."""
    values = np.sort(values)
    own_ranks = _ranks_in_rows(values, values)
    distinct, codes = np.unique(values, return_inverse=True)

    def against(peers: Mask) -> Gaps:
        tally = np.bincount(codes[peers].ravel(), minlength=len(distinct))
        up_to = np.cumsum(tally)
        return _gaps(
            (up_to - tally)[codes] - own_ranks[0] * peers[:, None],
            up_to[codes] - own_ranks[1] * peers[:, None],
            (peers.sum() - peers) * values.shape[1],
            level,
        )

    first = against(np.ones(len(values), np.bool_))
    usual = ~first.flagged
    return against(usual) if len(values) / 2 < usual.sum() < len(values) else first


def _ranks_in_rows(values: Integers, reference: Integers) -> tuple[Integers, Integers]:
    """How many in the same sorted row of `reference` lie below each value, and up to it."""
    rows = np.arange(len(values))[:, None]
    # Set apart like this, all rows form one sorted array.
    haystack, needles = (reference + rows * (ABSENT + 1)).ravel(), values + rows * (ABSENT + 1)
    before = rows * reference.shape[1]
    return (
        np.searchsorted(haystack, needles, "left") - before,
        np.searchsorted(haystack, needles, "right") - before,
    )


def _gaps(below: Integers, up_to: Integers, sizes: Integers, level: float) -> Gaps:
    windows = below.shape[1]
    steps = np.arange(windows + 1) / windows
    divisors = np.maximum(sizes, 1)
    rise = (below / divisors[:, None] - steps[:-1]).max(axis=1)
    fall = (steps[1:] - up_to / divisors[:, None]).max(axis=1)
    limit = np.sqrt(-math.log(level / 2) / 2 * (1 / windows + 1 / divisors))
    signed = np.where(rise >= fall, rise, -fall)
    return Gaps(np.where(sizes > 0, signed, 0), np.where(sizes > 0, limit, np.inf))
