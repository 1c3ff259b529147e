"""What a series looks like to the model. All of it is public, or follows from noisy counts.

A series is a head and up to `max_length` records. The head is one row: the attributes, the ranges
of numeric fields within the series, and hints for finding classes of series (its length, how it
ends, and how many records of each kind it has). Every record has a state, which is a traffic class
of records. A record's first field, the lead, is an event or flags; each of its common values has
states of its own.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sharekit.encoding.domain import Ints
from sharekit.privacy.counts import Floats
from sharekit.privacy.records import MISSING, Chunk, Codes
from sharekit.synth.alphabet import Alphabet
from sharekit.synth.classes import Mixture

LEVELS = 6
RANGE_ENDS = np.array(np.triu_indices(LEVELS))
"""The lowest and the highest level of each possible range."""
MAX_RANGES = 4
_COUNT_EDGES = (1, 3, 4)

_RANGE_OF_ENDS = np.zeros((LEVELS, LEVELS), np.int64)
_RANGE_OF_ENDS[tuple(RANGE_ENDS)] = np.arange(RANGE_ENDS.shape[1])


def stretch_of(positions: Ints, exact: int) -> Ints:
    """Positions below `exact` stand alone; later ones are grouped, `exact` / 2 to a doubling."""
    doublings = np.log2(np.maximum(positions, exact) / exact)
    stretches: Ints = np.minimum(positions, exact) + (doublings * exact / 2).astype(np.int64)
    return stretches


def likeliest(alphabet: Alphabet, mixture: Mixture, codes: Codes) -> Ints:
    """Each row's class, by that row alone. The first field outweighs all the others."""
    logs = np.log(
        mixture.tables + 0.1 * (mixture.sizes @ mixture.tables / mixture.sizes.sum()) + 1e-3
    )
    logs[:, alphabet.positions(0)] -= 1e3 * (mixture.tables[:, alphabet.positions(0)] == 0)
    scores = alphabet.one_hot(codes) @ logs.T + np.log(mixture.sizes)
    return np.asarray(scores.argmax(axis=1), np.int64)


@dataclass(frozen=True)
class Shape:
    max_length: int
    attribute_sizes: tuple[int, ...]
    field_sizes: tuple[int, ...]
    numeric: tuple[int, ...]
    """The fields whose bins are in order."""
    gap: int | None
    """The field that holds the time since the record before, which a first record lacks."""
    states: Mixture

    @cached_property
    def alphabet(self) -> Alphabet:
        return Alphabet(self.field_sizes)

    @cached_property
    def head_alphabet(self) -> Alphabet:
        ranges = [RANGE_ENDS.shape[1]] * len(self.ranged)
        hints = [self.stretch_count(4), self.kind_count, *[len(_COUNT_EDGES) + 1] * self.kind_count]
        return Alphabet([*self.attribute_sizes, *ranges, *hints])

    @property
    def ranged(self) -> tuple[int, ...]:
        return self.numeric[:MAX_RANGES]

    @property
    def state_count(self) -> int:
        return len(self.states.sizes)

    @cached_property
    def kind_of_state(self) -> Ints:
        """States with the same usual lead are of one kind."""
        return np.unique(self.table(0).argmax(axis=1), return_inverse=True)[1]

    @property
    def kind_count(self) -> int:
        return int(self.kind_of_state.max()) + 1

    def stretch_count(self, exact: int) -> int:
        return int(stretch_of(np.array(self.max_length - 1), exact)) + 1

    def table(self, field: int) -> Floats:
        """States × bins."""
        return self.states.tables[:, self.alphabet.positions(field)]

    @cached_property
    def levels(self) -> list[Ints]:
        """For each field, its bins in a few groups: runs of like mass, or the commonest values."""
        levels = []
        for field in range(len(self.field_sizes)):
            mass = self.states.sizes @ self.table(field) / self.states.sizes.sum()
            if field in self.numeric:
                # The root keeps one very common value from using up most levels.
                roots = np.sqrt(mass) / np.sqrt(mass).sum()
                ranks = (LEVELS * (roots.cumsum() - roots / 2)).astype(np.int64)
            else:
                ranks = np.argsort(np.argsort(-mass, kind="stable"))
            levels.append(np.minimum(ranks, LEVELS - 1))
        return levels

    def with_states(self, bins: Codes, is_first: Ints) -> Codes:
        """Each record's state, then its bins. A missing bin becomes the state's usual one."""
        states = likeliest(self.alphabet, self.states, bins)
        usual = np.column_stack([self.table(f).argmax(axis=1) for f in range(bins.shape[1])])
        filled = np.where(bins == MISSING, usual[states], bins)
        if self.gap is not None:
            filled[is_first, self.gap] = MISSING
        return np.column_stack([states, filled]).astype(np.int16)

    def heads(self, attributes: Codes, records: Chunk) -> Codes:
        """One row for each series, from its own attributes and records alone."""
        bounds = records.unit_bounds()
        firsts, lengths = bounds[:-1], np.diff(bounds)
        ranges = []
        for field in self.ranged:
            bins = records.codes[:, 1 + field]
            low = np.minimum.reduceat(np.append(self.levels[field], LEVELS - 1)[bins], firsts)
            high = np.maximum.reduceat(np.append(self.levels[field], 0)[bins], firsts)
            ranges.append(np.where(low <= high, _RANGE_OF_ENDS[low, high], MISSING))
        kinds = self.kind_of_state[records.codes[:, 0]]
        cells = np.repeat(np.arange(len(lengths)), lengths) * self.kind_count + kinds
        counts = np.bincount(cells, minlength=len(lengths) * self.kind_count)
        amounts = np.searchsorted(_COUNT_EDGES, counts, "right").reshape(-1, self.kind_count)
        parts = [attributes, *ranges, stretch_of(lengths - 1, 4), kinds[bounds[1:] - 1], amounts]
        return np.column_stack(parts).astype(np.int16)
