"""The discriminator on whole rows and the auxiliary one on their attributes."""

import numpy as np

from sharekit.privacy.layers import Dense, Trace
from sharekit.privacy.tensors import tf

HIDDEN = 64
AUX_HIDDEN = 16
# Keeps the MLPs to a modest part of each clipped gradient.
MLP_SCALE = 0.3


class _Perceptron:
    def __init__(self, inputs: int, hidden: int, rng: np.random.Generator) -> None:
        # A one-hot row has few active inputs, so the usual fan-in scale would be far too small.
        self.layers = [Dense(inputs, hidden, rng, gain=inputs**0.5 / 3), Dense(hidden, 1, rng)]

    def __call__(self, rows: tf.Tensor, trace: Trace | None) -> tf.Tensor:
        hidden = MLP_SCALE * tf.nn.leaky_relu(self.layers[0](rows, trace))
        return self.layers[1](hidden, trace)[:, 0]


class Discriminators:
    """Both are clipped as one vector, so a row's whole influence is bounded once."""

    def __init__(self, width: int, attribute_width: int, rng: np.random.Generator) -> None:
        self._attribute_width = attribute_width
        self._main = _Perceptron(width, HIDDEN, rng)
        self._auxiliary = _Perceptron(attribute_width, AUX_HIDDEN, rng)
        # Under noise an MLP finds pairs of values slowly; a weight for each pair sees them at once.
        self._singles = Dense(width, 1, rng, gain=0)
        self._pairs = Dense(width, width, rng, gain=0)
        self.layers = [*self._main.layers, *self._auxiliary.layers, self._singles, self._pairs]
        self.variables = [variable for layer in self.layers for variable in layer.variables]

    def __call__(self, rows: tf.Tensor, trace: Trace | None = None) -> tuple[tf.Tensor, tf.Tensor]:
        """The two scores of each row; higher means more likely real."""
        pairs = tf.reduce_sum(self._pairs(rows, trace) * rows, axis=1)
        main = self._main(rows, trace) + self._singles(rows, trace)[:, 0] + pairs
        return main, self._auxiliary(rows[:, : self._attribute_width], trace)
