"""Empirical Bayes for the classes' noisy histograms. It sees released values only.

Most cells of a class are empty, and noise alone would fill them. A cell is therefore believed
as far as similar classes suggest it; how far that is, is estimated from all the cells together.
"""

import numpy as np
from numpy.typing import NDArray

from sharekit.privacy.counts import Floats
from sharekit.synth.alphabet import Alphabet

# All three are in standard deviations of the noise: what is seen, what may be true, and
# what the neighbours suggest.
_SEEN = np.arange(-4, 12.01, 0.125)
_TRUE = np.arange(0, 14, 0.25)
_SUGGESTED = 2.0 ** np.arange(-10, 5)
_LIKELIHOOD = np.exp(-0.5 * (_SEEN[:, None] - _TRUE) ** 2)
_BEYOND_DOUBT = 9.0
# The weight of the starting prior, counted in cells.
_PRIOR_CELLS = 50
# How much the whole table's histograms suggest, beside the neighbours.
OVERALL_SHARE = 0.02
# The same for an even spread, reached at this squared Hellinger distance from the neighbours.
EVEN_SHARE = 0.3
STRANGE_DISTANCE = 10.0


def neighbour_weights(tables: Floats, sizes: Floats, *, reach: float) -> Floats:
    """For each class, weights over the other classes that fall with Hellinger distance."""
    affinity = np.sqrt(tables) @ np.sqrt(tables).T
    np.fill_diagonal(affinity, -1e3)
    weights = np.exp((affinity - affinity.max(axis=1, keepdims=True)) / reach) * np.sqrt(sizes)
    normalised: Floats = weights / weights.sum(axis=1, keepdims=True)
    return normalised


def denoise(
    alphabet: Alphabet,
    noisy_tables: Floats,
    *,
    noise_std: Floats,
    sizes: Floats,
    possible: NDArray[np.bool_],
    marginals: Floats,
) -> Floats:
    """Proper distributions from noisy frequencies, classes × positions."""
    std = noise_std[:, None]
    seen = noisy_tables / std
    rough = alphabet.normalise((seen * (seen > 2) + marginals) * possible)
    suggested = neighbour_weights(rough, sizes, reach=0.5) @ rough
    # A class unlike its neighbours, as a rare attack is, may hold values that no other does.
    strangeness = ((np.sqrt(rough) - np.sqrt(suggested)) ** 2).sum(axis=1, keepdims=True)
    even = EVEN_SHARE * np.minimum(strangeness / STRANGE_DISTANCE, 1) ** 3 / alphabet.size_at
    suggested = alphabet.normalise((suggested + OVERALL_SHARE * marginals + even) * possible)

    level = _nearest(np.log2(_SUGGESTED), np.log2(suggested / std + 1e-12))
    mark = _nearest(_SEEN, seen)
    tally = np.bincount(
        (level * len(_SEEN) + mark)[possible], minlength=_SUGGESTED.size * _SEEN.size
    )
    means, variances = _posteriors(tally.reshape(len(_SUGGESTED), len(_SEEN)))
    certain = seen > _BEYOND_DOUBT
    tables = np.where(certain, seen, means[level, mark]) * std * possible
    doubt = (np.where(certain, 1, variances[level, mark]) + 1e-6) * possible

    # Each field must add up to one, and the least certain cells give way most.
    tables += doubt * (1 - alphabet.field_totals(tables)) / alphabet.field_totals(doubt)
    return alphabet.normalise(np.maximum(tables, 0))


def _nearest(even_grid: Floats, values: Floats) -> NDArray[np.int64]:
    steps = np.rint((values - even_grid[0]) / (even_grid[1] - even_grid[0]))
    indices: NDArray[np.int64] = steps.clip(0, len(even_grid) - 1).astype(np.int64)
    return indices


def _posteriors(tally: NDArray[np.int64]) -> tuple[Floats, Floats]:
    """Mean and variance of the true value, by suggested level and seen value.

    Each level's prior is fitted by EM, from a spike at zero and a tail of the suggested mean.
    """
    suggested = _SUGGESTED[:, None]
    start = np.exp(-_TRUE / (suggested + 1.5)) / (_TRUE + 0.25) * (_TRUE > 0)
    start *= np.minimum(suggested / (start @ _TRUE)[:, None], 0.9 / start.sum(axis=1)[:, None])
    start[:, 0] = 1 - start.sum(axis=1)
    prior = start
    for _ in range(30):
        prior = prior * ((tally / (prior @ _LIKELIHOOD.T)) @ _LIKELIHOOD) + _PRIOR_CELLS * start
        prior /= prior.sum(axis=1, keepdims=True)
    evidence = prior @ _LIKELIHOOD.T
    means = (prior * _TRUE) @ _LIKELIHOOD.T / evidence
    return means, (prior * _TRUE**2) @ _LIKELIHOOD.T / evidence - means**2
