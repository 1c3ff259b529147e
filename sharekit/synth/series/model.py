"""A trained synthesizer of series. Everything in it is public or paid for, so it may be shared."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from sharekit.encoding.decode import Decoder
from sharekit.encoding.domain import Domain, NumberField
from sharekit.encoding.series import GAP, with_gaps
from sharekit.ingest.columns import Timestamp
from sharekit.ingest.schema import Document, Schema
from sharekit.privacy.counts import Floats
from sharekit.synth.alphabet import Alphabet
from sharekit.synth.classes import Mixture
from sharekit.synth.model import Model
from sharekit.synth.series.chain import Chain
from sharekit.synth.series.shape import Shape
from sharekit.synth.unfit import require

MAX_LENGTH = 512
# The generator's MLP draws this many fields of a head, and its LSTM the others.
_FIRST_ATTRIBUTES = 3


class Roles(Document):
    """What each column is to a series."""

    key: str | None
    """The column that names the series. None for a capture."""
    max_length: int = Field(ge=2, le=MAX_LENGTH)
    clock: str | None
    fixed: tuple[str, ...]
    counters: tuple[str, ...]
    rising: tuple[str, ...]
    attributes: tuple[int, ...] = Field(min_length=1)
    fields: tuple[int, ...] = Field(min_length=1)
    """With `attributes`, the domain's fields, as they are ordered in a record and in a head."""

    def domain(self, schema: Schema) -> Domain:
        if self.key is not None:
            require(self.clock is None or isinstance(schema.columns[self.clock], Timestamp))
            return with_gaps(schema, self.clock)
        # Not before it is needed, as it loads the capture reader.
        from sharekit.encoding.packets import CLOCK, is_of_flows, with_packets

        require(is_of_flows(schema) and self.clock == CLOCK)
        return with_packets(schema)

    def shape(self, domain: Domain, sizes: list[int], states: Mixture) -> Shape:
        fields = [domain.fields[index] for index in self.fields]
        return Shape(
            self.max_length,
            attribute_sizes=tuple(sizes[index] for index in self.attributes),
            field_sizes=tuple(sizes[index] for index in self.fields),
            numeric=tuple(i for i, field in enumerate(fields) if isinstance(field, NumberField)),
            gap=next((i for i, field in enumerate(fields) if field.names == (GAP,)), None),
            states=states,
        )


@dataclass(frozen=True, repr=False, eq=False)
class SeriesModel(Model):
    """As a table's model, it draws heads, and `noisy_rows` counts series."""

    roles: Roles
    records: Decoder
    """As `decoder`, with the fields that only series have."""
    chain: Chain
    steering_weights: list[NDArray[np.float32]]
    lengths: Floats
    """The noisy share of the series that have each length, from one."""

    @cached_property
    def alphabet(self) -> Alphabet:
        return self.chain.shape.head_alphabet

    @property
    def attribute_count(self) -> int:
        return attribute_count(self.chain.shape)

    @property
    def labels(self) -> dict[int, str]:
        return super().labels if self.place_of(0) == 0 else {}

    def place_of(self, field: int) -> int | None:
        is_fixed = self.records.domain.fields[field].names[0] in self.roles.fixed
        return (
            self.roles.attributes.index(field)
            if is_fixed and field in self.roles.attributes
            else None
        )


def attribute_count(shape: Shape) -> int:
    return min(len(shape.attribute_sizes), _FIRST_ATTRIBUTES)
