"""Layers whose per-example gradients follow from one backward pass."""

import math
from collections.abc import Sequence

import numpy as np

from sharekit.privacy.example_gradients import ExampleGradients, of_linear_map
from sharekit.privacy.tensors import tf

Trace = dict["Layer", tuple[tf.Tensor, tf.Tensor]]
"""What each layer's kernel was applied to in one forward pass, and what came of it."""


class Layer:
    """A kernel and a bias, applied linearly and to each example on its own."""

    def __init__(self, shape: Sequence[int], rng: np.random.Generator, gain: float) -> None:
        weights = rng.normal(0, gain / max(math.prod(shape[:-1]), 1) ** 0.5, shape)
        self.kernel = tf.Variable(weights.astype(np.float32))
        self.bias = tf.Variable(tf.zeros(shape[-1]))

    @property
    def variables(self) -> Sequence[tf.Variable]:
        return self.kernel, self.bias

    def example_gradients(self, inputs: tf.Tensor, output_gradients: tf.Tensor) -> ExampleGradients:
        return of_linear_map(inputs, output_gradients)

    def _record(self, trace: Trace | None, inputs: tf.Tensor, outputs: tf.Tensor) -> None:
        if trace is not None:
            if self in trace:
                raise ValueError("per-example norms hold for one use of a layer")
            trace[self] = inputs, outputs


class Dense(Layer):
    def __init__(
        self, inputs: int, outputs: int, rng: np.random.Generator, *, gain: float = 1.0
    ) -> None:
        super().__init__((inputs, outputs), rng, gain)

    def __call__(self, inputs: tf.Tensor, trace: Trace | None = None) -> tf.Tensor:
        """On batch × width, or at every step of batch × steps × width."""
        if inputs.shape.rank not in (2, 3):
            raise ValueError("a dense layer takes rows or sequences of rows")
        outputs = affine(inputs, self.kernel, self.bias)
        self._record(trace, inputs, outputs)
        return outputs


def affine(inputs: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    if inputs.shape.rank == 2:
        return tf.nn.bias_add(tf.matmul(inputs, kernel), bias)
    # One large product is faster than one for each sequence.
    rows = affine(tf.reshape(inputs, [-1, kernel.shape[0]]), kernel, bias)
    outputs = tf.reshape(rows, [tf.shape(inputs)[0], tf.shape(inputs)[1], kernel.shape[1]])
    return tf.ensure_shape(outputs, [*inputs.shape[:2], kernel.shape[1]])
