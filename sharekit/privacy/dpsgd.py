"""The one DP-SGD step: Poisson-sample, clip each example's gradient, sum, add noise."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from sharekit.privacy.layers import Layer, Trace
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.records import Codes, Records
from sharekit.privacy.tensors import compiled, tf

Losses = Callable[[tf.Tensor, Trace], tf.Tensor]
"""From a batch to one loss per example, each depending on its own example alone."""

# The CPU kernels cache megabytes for every batch size that they meet, so batches are padded to
# a few sizes with rows of zero weight. They are never cut.
_BATCH_MULTIPLE = 128


def clipped_gradient_sum(
    losses: Losses, layers: Sequence[Layer], batch: tf.Tensor, clip_norm: float
) -> list[tf.Tensor]:
    """Sum the examples' gradients, each clipped as one vector over all the layers.

    L2 sensitivity: `clip_norm`. An example whose gradient is not finite adds nothing.
    """
    trace: Trace = {}
    with tf.GradientTape() as tape:
        total = tf.reduce_sum(losses(batch, trace))
    inputs, outputs = zip(*(trace[layer] for layer in layers), strict=True)
    passes = list(zip(layers, inputs, tape.gradient(total, list(outputs)), strict=True))
    norms = tf.sqrt(tf.add_n([layer.squared_norms(x, g) for layer, x, g in passes]))
    finite = tf.math.is_finite(norms)
    factors = clip_norm / tf.maximum(norms, clip_norm)

    def total_of(keep: Callable[[tf.Tensor], tf.Tensor]) -> list[tf.Tensor]:
        sums = []
        for layer, x, g in passes:
            factor = tf.reshape(keep(factors), [-1] + [1] * (g.shape.rank - 1))
            sums += layer.summed_gradients(keep(x), keep(g) * factor)
        return sums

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
    shapes = [variable.shape for layer in layers for variable in layer.variables]
    sizes = [shape.num_elements() for shape in shapes]

    def noisy_mean(batch: Codes, noise: NDArray[np.float64]) -> list[tf.Tensor]:
        rows = tf.shape(batch)[0]
        padded = tf.pad(batch, [[0, _BATCH_MULTIPLE - rows % _BATCH_MULTIPLE], [0, 0]])
        is_real = tf.sequence_mask(rows, tf.shape(padded)[0], tf.float32)
        sums = clipped_gradient_sum(
            lambda codes, trace: losses(codes, trace) * is_real, layers, padded, clip_norm
        )
        noises = tf.split(clip_norm * tf.cast(noise, tf.float32), sizes)
        return [
            (total + tf.reshape(part, shape)) / (sampling_rate * noisy_units)
            for total, part, shape in zip(sums, noises, shapes, strict=True)
        ]

    one_step = compiled(
        noisy_mean,
        tf.TensorSpec([None, records.width], tf.int16),
        tf.TensorSpec([None], tf.float64),
    )
    for batch, noise in ledger.noisy_batches(
        step, records, sampling_rate=sampling_rate, noise_size=sum(sizes)
    ):
        yield one_step(batch, noise)
