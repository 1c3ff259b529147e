"""Which way to nudge the halves of a traffic class. This uses released values alone."""

import numpy as np

from sharekit.encoding.domain import Ints
from sharekit.privacy.counts import Floats
from sharekit.synth.alphabet import Alphabet
from sharekit.synth.denoise import neighbour_weights


def split_directions(
    alphabet: Alphabet, all_tables: Floats, sizes: Floats, parents: Ints, rng: np.random.Generator
) -> Floats:
    """Relative changes to each parent's table, along which its rows probably differ most.

    Rows inside a class tend to differ as the classes around it do, so this is a power iteration
    on its neighbours' covariance, started from and mixed with random tilts of each field.
    """
    tables = all_tables[parents]
    ranks: Floats = 2 * (tables.cumsum(axis=1) - alphabet.field_at) - tables - 1

    def tilt() -> Floats:
        slopes = rng.normal(size=(len(parents), len(alphabet.sizes)))
        return ranks * slopes[:, alphabet.field_at]

    def standardise(direction: Floats) -> Floats:
        centred = direction - alphabet.field_totals(direction * tables)
        length: Floats = np.sqrt((centred**2 * tables).sum(axis=1, keepdims=True))
        return centred / (length + 1e-12)

    weights = neighbour_weights(all_tables, np.maximum(sizes, 1), reach=2.0)[parents]
    scale = weights @ all_tables + 0.05
    direction = tilt()
    for _ in range(3):
        scores = (standardise(direction) * tables / scale) @ all_tables.T
        scores -= (scores * weights).sum(axis=1, keepdims=True)
        direction = (scores * weights) @ all_tables / scale
    return standardise(standardise(direction) + 0.2 * tilt())
