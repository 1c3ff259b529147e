"""A whole table as typed columns, exactly as it is. For the owner: nothing here is private."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sharekit.encoding.cells import read_number
from sharekit.ingest.layout import Layout
from sharekit.ingest.schema import Number, Schema, bare, builtin_schemas, load_schema, value_key
from sharekit.ingest.table import open_table

_HARMLESS_LABELS = {"normal", "benign", "background", "0", "false"}


@dataclass(frozen=True)
class Frame:
    name: str
    values: pd.DataFrame
    """One row per record, in order. Numbers are floats, the rest categoricals; NaN is missing."""
    cells: pd.DataFrame
    """The same rows as categoricals of the file's own text."""
    features: tuple[str, ...]
    """What a model may learn from: no label, no column that gives it away, no identifier."""
    identifiers: tuple[str, ...]
    """Addresses, ids and free text, which a synthetic table invents."""
    label: str | None
    schema: Schema
    layout: Layout
    notes: tuple[str, ...]

    def families(self) -> "pd.Series[Any]":
        """Each row's kind of traffic: its label's family, or else the label itself."""
        assert self.label is not None
        families = self.values[self.label].map(self.schema.family_of, na_action="ignore")
        return families.astype("category")

    @staticmethod
    def is_harmless(family: str) -> bool:
        return value_key(family) in _HARMLESS_LABELS

    def is_attack(self) -> NDArray[np.bool_]:
        """False too where the label is missing."""
        families = self.families()
        attacks = [name for name in families.cat.categories if not self.is_harmless(name)]
        return families.isin(attacks).to_numpy()


def read_frame(
    source: str | Path | pd.DataFrame,
    *,
    schema: str | Path | None = None,
    label: str | None = None,
    like: Frame | None = None,
) -> Frame:
    """`like` gives the columns the names and types that they have in another table."""
    schemas = list(builtin_schemas().values()) if schema is None else [load_schema(schema)]
    source = source if isinstance(source, pd.DataFrame) else Path(source)
    with open_table(source, schemas, label=label) as table:
        chunks = list(table.chunks)
    found = table.schema
    cells = pd.DataFrame(
        {
            name: _joined([chunk.columns[index] for chunk in chunks])
            for index, name in enumerate(found.columns)
        }
    )
    decimal_comma = table.layout.delimiter == ";"
    values = pd.DataFrame({n: _typed(cells[n], found, n, decimal_comma) for n in found.columns})
    broken = sum(chunk.broken_lines for chunk in chunks)
    notes = [f"{broken:,} line(s) of {table.name} could not be read."] if broken else []
    return Frame(
        name=table.name,
        values=values,
        cells=cells,
        features=tuple(
            name
            for name, column in found.columns.items()
            if name != found.label and not column.reveals_label
        ),
        identifiers=(),
        label=found.label,
        schema=found,
        layout=table.layout,
        notes=(*table.notes, *notes),
    )


def _joined(parts: Sequence[pa.DictionaryArray]) -> "pd.Series[Any]":
    whole = pa.chunked_array(parts, pa.dictionary(pa.int32(), pa.string()))
    joined: pd.Series[Any] = whole.to_pandas()
    return joined


def _typed(text: "pd.Series[Any]", schema: Schema, name: str, decimal_comma: bool) -> Any:
    column = schema.columns[name]
    distinct, codes = text.cat.categories.tolist(), text.cat.codes.to_numpy()
    if isinstance(column, Number):
        numbers = [read_number(bare(cell), column, decimal_comma) for cell in distinct]
        return np.array(numbers, np.float64)[codes]
    spelled = {value_key(value): value for value in schema.vocabulary(name)}
    keys = [value_key(cell) for cell in distinct]
    names = pd.Categorical(
        [spelled.get(k, spelled.get(k.removesuffix(".0"), k)) or None for k in keys]
    )
    return names.take(codes)
