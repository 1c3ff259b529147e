"""Each example's gradient of a kernel and a bias, held in whichever form is cheapest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from sharekit.privacy.tensors import tf

Select = Callable[[tf.Tensor], tf.Tensor]
"""Leaves some examples out of a tensor whose first axis is the batch."""

# Sixteen times the rounding error of one float32 operation.
_ROUNDING = 2.0**-20


class ExampleGradients(Protocol):
    def squared_norms(self) -> tf.Tensor:
        """One for each example, over all the layer's variables."""

    def weighted_sum(self, weights: tf.Tensor, select: Select) -> list[tf.Tensor]:
        """For each variable, over the selected examples. Any shape with the right order will do."""


@dataclass(frozen=True)
class Explicit:
    kernels: tf.Tensor
    """Batch × inputs × outputs."""
    biases: tf.Tensor

    def squared_norms(self) -> tf.Tensor:
        return _squares(self.kernels, [1, 2]) + _squares(self.biases, 1)

    def weighted_sum(self, weights: tf.Tensor, select: Select) -> list[tf.Tensor]:
        parts = self.kernels, self.biases
        return [tf.tensordot(select(weights), select(part), 1) for part in parts]


@dataclass(frozen=True)
class Factored:
    """A kernel's gradient is inputs times output gradients, so it need never be formed.

    Both are batch × width, or batch × positions × width where positions share the kernel.
    """

    inputs: tf.Tensor
    output_gradients: tf.Tensor

    def squared_norms(self) -> tf.Tensor:
        x, g = self.inputs, self.output_gradients
        if x.shape.rank == 2:
            return (_squares(x, 1) + 1) * _squares(g, 1)
        products = (tf.matmul(x, x, transpose_b=True) + 1) * tf.matmul(g, g, transpose_b=True)
        # Where the positions' gradients cancel, rounding could hide a large norm; so round up.
        uncancelled = tf.reduce_sum(tf.sqrt(tf.linalg.diag_part(products)), axis=1)
        return tf.reduce_sum(products, [1, 2]) + _ROUNDING * tf.square(uncancelled)

    def weighted_sum(self, weights: tf.Tensor, select: Select) -> list[tf.Tensor]:
        x, g = select(self.inputs), select(self.output_gradients)
        g *= tf.reshape(select(weights), [-1] + [1] * (g.shape.rank - 1))
        x, g = (tf.reshape(part, [-1, part.shape[-1]]) for part in (x, g))
        return [tf.matmul(x, g, transpose_a=True), tf.reduce_sum(g, axis=0)]


def of_linear_map(inputs: tf.Tensor, output_gradients: tf.Tensor) -> ExampleGradients:
    """For `inputs @ kernel + bias`, on the shapes that `Factored` takes."""
    if inputs.shape.rank == 3:
        positions, fan_in, fan_out = inputs.shape[1], inputs.shape[2], output_gradients.shape[2]
        if positions is None or positions * (fan_in + fan_out) > fan_in * fan_out:
            kernels = tf.matmul(inputs, output_gradients, transpose_a=True)
            return Explicit(kernels, sum_over_positions(output_gradients))
    return Factored(inputs, output_gradients)


def sum_over_positions(values: tf.Tensor) -> tf.Tensor:
    # As a product, since reducing a middle axis is several times slower.
    ones = tf.ones([1, 1, tf.shape(values)[1]])
    return tf.matmul(ones, values)[:, 0]


def _squares(values: tf.Tensor, axis: int | list[int]) -> tf.Tensor:
    return tf.reduce_sum(tf.square(values), axis)
