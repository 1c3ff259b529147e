"""From bins back to a table of values, spelled as the real file spells them."""

import re
from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np
import pandas as pd

from sharekit.encoding.bins import FieldBins
from sharekit.encoding.domain import Domain, Ints, NumberField
from sharekit.encoding.spelling import Spelling
from sharekit.ingest.layout import Layout
from sharekit.ingest.schema import Number
from sharekit.ingest.writer import OutputColumn
from sharekit.privacy.records import MISSING

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")

Values = dict[str, Ints]
"""By column: ticks above the lowest value, or indices into the vocabulary."""


@dataclass(frozen=True)
class Decoder:
    domain: Domain
    bins: list[FieldBins]
    spelling: Spelling
    layout: Layout

    @property
    def headings(self) -> dict[str, str]:
        names = list(self.domain.schema.columns)
        return dict(zip(names, self.layout.headings or names, strict=True))

    def values(self, binned: Ints, rng: np.random.Generator) -> Values:
        values: Values = {}
        for field, bins, codes in zip(self.domain.fields, self.bins, binned.T, strict=True):
            cells = bins.draw_cells(codes, rng)
            if isinstance(field, NumberField):
                values[field.name] = rng.integers(field.edges[cells], field.edges[cells + 1])
            else:
                values.update(zip(field.names, np.unravel_index(cells, field.shape), strict=True))
        return values

    def frame(self, values: Values, *, first_row: int = 0) -> pd.DataFrame:
        schema = self.domain.schema
        columns = {}
        for name, heading in self.headings.items():
            column = schema.columns[name]
            if isinstance(column, Number):
                ticks = values[name] + column.lowest_tick
                columns[heading] = ticks / 10**column.decimals if column.decimals else ticks
            else:
                spelled = pd.array(self.spelling.categories(schema, name), dtype="str")
                columns[heading] = spelled.take(values[name])
                if all(map(_WHOLE_NUMBER.fullmatch, self._possible_values(name))):
                    columns[heading] = columns[heading].astype(np.int64)
        return pd.DataFrame(columns)

    def output_columns(self, layout: Layout) -> list[OutputColumn]:
        """How the columns of a frame are written in the given layout."""
        schema = self.domain.schema
        same_format = (layout.format, layout.delimiter) == (
            self.layout.format,
            self.layout.delimiter,
        )
        spelling = self.spelling if same_format else self.spelling.with_decimal_points()
        columns = []
        for name, heading in self.headings.items():
            column = schema.columns[name]
            if isinstance(column, Number):
                spell = partial(spelling.number, column=column)
                whole = range(int(column.low), int(column.high) + 1)
                nominal = list(map(spell, whole)) if column.nominal else None
                columns.append(OutputColumn(heading, spell, nominal))
            else:
                columns.append(OutputColumn(heading, None, self._possible_values(name)))
        return columns

    def _possible_values(self, name: str) -> list[str]:
        """A category's vocabulary; for the label, only the form that this table uses."""
        schema = self.domain.schema
        values = self.spelling.categories(schema, name)
        if name != schema.label:
            return values
        return list(compress(values, self.bins[0].bin_of_cell != MISSING))
