"""Checks on the parts of a model file, which is untrusted input."""

import numpy as np

from sharekit.synth.alphabet import Alphabet
from sharekit.synth.classes import Mixture


class UnfitError(Exception):
    pass


def require(condition: object, cause: str = "its parts do not fit together") -> None:
    if not condition:
        raise UnfitError(cause)


def require_mixture(mixture: Mixture, alphabet: Alphabet) -> None:
    sizes, tables = mixture.sizes, mixture.tables
    require(sizes.ndim == 1 and tables.shape == (len(sizes), alphabet.width))
    require(sizes.min() > 0 and tables.min() >= 0 and np.allclose(alphabet.field_totals(tables), 1))
