"""The generator's side of the game: batches of fakes, as rows that the discriminators take."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sharekit.encoding.domain import Ints
from sharekit.privacy.counts import Floats
from sharekit.privacy.tensors import tf
from sharekit.synth.alphabet import Alphabet
from sharekit.synth.classes import Mixture
from sharekit.synth.generator import Generator
from sharekit.synth.seeds import draw_classes, first_field_weights

FAKE_ROWS = 1_024


class Forger(Protocol):
    alphabet: Alphabet
    positions: Ints
    """The alphabet's position that each column of a fake stands for. Attributes come first."""
    attribute_width: int
    mean: Floats
    shared_variables: list[tf.Variable]
    class_variables: list[tf.Variable]

    def seeds(self, rng: np.random.Generator) -> list[NDArray[Any]]:
        """What one batch is made from, the classes first."""

    def __call__(self, *seeds: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor | None]:
        """One-hot rows less the mean, and the log-chance of what no gradient passes through."""


class RowForger:
    def __init__(
        self, generator: Generator, alphabet: Alphabet, mixture: Mixture, attribute_count: int
    ) -> None:
        self.generator, self.alphabet, self.positions = generator, alphabet, generator.positions
        self.attribute_width = sum(alphabet.sizes[:attribute_count])
        self.shared_variables = generator.shared_variables
        self.class_variables = generator.class_variables
        tables = mixture.tables[:, self.positions]
        self.mean: Floats = np.average(tables, axis=0, weights=mixture.sizes)
        self._class_means = (tables - self.mean).astype(np.float32)
        self._weights = first_field_weights(alphabet, mixture)

    def seeds(self, rng: np.random.Generator) -> list[NDArray[Any]]:
        uniforms = rng.random((FAKE_ROWS, len(self.alphabet.sizes)), dtype=np.float32)
        return [*draw_classes(self._weights, FAKE_ROWS, rng), uniforms]

    def __call__(self, *seeds: tf.Tensor) -> tuple[tf.Tensor, None]:
        return self.generator(*seeds)[1] + tf.gather(self._class_means, seeds[0]), None
