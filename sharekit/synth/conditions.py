"""Conditions on sampled rows, such as label=neptune."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sharekit.encoding.cells import read_cells
from sharekit.encoding.domain import NumberField
from sharekit.encoding.kinds import Parsed
from sharekit.errors import UsageError
from sharekit.ingest.columns import Category, Number
from sharekit.ingest.schema import name_key, value_key
from sharekit.privacy.records import MISSING
from sharekit.synth.model import Model


@dataclass(frozen=True)
class Condition:
    text: str
    column: str
    values: list[int]
    """As ticks, or indices into the vocabulary."""
    field: int
    bins: NDArray[np.bool_]
    """The field's bins that can decode to one of the values."""


def condition(model: Model, heading: str, wanted: Sequence[str]) -> Condition:
    """Any of the wanted values will do. A family's name stands for all its members too."""
    decoder, schema = model.decoder, model.decoder.domain.schema
    by_heading = {name_key(text): name for name, text in decoder.headings.items()}
    name = by_heading.get(name_key(heading)) or schema.column_named(heading)
    if name is None:
        raise UsageError(
            f"the model has no column {heading!r}; it has {', '.join(decoder.headings.values())}"
        )
    families = {value_key(family): members for family, members in schema.families.items()}
    members = [m for v in wanted if name == schema.label for m in families.get(value_key(v), ())]
    value = " or ".join(wanted)
    name = decoder.domain.originals.get(name, name)
    if not isinstance(schema.columns[name], Number | Category):
        raise UsageError(f"{heading} is a time or is invented; give --where a number or a category")
    cells = read_cells(schema, name, Parsed(pa.array([*wanted, *members], pa.string())), (), ",")
    values = cells.values[(cells.values != MISSING) & ~cells.clamped].tolist()

    index, field = next((i, f) for i, f in enumerate(decoder.domain.fields) if name in f.names)
    place = model.place_of(index)
    if place is None:
        raise UsageError(f"{heading} changes within a series; give --where a column that does not")
    if isinstance(field, NumberField):
        matching = np.isin(np.arange(field.size), field.cells_of(np.array(values, np.int64)))
    else:
        parts = np.unravel_index(np.arange(field.size), field.shape)
        matching = np.isin(parts[field.names.index(name)], values)
    field_bins = decoder.bins[index]
    bins = np.isin(np.arange(field_bins.size), field_bins.bin_of_cell[matching])
    if not model.mixture.tables[:, model.alphabet.positions(place)][:, bins].any():
        known = (
            f"; its labels are {', '.join(dict.fromkeys(model.labels.values()))}"
            if name == schema.label
            else ""
        )
        raise UsageError(
            f"the model produces no rows with {heading}={value}: that value is not in the schema, "
            f"or was too rare to survive the noise{known}"
        )
    return Condition(f"{heading}={value}", name, values, place, bins)
