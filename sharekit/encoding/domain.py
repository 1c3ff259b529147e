"""The domain: a closed schema's columns as fields with a fixed, finite set of cells."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sharekit.encoding.cells import FIRST_SENTINEL
from sharekit.encoding.identifiers import FORMS
from sharekit.encoding.times import MICROS, first_tick, tick_micros
from sharekit.ingest.columns import Category, Identifier, Number, Timestamp
from sharekit.ingest.schema import Schema

Ints = NDArray[np.int64]

# A grid is exact up to this many ticks, then keeps half as many cells in every doubling.
_EXACT_TICKS = {"coarse": 16, "fine": 2_048}
# Ranges as short as a rate's hundredths are exact on either grid.
_SHORT_SPAN = 128
_EVEN_CELLS = 128
_MAX_STAND_IN_VALUES = 64
_LONGEST_LAPSE_S = 2**31
WELL_KNOWN_PORTS = (
    20, 21, 22, 23, 25, 53, 67, 68, 69, 80, 88, 110, 111, 119, 123, 135, 137, 138, 139, 143, 161,
    162, 179, 389, 443, 445, 465, 500, 514, 515, 520, 546, 547, 554, 587, 631, 636, 853, 873, 993,
    995, 1080, 1194, 1433, 1521, 1723, 1883, 1900, 2049, 2323, 3128, 3306, 3389, 4500, 5060, 5353,
    5355, 5432, 5900, 6379, 6667, 8000, 8080, 8443,
)  # fmt: skip


@dataclass(frozen=True)
class NumberField:
    """Cells of a grid, then one for each sentinel."""

    name: str
    column: Number
    is_even: bool = False
    """Whether the cells are of one width, as for a time."""

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def grid_size(self) -> int:
        return len(self.edges) - 1

    @property
    def size(self) -> int:
        return self.grid_size + len(self.column.sentinels)

    @property
    def is_universal(self) -> bool:
        """Whether the range says nothing of where the values are."""
        return self.column.grid == "universal"

    @property
    def is_exact_when_coarse(self) -> bool:
        return self.column.span_ticks <= _SHORT_SPAN

    @cached_property
    def edges(self) -> Ints:
        """Each cell's first tick above the column's lowest, then one past the last."""
        return self._edges_of("fine" if self.column.grid == "fine" else "coarse")

    @property
    def origin(self) -> int:
        """The tick nearest to zero, where the grid is finest."""
        return min(max(-self.column.lowest_tick, 0), self.column.span_ticks)

    @cached_property
    def exact_ticks(self) -> Ints:
        """Values that are cells of their own, wherever they lie."""
        column = self.column
        values = [*column.exact, *(WELL_KNOWN_PORTS if column.type == "port" else ())]
        ticks = np.rint(np.array(values) * 10.0**column.decimals).astype(np.int64)
        return np.asarray((ticks - column.lowest_tick).clip(0, column.span_ticks))

    @cached_property
    def coarse_cells(self) -> Ints:
        """The cell of the coarse grid that each cell lies in."""
        coarse = self._edges_of("coarse")
        sentinels = len(coarse) - 1 + np.arange(len(self.column.sentinels))
        return np.append(np.searchsorted(coarse, self.edges[:-1], side="right") - 1, sentinels)

    def cells_of(self, ticks: Ints) -> Ints:
        cells = np.searchsorted(self.edges, ticks, side="right") - 1
        return np.where(ticks <= FIRST_SENTINEL, self.grid_size + FIRST_SENTINEL - ticks, cells)

    def draw_ticks(self, cells: Ints, rng: np.random.Generator) -> Ints:
        sentinels = FIRST_SENTINEL - np.arange(len(self.column.sentinels))
        ticks = np.append(self.edges[:-1], sentinels)[cells]
        widths = np.append(np.diff(self.edges), np.ones_like(sentinels))[cells]
        wide = np.flatnonzero(widths > 1)
        ticks[wide] += rng.integers(widths[wide])
        return ticks

    def _edges_of(self, grid: str) -> Ints:
        span = self.column.span_ticks
        if self.is_even:
            return np.append(np.arange(0, span + 1, span // _EVEN_CELLS + 1), span + 1)
        above = self.origin + _grid(span - self.origin, grid)
        below = self.origin + 1 - _grid(self.origin, grid)
        return np.unique(np.concatenate([below, above, self.exact_ticks, self.exact_ticks + 1]))


@dataclass(frozen=True)
class CategoryField:
    """One category column, several whose values go together, or an identifier's forms."""

    names: tuple[str, ...]
    vocabularies: tuple[tuple[str, ...], ...]
    is_identifier: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.vocabularies))

    @property
    def size(self) -> int:
        return math.prod(self.shape)


