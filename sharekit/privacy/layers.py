"""Layers whose per-example gradient norms follow from one backward pass."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from sharekit.privacy.tensors import tf


class Layer(Protocol):
    """A layer that is linear in its variables and never mixes examples."""

    @property
    def variables(self) -> Sequence[tf.Variable]: ...

    def squared_norms(self, inputs: tf.Tensor, output_gradients: tf.Tensor) -> tf.Tensor:
        """Each example's squared gradient norm over this layer's variables."""

    def summed_gradients(self, inputs: tf.Tensor, output_gradients: tf.Tensor) -> list[tf.Tensor]:
        """The batch's gradient for each variable."""


Trace = dict[Layer, tuple[tf.Tensor, tf.Tensor]]
"""Each layer's inputs and outputs in one forward pass."""


class Dense:
    def __init__(
        self, inputs: int, outputs: int, rng: np.random.Generator, *, gain: float = 1.0
    ) -> None:
        weights = rng.normal(0, gain / max(inputs, 1) ** 0.5, (inputs, outputs))
        self.kernel = tf.Variable(weights, dtype=tf.float32)
        self.bias = tf.Variable(tf.zeros(outputs))

    @property
    def variables(self) -> Sequence[tf.Variable]:
        return self.kernel, self.bias

    def __call__(self, inputs: tf.Tensor, trace: Trace | None = None) -> tf.Tensor:
        outputs = tf.nn.bias_add(tf.matmul(inputs, self.kernel), self.bias)
        if trace is not None:
            if self in trace or inputs.shape.rank != 2:
                raise ValueError("per-example norms hold for one use of a layer on a matrix")
            trace[self] = inputs, outputs
        return outputs

    def squared_norms(self, inputs: tf.Tensor, output_gradients: tf.Tensor) -> tf.Tensor:
        # An example's kernel gradient is an outer product, whose norm is the product of the norms.
        input_squares = tf.reduce_sum(tf.square(inputs), axis=1) + 1
        return input_squares * tf.reduce_sum(tf.square(output_gradients), axis=1)

    def summed_gradients(self, inputs: tf.Tensor, output_gradients: tf.Tensor) -> list[tf.Tensor]:
        kernel = tf.matmul(inputs, output_gradients, transpose_a=True)
        return [kernel, tf.reduce_sum(output_gradients, axis=0)]
