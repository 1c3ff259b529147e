"""From bins back to a table of values, spelled as the real file spells them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sharekit.encoding import identifiers
from sharekit.encoding.bins import FieldBins
from sharekit.encoding.cells import FIRST_SENTINEL
from sharekit.encoding.domain import CategoryField, Domain, Ints, NumberField
from sharekit.encoding.numbers import spell_ticks
from sharekit.encoding.rules import Values, apply_rules
from sharekit.encoding.spelling import Spelling
from sharekit.encoding.times import UNITS, spell_times
from sharekit.ingest import patterns
from sharekit.ingest.columns import Identifier, Number, Timestamp
from sharekit.ingest.layout import Layout
from sharekit.ingest.writer import OutputColumn
from sharekit.privacy.records import MISSING

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_NUMBER_OR_NONE = re.compile(
    f"{patterns.NUMBER}|{patterns.HEX}|{patterns.INFINITY}|{patterns.BLANK}"
)
# As which a typed input's times are read.
_TYPED_TIMES = {"%Y-%m-%d %H:%M:%S": None, "%Y-%m-%d %H:%M:%SZ": "UTC"}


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
        values = self.ticks(range(len(self.bins)), binned, rng)
        apply_rules(self.domain, values)
        return values

    def ticks(self, fields: Iterable[int], binned: Ints, rng: np.random.Generator) -> Values:
        """The values of some fields, before any rule is applied."""
        values: Values = {}
        for index, codes in zip(fields, np.ascontiguousarray(binned.T), strict=True):
            field, bins = self.domain.fields[index], self.bins[index]
            cells = bins.draw_cells(codes, rng)
            if isinstance(field, NumberField):
                values[field.name] = field.draw_ticks(cells, rng)
            else:
                values.update(zip(field.names, np.unravel_index(cells, field.shape), strict=True))
        return values

    def texts(
        self, values: Values, layout: Layout | None, *, first_row: int, rng: np.random.Generator
    ) -> list[pa.StringArray]:
        """The cells of each column. Decimal commas are kept in the input's own format only."""
        schema = self.domain.schema
        keeps_commas = layout is not None and (layout.format, layout.delimiter) == (
            self.layout.format,
            self.layout.delimiter,
        )
        texts, place = [], 0
        for name, heading in self.headings.items():
            column, own = schema.columns[self.domain.originals.get(name, name)], values[name]
            if isinstance(column, Number):
                texts.append(self._numbers(own, column, keeps_commas=keeps_commas))
            elif isinstance(column, Timestamp):
                texts.append(spell_times(own, column))
            elif isinstance(column, Identifier):
                # pandas leaves its row numbers unnamed, and starts them at zero.
                numbers = first_row + bool(heading.strip()) + np.arange(len(own))
                texts.append(
                    identifiers.invent(column, own, place=place, row_numbers=numbers, rng=rng)
                )
                place += 1
            else:
                texts.append(pa.array(self.spelling.categories(schema, name)).take(own))
        return texts

    def output_columns(self) -> list[OutputColumn]:
        return [self._output_column(name, heading) for name, heading in self.headings.items()]

    def _numbers(self, ticks: Ints, column: Number, *, keeps_commas: bool) -> pa.StringArray:
        style = self.spelling.style_of(column, keeps_commas=keeps_commas)
        texts = spell_ticks(np.maximum(ticks, 0) + column.lowest_tick, column.decimals, style)
        if not column.sentinels:
            return texts
        sentinels = pa.array(column.sentinels).take(np.maximum(FIRST_SENTINEL - ticks, 0))
        return pc.if_else(ticks < 0, sentinels, texts)

    def _output_column(self, name: str, heading: str) -> OutputColumn:
        schema = self.domain.schema
        column = schema.columns[self.domain.originals.get(name, name)]
        values = None
        if isinstance(column, Number):
            is_whole = not column.decimals and not any(
                re.fullmatch(patterns.INFINITY, text) for text in column.sentinels
            )
            kind = pa.int64() if is_whole else pa.float64()
            is_signed = column.low < 0 or any(re.match(r"-\d", text) for text in column.sentinels)
            zeek_type = "int" if is_signed else "port" if column.type == "port" else "count"
            zeek_type = zeek_type if is_whole else "double"
            if not all(map(_NUMBER_OR_NONE.fullmatch, column.sentinels)):
                # In a column of numbers, a word would turn into a missing value.
                kind, zeek_type = pa.string(), "string"
            if column.nominal:
                ticks = np.arange(column.span_ticks + 1)
                values = self._numbers(ticks, column, keeps_commas=False).to_pylist()
        elif isinstance(column, Timestamp):
            kind, zeek_type = pa.string(), "time" if column.format == "s" else "string"
            if column.format in UNITS:
                kind = pa.float64() if column.decimals else pa.int64()
            elif column.decimals == 6 and column.format in _TYPED_TIMES:
                kind = pa.timestamp("us", _TYPED_TIMES[column.format])
        elif isinstance(column, Identifier):
            forms = {form for form in self._drawn(name) if form < identifiers.BLANK}
            kind = pa.int64() if forms == {identifiers.INTEGER} else pa.string()
            is_address = column.type == "address" and forms <= {identifiers.IPV4, identifiers.IPV6}
            zeek_type = "addr" if is_address else "string"
        else:
            values = self.spelling.categories(schema, name)
            # Only the labels that this table uses; a public vocabulary is listed whole.
            if name == schema.label or getattr(column, "open", False):
                values = [values[index] for index in self._drawn(name)]
            kind = pa.int64() if all(map(_WHOLE_NUMBER.fullmatch, values)) else pa.string()
            kind, zeek_type = pa.bool_() if {*values} <= {"True", "False"} else kind, "string"
        return OutputColumn(
            heading, None, values, kind, schema.columns[name].zeek_type or zeek_type
        )

    def _drawn(self, name: str) -> list[int]:
        """The values of a category, or forms of an identifier, that have a bin."""
        field, bins = next(
            pair
            for pair in zip(self.domain.fields, self.bins, strict=True)
            if name in pair[0].names
        )
        assert isinstance(field, CategoryField)
        parts = np.unravel_index(np.flatnonzero(bins.bin_of_cell != MISSING), field.shape)
        return list(np.unique(parts[field.names.index(name)]).tolist())
