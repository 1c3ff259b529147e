"""Learning the distribution of the counts from noisy releases, by expectation-maximization."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from sharekit.privacy.banded import BandedLaplace, Bands
from sharekit.privacy.laplace import Integers

Floats = NDArray[np.float64]

_BIN_GROWTH = 1.02
# A step removes less of the noise the more there is, so the steps grow as 1/ε², within bounds.
_STEPS_AT_ONE, _FEWEST_STEPS, _MOST_STEPS = 500, 150, 2_000
# Spread evenly over the bins, so that mass can return to counts that earlier rounds ruled out.
_FRESH_SHARE = 0.01


class Grid:
    """The counts from zero to the largest in bins: single counts at first, then 2% wide.

    So learning costs little more for counts in the millions than in the hundreds.
    """

    def __init__(self, max_count: int) -> None:
        edges = [0]
        while edges[-1] <= max_count:
            edges.append(min(max(edges[-1] + 1, int(edges[-1] * _BIN_GROWTH)), max_count + 1))
        self._edges = np.array(edges)
        self._centres = (self._edges[:-1] + self._edges[1:] - 1) / 2
        self.uniform: Floats = np.diff(self._edges) / (max_count + 1)

    def draw(self, shares: Floats, size: int, random: np.random.Generator) -> Integers:
        bins = random.choice(len(shares), size, p=shares)
        return random.integers(self._edges[bins], self._edges[bins + 1])

    def median(self, shares: Floats) -> int:
        return int(self._centres[np.searchsorted(np.cumsum(shares), 0.5)])

    def learn(
        self, previous: Floats, mechanism: BandedLaplace, seen: Iterable[tuple[Bands, Integers]]
    ) -> Floats:
        """The shares that best explain what was seen, with the noise and the clipping undone.

        `seen` has noisy counts, series by windows, clipped to the bands that they came through.
        """
        likelihoods, tallies = [], []
        for bands, values in seen:
            top = mechanism.top(bands)
            keys = bands.low * (mechanism.max_count + 1) + bands.sensitivity
            for key, one in zip(*np.unique(keys, return_index=True), strict=True):
                bins = np.searchsorted(self._edges, values[keys == key].ravel(), "right") - 1
                tally = np.bincount(bins, minlength=len(self._centres))
                scores = np.clip(self._centres, bands.low[one], top[one])
                distances = np.abs(scores[tally > 0, None] - scores) / bands.sensitivity[one]
                likelihoods.append(np.exp(-mechanism.epsilon * distances))
                tallies.append(tally[tally > 0])
        if not tallies:
            return previous
        likelihood, weights = np.concatenate(likelihoods), np.concatenate(tallies)
        weights = weights / weights.sum()
        shares = (1 - _FRESH_SHARE) * previous + _FRESH_SHARE / len(previous)
        steps = min(max(_STEPS_AT_ONE / mechanism.epsilon**2, _FEWEST_STEPS), _MOST_STEPS)
        for _ in range(int(steps)):
            shares *= (weights / (likelihood @ shares)) @ likelihood
            # Subnormal numbers would slow each product many times over.
            np.maximum(shares, 1e-30, out=shares)
        shares /= shares.sum()
        return shares