Field = NumberField | CategoryField


class Domain:
    """Fields in the order in which they are generated: the label, other attributes, the rest.

    A column that the schema's rules compute from others has no field.
    """

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.originals = {copy: original for original, copy in schema.copies}
        computed = {*self.originals, *(end for *_, end in schema.spans)}
        self.starts: dict[str, str] = {}
        """For each time that is held as the lapse since an earlier one, that one."""
        for start, end in schema.ordered:
            is_free = (
                not {start, end} & {*computed, *self.starts} and end not in self.starts.values()
            )
            if is_free and isinstance(schema.columns[end], Timestamp):
                self.starts[end] = start
        groups = {name: group for group in schema.joint for name in group}

        def in_groups(names: list[str]) -> list[tuple[str, ...]]:
            return list(dict.fromkeys(groups.get(n, (n,)) for n in names if n not in computed))

        self.lead = schema.label or _stand_in_label(schema)
        """The column whose common values never share a traffic class."""
        attributes = [*filter(None, [self.lead]), *schema.attributes]
        self.attribute_count = max(len(in_groups(attributes)), 1)
        self.fields = [self._field(names) for names in in_groups([*attributes, *schema.columns])]

    @cached_property
    def cell_labels(self) -> Ints:
        """For each cell of the first field, the index of its label."""
        first = self.fields[0]
        assert isinstance(first, CategoryField)
        return np.asarray(np.unravel_index(np.arange(first.size), first.shape)[0], np.int64)

    def _field(self, names: tuple[str, ...]) -> Field:
        name, column = names[0], self.schema.columns[names[0]]
        if isinstance(column, Number):
            return NumberField(name, column)
        if isinstance(column, Identifier):
            return CategoryField(names, (FORMS,), is_identifier=True)
        if isinstance(column, Timestamp):
            assert column.high is not None
            span = column.high * MICROS // tick_micros(column) - first_tick(column)
            if name in self.starts:
                span = _LONGEST_LAPSE_S * MICROS // tick_micros(column)
            ticks = Number(type="number", high=span, grid="universal")
            return NumberField(name, ticks, is_even=name not in self.starts)
        return CategoryField(names, tuple(map(self.schema.vocabulary, names)))


def _stand_in_label(schema: Schema) -> str | None:
    """Where a learned table names no label, its last short category probably is one."""
    joined = {name for group in schema.joint for name in group}
    short = [
        name
        for name, column in schema.columns.items()
        if isinstance(column, Category) and 1 < len(column.learned) <= _MAX_STAND_IN_VALUES
    ]
    return short[-1] if short and short[-1] not in joined and not schema.attributes else None


def _grid(span_ticks: int, grid: str) -> Ints:
    exact = span_ticks + 1 if span_ticks <= _SHORT_SPAN else _EXACT_TICKS[grid]
    parts = [np.arange(exact)]
    while (start := exact << (len(parts) - 1)) <= span_ticks:
        parts.append(start + (np.arange(exact // 2) << len(parts)))
    edges = np.concatenate(parts)
    # Counters saturate, so the highest value is a cell of its own.
    return np.append(edges[edges < span_ticks], [span_ticks, span_ticks + 1])
