"""The public domain: a schema's columns as fields with a fixed, finite set of cells."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sharekit.ingest.schema import Number, Schema

Ints = NDArray[np.int64]

# A grid is exact up to this many ticks, then keeps half as many cells in every doubling.
_EXACT_TICKS = {"coarse": 16, "fine": 2_048}
# Ranges as short as a rate's hundredths are exact on either grid.
_SHORT_SPAN = 128


@dataclass(frozen=True)
class NumberField:
    name: str
    column: Number

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def size(self) -> int:
        return len(self.edges) - 1

    @property
    def is_exact_when_coarse(self) -> bool:
        return self.column.span_ticks <= _SHORT_SPAN

    @cached_property
    def edges(self) -> Ints:
        """Each cell's first tick above the column's lowest, then one past the last."""
        return self._edges_of(self.column.grid)

    @property
    def origin(self) -> int:
        """The tick nearest to zero, where the grid is finest."""
        return min(max(-self.column.lowest_tick, 0), self.column.span_ticks)

    @cached_property
    def coarse_cells(self) -> Ints:
        """The cell of the coarse grid that each cell lies in."""
        coarse = self._edges_of("coarse")
        return np.searchsorted(coarse, self.edges[:-1], side="right") - 1

    def cells_of(self, ticks: Ints) -> Ints:
        return np.searchsorted(self.edges, ticks, side="right") - 1

    def _edges_of(self, grid: str) -> Ints:
        above = self.origin + _grid(self.column.span_ticks - self.origin, grid)
        below = self.origin + 1 - _grid(self.origin, grid)
        return np.union1d(below, above)


@dataclass(frozen=True)
class CategoryField:
    """One category column, or several whose values are modelled as combinations."""

    names: tuple[str, ...]
    vocabularies: tuple[tuple[str, ...], ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.vocabularies))

    @property
    def size(self) -> int:
        return math.prod(self.shape)


Field = NumberField | CategoryField


class Domain:
    """Fields in the order in which they are generated: the label, other attributes, the rest."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        attributes = [*([schema.label] if schema.label else []), *schema.attributes]
        groups = {name: group for group in schema.joint for name in group}

        def in_groups(names: list[str]) -> list[tuple[str, ...]]:
            return list(dict.fromkeys(groups.get(name, (name,)) for name in names))

        self.attribute_count = max(len(in_groups(attributes)), 1)
        self.fields = [self._field(names) for names in in_groups([*attributes, *schema.columns])]

    def _field(self, names: tuple[str, ...]) -> Field:
        column = self.schema.columns[names[0]]
        if isinstance(column, Number):
            return NumberField(names[0], column)
        return CategoryField(names, tuple(map(self.schema.vocabulary, names)))


def _grid(span_ticks: int, grid: str) -> Ints:
    exact = span_ticks + 1 if span_ticks <= _SHORT_SPAN else _EXACT_TICKS[grid]
    parts = [np.arange(exact)]
    while (start := exact << (len(parts) - 1)) <= span_ticks:
        parts.append(np.arange(start, 2 * start, 1 << len(parts)))
    edges = np.concatenate(parts)
    # Counters saturate, so the highest value is a cell of its own.
    return np.append(edges[edges < span_ticks], [span_ticks, span_ticks + 1])
