"""A series as one row of bins, which is what the discriminators see of it."""

import numpy as np

from sharekit.privacy.records import Chunk, Codes
from sharekit.synth.alphabet import Alphabet
from sharekit.synth.series.shape import LEVELS, Shape, stretch_of

# The discriminators hold a weight for every pair of bins.
_MOST_FIELDS = 12
_RECORDS = 5
_REPEAT_EDGES = (0.01, 0.34, 0.67, 0.99)


class Sketcher:
    """Attributes, length, five records from start to end, and how often each field repeats."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._fields = [f for f, size in enumerate(shape.field_sizes) if size > 1][:_MOST_FIELDS]
        record = [shape.kind_count, *[LEVELS] * len([field for field in self._fields if field])]
        repeats = [len(_REPEAT_EDGES) + 1] * len(self._fields)
        self.alphabet = Alphabet(
            [*shape.attribute_sizes, shape.stretch_count(8), *record * _RECORDS, *repeats]
        )

    def rows(self, heads: Codes, records: Chunk) -> Codes:
        """Each from its own series alone, so a series is one example to DP-SGD."""
        shape, bounds, codes = self._shape, records.unit_bounds(), records.codes
        firsts, lengths = bounds[:-1], np.diff(bounds)
        coarse = [shape.kind_of_state[codes[:, 0]]]
        coarse += [np.append(shape.levels[f], 0)[codes[:, 1 + f]] for f in self._fields if f]
        columns = [*heads.T[: len(shape.attribute_sizes)], stretch_of(lengths - 1, 8)]
        for position in (0, 1, lengths // 2, lengths // 2 + 1, lengths):
            columns += [values[firsts + np.minimum(position, lengths - 1)] for values in coarse]
        for field in self._fields:
            is_repeat = np.diff(codes[:, 1 + field], prepend=0) == 0
            is_repeat[firsts] = False
            repeats = np.add.reduceat(is_repeat, firsts, dtype=np.int64)
            columns.append(np.searchsorted(_REPEAT_EDGES, repeats / np.maximum(lengths - 1, 1)))
        return np.column_stack(columns).astype(np.int16)
