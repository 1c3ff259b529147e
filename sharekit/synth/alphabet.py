"""The one-hot layout of a binned row: each field's bins side by side."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from sharekit.privacy.counts import Floats
from sharekit.privacy.records import MISSING, Codes

# The discriminator holds a weight for every pair of positions.
MAX_WIDTH = 4_096


class Alphabet:
    def __init__(self, sizes: Sequence[int]) -> None:
        self.sizes = list(sizes)
        self.width = sum(sizes)
        self.starts = np.cumsum(sizes) - sizes
        self.field_at = np.repeat(np.arange(len(sizes)), sizes)
        self.size_at = np.repeat(sizes, sizes)
        self.bin_at = np.arange(self.width) - self.starts[self.field_at]

    def positions(self, field: int) -> slice:
        return slice(self.starts[field], self.starts[field] + self.sizes[field])

    def field_totals(self, values: Floats) -> Floats:
        """At each position, the sum over its field."""
        return np.add.reduceat(values, self.starts, axis=-1)[..., self.field_at]

    def normalise(self, values: Floats) -> Floats:
        return values / self.field_totals(values)

    def spread(self, tables: Floats) -> Floats:
        """The expected squared distance between a table and a one-hot row drawn from it."""
        spread: Floats = (tables * (1 - tables)).sum(axis=-1)
        return spread

    def one_hot(self, codes: Codes) -> sparse.csr_array:
        ones = (codes != MISSING).astype(np.float32).ravel()
        positions = (np.maximum(codes, 0) + self.starts).ravel()
        row_starts = np.arange(len(codes) + 1) * len(self.sizes)
        return sparse.csr_array((ones, positions, row_starts), shape=(len(codes), self.width))
