"""What the generator starts each row from. None of this touches real data."""

import numpy as np
from numpy.typing import NDArray

from sharekit.encoding.domain import Ints
from sharekit.privacy.counts import Floats
from sharekit.synth.alphabet import Alphabet
from sharekit.synth.classes import Mixture

# Keeps a uniform inside a float32 running sum that should end at one.
_MARGIN = 1e-5


def first_field_weights(alphabet: Alphabet, mixture: Mixture) -> Floats:
    """Classes × bins: the joint weight of a class and the first field, usually the label."""
    return mixture.sizes[:, None] * mixture.tables[:, alphabet.positions(0)]


def draw_classes(weights: Floats, rows: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Ascending classes and their first bins, by systematic sampling: each gets its due ± 1."""
    cumulative = weights.cumsum()
    points = (np.arange(rows) + rng.random()) / rows * cumulative[-1]
    picks = np.minimum(np.searchsorted(cumulative, points, "right"), np.flatnonzero(weights)[-1])
    return np.divmod(picks, weights.shape[1])


def draw_uniforms(classes: Ints, fields: int, rng: np.random.Generator) -> NDArray[np.float32]:
    """A Latin hypercube within each class, which removes most of the sampling error."""
    uniforms = rng.random((len(classes), fields), dtype=np.float32)
    for block in np.split(uniforms, np.flatnonzero(np.diff(classes)) + 1):
        block += rng.permuted(np.broadcast_to(np.arange(len(block))[:, None], block.shape), axis=0)
        block /= len(block)
    return uniforms.clip(_MARGIN, 1 - _MARGIN)
