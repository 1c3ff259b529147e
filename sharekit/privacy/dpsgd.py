"""The one DP-SGD step: Poisson-sample, clip each example's gradient, sum, add noise."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from sharekit.privacy.example_gradients import Select
from sharekit.privacy.layers import Layer, Trace
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.records import Codes, Records
from sharekit.privacy.tensors import compiled, tf

Losses = Callable[[tf.Tensor, Trace], tf.Tensor]
"""From a batch to one loss per example, each depending on its own example alone."""


class UnsupportedLayerError(TypeError):
    """Part of a model has no per-example gradients here, so its clipping would not hold."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} is not one of the layers that DP-SGD clips; "
            "build the model from sharekit.privacy's Dense, Convolution and LSTM, and list them all"
        )


def clipped_gradient_sum(
    losses: Losses, layers: Sequence[Layer], batch: tf.Tensor, clip_norm: float
) -> list[tf.Tensor]:
    """Sum the examples' gradients, each clipped as one vector over all the layers.

    L2 sensitivity: `clip_norm`. An example whose gradient is not finite adds nothing.
    """
    variables = _variables_of(layers)
    trace: Trace = {}
    with tf.GradientTape() as tape:
        total = tf.reduce_sum(losses(batch, trace))
    # A layer from elsewhere, such as batch normalization, might mix the examples.
    for watched in tape.watched_variables():
        if not any(watched is variable for variable in variables):
            raise UnsupportedLayerError(f"the owner of the variable {watched.name}")
    inputs, outputs = zip(*(trace[layer] for layer in layers), strict=True)
    passes = zip(layers, inputs, tape.gradient(total, list(outputs)), strict=True)
    examples = [layer.example_gradients(x, tf.convert_to_tensor(g)) for layer, x, g in passes]
    norms = tf.sqrt(tf.add_n([gradients.squared_norms() for gradients in examples]))
    finite = tf.math.is_finite(norms)
    factors = clip_norm / tf.maximum(norms, clip_norm)

    def total_of(select: Select) -> list[tf.Tensor]:
        sums = (part for gradients in examples for part in gradients.weighted_sum(factors, select))
        return [tf.reshape(part, v.shape) for part, v in zip(sums, variables, strict=True)]

    # Zero times NaN is NaN, so such examples must be taken out, which is too slow to do always.
    gradients: list[tf.Tensor] = tf.cond(
        tf.reduce_all(finite),
        lambda: total_of(lambda tensor: tensor),
        lambda: total_of(lambda tensor: tf.boolean_mask(tensor, finite)),
    )
    return gradients


def noisy_gradients(
    ledger: Ledger,
    step: str,
    records: Records,
    *,
    losses: Losses,
    layers: Sequence[Layer],
    clip_norm: float,
    sampling_rate: float,
    noisy_units: int,
) -> Iterator[list[tf.Tensor]]:
    """The mean gradient at the layers' current weights, once for every paid-for step.

    The divisor is the expected batch size by the noisy count, never the batch's own size.
    """
    shapes = [variable.shape for variable in _variables_of(layers)]
    sizes = [shape.num_elements() for shape in shapes]
    # The CPU kernels cache megabytes for every batch size that they meet, so batches are padded
    # with rows of zero weight to a few sizes, about one standard deviation apart. None is cut.
    multiple = 2 ** math.ceil(math.log2(max(sampling_rate * noisy_units, 64)) / 2)

    def noisy_mean(batch: Codes, noise: NDArray[np.float64]) -> list[tf.Tensor]:
        rows = tf.shape(batch)[0]
        padding = [[0, multiple - rows % multiple]] + [[0, 0]] * (len(batch.shape) - 1)
        padded = tf.pad(batch, padding)
        is_real = tf.sequence_mask(rows, tf.shape(padded)[0], tf.float32)
        sums = clipped_gradient_sum(
            lambda codes, trace: losses(codes, trace) * is_real, layers, padded, clip_norm
        )
        noises = tf.split(clip_norm * tf.cast(noise, tf.float32), sizes)
        return [
            (total + tf.reshape(part, shape)) / (sampling_rate * noisy_units)
            for total, part, shape in zip(sums, noises, shapes, strict=True)
        ]

    one_step = None
    for batch, noise in ledger.noisy_batches(
        step, records, sampling_rate=sampling_rate, noise_size=sum(sizes)
    ):
        one_step = one_step or compiled(
            noisy_mean,
            tf.TensorSpec([None, *batch.shape[1:]], batch.dtype),
            tf.TensorSpec([None], tf.float64),
        )
        yield one_step(batch, noise)


def _variables_of(layers: Sequence[Layer]) -> list[tf.Variable]:
    for layer in layers:
        if not isinstance(layer, Layer):
            raise UnsupportedLayerError(type(layer).__name__)
    return [variable for layer in layers for variable in layer.variables]
