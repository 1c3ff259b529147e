"""What is known of some series when their next record is chosen, be they real or generated."""

import numpy as np

from sharekit.encoding.domain import Ints
from sharekit.privacy.counts import Floats
from sharekit.privacy.records import MISSING, Codes
from sharekit.synth.series.shape import RANGE_ENDS, Shape

LONGEST_RUN = 4
MOST_SEEN = 4
# The chance that a state's record lies within a series' ranges, in steps.
FIT_EDGES = (0.01, 0.05, 0.2, 0.5, 0.8)


class Past:
    """Arrays have an entry for each series that still goes on. None depends on another."""

    def __init__(self, shape: Shape, classes: Ints, heads: Codes) -> None:
        count, slots = len(classes), 1 + len(shape.field_sizes)
        self._shape = shape
        self.position = 0
        self.series = np.arange(count)
        self.classes, self.heads = classes, heads.astype(np.int64)
        self.records = np.full((3, slots, count), MISSING)
        """The record being chosen and the two before it: a row for the state, then for each bin."""
        self.records[:, 0] = shape.state_count
        self.runs = np.zeros(count, np.int64)
        """How many records in a row, less one, have been of the last one's kind."""
        self.kinds_seen = np.zeros((count, shape.kind_count), np.int8)
        self.fits = np.searchsorted(FIT_EDGES, self._chance_of_fitting()).astype(np.int8)
        self.last_positions = np.full((count, shape.state_count), MISSING, np.int16)
        self._last_in_state = np.full((count * shape.state_count, slots), MISSING, np.int16)
        self._kind_of_state = np.append(shape.kind_of_state, shape.kind_count)

    def put(self, slot: int, chosen: Ints) -> None:
        self.records[0, slot] = chosen
        if slot == 0:
            self._places = self.series * self._shape.state_count + chosen
            self._in_same_state = self._last_in_state.take(self._places, axis=0).T.astype(np.int64)

    def state(self, back: int) -> Ints:
        """Before the first record, one more than any state."""
        return np.asarray(self.records[back, 0])

    def kind(self, back: int) -> Ints:
        return np.asarray(self._kind_of_state.take(self.records[back, 0]))

    def run(self) -> Ints:
        """As `runs`, with the record being chosen."""
        return np.where(self.kind(0) == self.kind(1), np.minimum(self.runs + 1, LONGEST_RUN - 1), 0)

    def bin(self, field: int, back: int) -> Ints:
        return np.asarray(self.records[back, 1 + field])

    def bin_in_same_state(self, field: int) -> Ints:
        """In the last record that had the present state."""
        return np.asarray(self._in_same_state[1 + field])

    def range_of(self, field: int) -> Ints:
        return self.heads[:, len(self._shape.attribute_sizes) + self._shape.ranged.index(field)]

    def advance(self, goes_on: Ints) -> None:
        rows, kinds = np.arange(len(self.series)), self.kind(0)
        self._last_in_state[self._places] = self.records[0].T
        self.last_positions[rows, self.state(0)] = self.position
        self.kinds_seen[rows, kinds] = np.minimum(self.kinds_seen[rows, kinds] + 1, MOST_SEEN)
        self.runs = self.run()[goes_on]
        self.records = self.records[[0, 0, 1]].take(goes_on, axis=2)
        self.series, self.classes = self.series[goes_on], self.classes[goes_on]
        self.heads, self.fits = self.heads.take(goes_on, axis=0), self.fits.take(goes_on, axis=0)
        self.kinds_seen = self.kinds_seen.take(goes_on, axis=0)
        self.last_positions = self.last_positions.take(goes_on, axis=0)
        self.position += 1

    def _chance_of_fitting(self) -> Floats:
        shape = self._shape
        chances = np.ones((len(self.series), shape.state_count))
        for field in shape.ranged:
            levels, (low, high) = shape.levels[field], RANGE_ENDS[:, :, None]
            inside = np.vstack([(low <= levels) & (levels <= high), np.ones(len(levels))])
            chances *= (inside @ shape.table(field).T)[self.range_of(field)]
        return chances
