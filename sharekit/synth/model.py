"""A trained synthesizer. Everything in it is public or paid for, so it may be shared."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sharekit.encoding.decode import Decoder
from sharekit.privacy.statement import Guarantee
from sharekit.synth.alphabet import Alphabet
from sharekit.synth.classes import Mixture


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    decoder: Decoder
    mixture: Mixture
    generator_weights: list[NDArray[np.float32]]
    noisy_rows: int
    recipe: str
    guarantee: Guarantee

    @cached_property
    def alphabet(self) -> Alphabet:
        return Alphabet([bins.size for bins in self.decoder.bins])

    @property
    def attribute_count(self) -> int:
        return self.decoder.domain.attribute_count

    def place_of(self, field: int) -> int | None:
        """Where a field of the domain is in the alphabet, if rows can be chosen by it."""
        return field

    @property
    def labels(self) -> dict[int, str]:
        """The labels that the model produces, by their bin, as the output spells them."""
        schema = self.decoder.domain.schema
        if schema.label is None:
            return {}
        spelled = self.decoder.spelling.categories(schema, schema.label)
        produced = self.mixture.tables[:, self.alphabet.positions(0)].sum(axis=0)
        cells = zip(self.decoder.bins[0].bin_of_cell, self.decoder.domain.cell_labels, strict=True)
        return {int(b): spelled[label] for b, label in cells if b >= 0 and produced[b]}
