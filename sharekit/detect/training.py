"""Training a detector's network: by the DP-SGD step, or without it for comparison."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from sharekit.errors import UsageError
from sharekit.privacy.dpsgd import noisy_gradients
from sharekit.privacy.layers import Layer, Trace
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.optimizer import Adam, Descent
from sharekit.privacy.plan import Plan, Query, Step, spent_epsilon
from sharekit.privacy.records import Chunk, records_of
from sharekit.privacy.stream import SecureStream
from sharekit.privacy.tensors import compiled, tf
from sharekit.progress import Progress

CLIP_NORM = 1.0
MAX_NOISE, MAX_STEPS = 1_000, 10_000_000
_STEP = "detector"

Noise = float | Literal["auto"] | None
ExampleLosses = Callable[..., tf.Tensor]
"""From a batch of each of the examples' arrays, and `trace`, to one loss per example."""


@dataclass(frozen=True)
class Training:
    noise_multiplier: float | None
    """σ. Zero clips without noise, and None does neither."""
    steps: int
    learning_rate: float
    batch: int = 200
    optimizer: Literal["adam", "sgd"] = "adam"
    averaged: float = 0.0
    """The last part of the steps, over which the final weights are the mean."""

    def __post_init__(self) -> None:
        if self.noise_multiplier is not None and not 0 <= self.noise_multiplier <= MAX_NOISE:
            raise UsageError(
                f"σ must be from 0 to {MAX_NOISE:,}, but is {self.noise_multiplier:g}; "
                "0.5 to 10 is usual"
            )
        if not 1 <= self.steps <= MAX_STEPS:
            raise UsageError(f"steps must be from 1 to {MAX_STEPS:,}, but is {self.steps}")

    def changed(self, noise_multiplier: Noise, steps: int | None) -> "Training":
        """With what the user chose in place of these defaults."""
        return replace(
            self,
            noise_multiplier=self.noise_multiplier
            if noise_multiplier == "auto"
            else noise_multiplier,
            steps=self.steps if steps is None else steps,
        )

    def step(self, examples: int) -> Step:
        query = Query(_STEP, 1, min(self.batch / examples, 1), self.steps)
        return Step(query, self.noise_multiplier or 0.0)

    def epsilon(self, examples: int, delta: float) -> float | None:
        """Of the weights alone, were the number of examples and their encoding public."""
        if not self.noise_multiplier:
            return None
        # Little noise gives a huge ε, which a fine grid would take gigabytes to find.
        resolution = max(1, self.noise_multiplier**-2)
        return spent_epsilon([self.step(examples)], delta, resolution=resolution)


def generator_from(stream: SecureStream) -> np.random.Generator:
    """For first weights and other choices that no privacy rests on."""
    return np.random.default_rng(int(stream.uniform(1)[0] * 2**52))


def at_most(count: int, among: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """The places of a random sample, or of all if they are few."""
    return np.arange(among) if among <= count else np.sort(rng.choice(among, count, replace=False))


def train(
    layers: Sequence[Layer],
    losses: ExampleLosses,
    examples: Sequence[NDArray[Any]],
    training: Training,
    stream: SecureStream,
    progress: Progress,
) -> None:
    """`examples` are arrays of one length, such as inputs and labels."""
    variables = [variable for layer in layers for variable in layer.variables]
    optimizer = (
        Adam(variables, training.learning_rate, betas=(0.9, 0.999))
        if training.optimizer == "adam"
        else Descent(variables, training.learning_rate)
    )
    averages = [tf.Variable(variable) for variable in variables if training.averaged]

    def update(step: tf.Tensor, gradients: list[tf.Tensor]) -> None:
        optimizer.apply(gradients, step)
        weight = 1 / tf.maximum(step - training.steps * (1 - training.averaged), 1)
        for average, variable in zip(averages, variables, strict=False):
            average.assign_add(weight * (variable - average))

    apply = compiled(update, tf.TensorSpec([]), [tf.TensorSpec(v.shape) for v in variables])
    for step, gradients in enumerate(_gradients(layers, losses, examples, training, stream), 1):
        apply(np.float32(step), gradients)
        progress("Training", step, training.steps)
    for average, variable in zip(averages, variables, strict=False):
        variable.assign(average)


def _gradients(
    layers: Sequence[Layer],
    losses: ExampleLosses,
    examples: Sequence[NDArray[Any]],
    training: Training,
    stream: SecureStream,
) -> Iterator[list[tf.Tensor]]:
    count, arrays = len(examples[0]), [tf.constant(array) for array in examples]

    def losses_at(rows: tf.Tensor, trace: Trace | None) -> tf.Tensor:
        return losses(*(tf.gather(array, rows[:, 0]) for array in arrays), trace=trace)

    if training.noise_multiplier is not None:
        step, numbers = training.step(count), np.arange(count)
        return noisy_gradients(
            Ledger(Plan((step,), None), _stream=stream),
            _STEP,
            records_of([Chunk(numbers[:, None], numbers)]),
            losses=losses_at,
            layers=layers,
            clip_norm=CLIP_NORM,
            sampling_rate=step.query.sampling_rate,
            # A detector stays with the owner and claims no ε, so the exact count will do.
            noisy_units=count,
        )

    def mean_gradients(rows: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(losses_at(rows, None))
        return list(tape.gradient(loss, [v for layer in layers for v in layer.variables]))

    rng, shape = generator_from(stream), (min(training.batch, count), 1)
    plain_step = compiled(mean_gradients, tf.TensorSpec(shape, tf.int64))
    return (plain_step(rng.integers(count, size=shape)) for _ in range(training.steps))
