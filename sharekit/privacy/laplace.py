"""Exact discrete Laplace noise, in integer arithmetic alone.

The method is that of Canonne, Kamath and Steinke, "The Discrete Gaussian for Differential Privacy"
(2020), run on whole arrays. Floating-point Laplace noise would leak through its rounding.
"""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from sharekit.privacy.stream import SecureStream

Integers = NDArray[np.int64]

# With this bound, 64 bits overflow only after 8,000 successes in a row of a coin with chance 1/e.
_MAX_PERIOD = 1 << 50
# Keeps the working arrays in the processor's cache.
_BLOCK = 1 << 15


def discrete_laplace(stream: SecureStream, epsilon: Fraction, sensitivities: Integers) -> Integers:
    """One draw for each sensitivity Δ, with P(z) proportional to exp(−ε|z|/Δ)."""
    largest = int(sensitivities.max(initial=1)) * epsilon.denominator
    if epsilon <= 0 or sensitivities.min(initial=1) < 1 or largest > _MAX_PERIOD:
        raise ValueError("the noise's scale is out of range")
    periods = sensitivities.ravel() * epsilon.denominator
    noise = np.empty(len(periods), np.int64)
    for first in range(0, len(periods), _BLOCK):
        pending = np.arange(first, min(first + _BLOCK, len(periods)))
        while len(pending):
            sizes = _geometric(stream, periods[pending]) // epsilon.numerator
            negative = stream.below(np.full(len(pending), 2)) == 1
            noise[pending] = np.where(negative, -sizes, sizes)
            # Zero would otherwise come up under both signs.
            pending = pending[negative & (sizes == 0)]
    return noise.reshape(sensitivities.shape)


def _geometric(stream: SecureStream, periods: Integers) -> Integers:
    """x ≥ 0 with P(x) proportional to exp(−x/period): a remainder, plus whole periods."""
    values = np.empty_like(periods)
    pending = np.arange(len(periods))
    while len(pending):
        values[pending] = stream.below(periods[pending])
        pending = pending[~_exp_coins(stream, values[pending], periods[pending])]
    growing = np.arange(len(periods))
    while len(growing):
        ones = np.ones(len(growing), np.int64)
        growing = growing[_exp_coins(stream, ones, ones)]
        values[growing] += periods[growing]
    return values


def _exp_coins(stream: SecureStream, tops: Integers, bottoms: Integers) -> NDArray[np.bool_]:
    """True with probability exp(−r), for each ratio r = top/bottom of at most one.

    That is the chance that the first failure among coins of r/1, r/2, r/3, ... is an odd one.
    """
    heads = np.ones(len(tops), np.bool_)
    running = np.flatnonzero(stream.below(bottoms) < tops)
    toss = 1
    while len(running):
        toss += 1
        heads[running] = toss % 2 == 1
        running = running[stream.below(bottoms[running] * toss) < tops[running]]
    return heads
