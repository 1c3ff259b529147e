"""Cues: the things about a series' past that bear on its next record.

A record is chosen slot by slot: its state, each field's bin, and the generation flag that ends the
series. A cue is a table of counts, with one cell for each context and choice; the model holds a
weight for each cell.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sharekit.encoding.domain import Ints
from sharekit.privacy.records import MISSING, Codes
from sharekit.synth.series.past import FIT_EDGES, LONGEST_RUN, MOST_SEEN, Past
from sharekit.synth.series.shape import RANGE_ENDS, Shape, stretch_of

# With more fields than this, the budget does not reach to large tables for each.
_FEW_FIELDS = 4
_CUED_ATTRIBUTES = 2
_WIDEST_STEP = 6
_RANGE_PARTS = 5


@dataclass(frozen=True)
class Cue:
    slot: int
    cells: Ints
    """Contexts × choices. Several may share a cell."""
    context: Callable[[Past], Codes]
    """For each series, or for each series and choice. MISSING where the cue does not apply."""
    width: int
    """Each run of this many cells is one distribution."""
    weight: float = 1.0

    @property
    def size(self) -> int:
        return -(-(int(self.cells.max()) + 1) // self.width) * self.width


def cues_for(shape: Shape, class_count: int) -> list[Cue]:
    cues = _state_cues(shape, class_count)
    for field, size in enumerate(shape.field_sizes):
        if field and size > 1:
            cues += _field_cues(shape, field, class_count)
    return cues + _flag_cues(shape, class_count)


def _table(
    slot: int, contexts: int, columns: Ints, context: Callable[[Past], Codes], weight: float = 1.0
) -> Cue:
    width = int(columns.max()) + 1
    return Cue(slot, np.arange(contexts)[:, None] * width + columns, context, width, weight)


def _shared(slot: int, cells: Ints, context: Callable[[Past], Codes], weight: float = 1.0) -> Cue:
    """A few cells that many contexts share, so that they stand out of much more noise."""
    return Cue(slot, cells, context, int(cells.max()) + 1, weight)


def _stretch(past: Past, exact: int) -> Ints:
    return np.full(len(past.series), stretch_of(np.array(past.position), exact))


def _state_cues(shape: Shape, class_count: int) -> list[Cue]:
    states, kinds, span = np.arange(shape.state_count), shape.kind_of_state, shape.kind_count + 1

    def recency(past: Past) -> Ints:
        """Never, last, last but one or earlier, for each of four stages of a series."""
        ago = np.minimum(past.position - past.last_positions, 3) * (past.last_positions != MISSING)
        return np.asarray(
            ago + 4 * min(past.position.bit_length() - 1, 3) if past.position else ago + MISSING
        )

    def by_attribute(index: int) -> Cue:
        return _table(0, shape.attribute_sizes[index], states, lambda p: p.heads[:, index])

    varied = [index for index, size in enumerate(shape.attribute_sizes) if size > 1]
    cues = [
        _table(0, len(states) + 1, states, lambda p: p.state(1), 2),
        _table(0, class_count, states, lambda p: p.classes, 1.5),
        _table(0, span**2, kinds, lambda p: p.kind(2) * span + p.kind(1)),
        _table(0, LONGEST_RUN * span, kinds, lambda p: p.runs * span + p.kind(1)),
        _table(0, class_count * span, kinds, lambda p: p.classes * span + p.kind(1)),
        _table(
            0, shape.stretch_count(8) * span, kinds, lambda p: _stretch(p, 8) * span + p.kind(1)
        ),
        _table(0, shape.stretch_count(32), kinds, lambda p: _stretch(p, 32)),
        _shared(
            0,
            np.arange(MOST_SEEN + 1)[:, None] * span + kinds,
            lambda p: p.kinds_seen[:, kinds],
        ),
        Cue(0, np.arange(16)[:, None] + 0 * states, recency, width=4),
        *map(by_attribute, varied[:_CUED_ATTRIBUTES]),
    ]
    if shape.ranged:
        fits = np.arange(len(FIT_EDGES) + 1)[:, None] + 0 * states
        cues.append(_shared(0, fits, lambda p: p.fits, 0.5))
    return cues


def _field_cues(shape: Shape, field: int, class_count: int) -> list[Cue]:
    slot, size = 1 + field, shape.field_sizes[field]
    bins = np.arange(size)
    steps = (bins != bins[:, None]).astype(np.int64)
    if field in shape.numeric:
        steps = (bins - bins[:, None]).clip(-_WIDEST_STEP, _WIDEST_STEP) + _WIDEST_STEP
    cues = [
        _table(slot, shape.state_count, bins, lambda p: p.state(0)),
        _shared(slot, steps, lambda p: p.bin_in_same_state(field), 0.6),
        _shared(slot, steps, lambda p: p.bin(field, 1), 0.6),
    ]
    if field in shape.ranged:
        cues.append(
            _shared(slot, _within_range(shape.levels[field]), lambda p: p.range_of(field), 0.5)
        )
    if len(shape.field_sizes) <= _FEW_FIELDS:
        cues += [
            _table(slot, size, bins, lambda p: p.bin(field, 1)),
            _table(slot, class_count, bins, lambda p: p.classes),
            _shared(slot, steps, lambda p: p.bin(field, 2), 0.6),
        ]
    return cues


def _within_range(levels: Ints) -> Ints:
    """Ranges × bins: below the range, in which of its equal parts, or above. Auto-normalisation."""
    first = np.searchsorted(levels, RANGE_ENDS[0])[:, None]
    end = np.searchsorted(levels, RANGE_ENDS[1], side="right")[:, None]
    normalised = (np.arange(len(levels)) + 0.5 - first) / np.maximum(end - first, 0.1)
    parts: Ints = np.floor(normalised * _RANGE_PARTS).clip(-1, _RANGE_PARTS).astype(np.int64) + 1
    return parts


def _flag_cues(shape: Shape, class_count: int) -> list[Cue]:
    slot, flags, span = 1 + len(shape.field_sizes), np.arange(2), shape.kind_count + 1
    stretches = shape.stretch_count(4)
    return [
        _table(slot, shape.state_count, flags, lambda p: p.state(0)),
        _table(slot, span**2, flags, lambda p: p.kind(1) * span + p.kind(0)),
        _table(slot, LONGEST_RUN * span, flags, lambda p: p.run() * span + p.kind(0)),
        _table(
            slot, class_count * stretches, flags, lambda p: p.classes * stretches + _stretch(p, 4)
        ),
    ]
