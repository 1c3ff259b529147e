"""Adversarial training. Real rows reach it only as the discriminators' noisy gradients."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from sharekit.privacy.dpsgd import clipped_gradient_sum, noisy_gradients
from sharekit.privacy.layers import Trace
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.optimizer import Adam
from sharekit.privacy.records import MISSING, Codes, Records
from sharekit.privacy.tensors import compiled, tf
from sharekit.progress import Progress
from sharekit.synth.discriminators import Discriminators
from sharekit.synth.forger import FAKE_ROWS, Forger
from sharekit.synth.recipes import ADVERSARIAL_STEP, Recipe

CLIP_NORM = 1.0
# Larger tables are sampled at a lower rate than is paid for, so training time stays flat.
MAX_EXPECTED_BATCH = 6_000
DISCRIMINATOR_LEARNING_RATE = 8e-3
# The usual 10 would swamp gradients that are clipped to one.
PENALTY_WEIGHT = 1.0
# The expected batch, in units of the noise, from which the generator learns at its full rate.
FULL_PACE_CLARITY = 500


class _Game:
    def __init__(
        self, forger: Forger, recipe: Recipe, pace: float, rng: np.random.Generator
    ) -> None:
        self._forger, self._recipe = forger, recipe
        alphabet, order, mean = forger.alphabet, forger.positions, forger.mean
        self._field_at, self._bin_at = alphabet.field_at[order], alphabet.bin_at[order]
        # Centring spends the clipping norm on what varies, and the scale favours rare values.
        scale = (mean + 0.01) ** -0.25
        variance = mean * (1 - mean) + 1e-9
        scale /= np.sqrt(np.average(scale**2, weights=variance))
        self._mean, self._scale = mean.astype(np.float32), scale.astype(np.float32)
        self.discriminators = Discriminators(alphabet.width, forger.attribute_width, rng)
        self._discriminator_adam = Adam(
            self.discriminators.variables,
            DISCRIMINATOR_LEARNING_RATE,
            decay=recipe.discriminator_decay,
        )
        self._shared_adam = Adam(forger.shared_variables, pace * recipe.generator_learning_rate)
        self._class_adam = Adam(forger.class_variables, pace * recipe.class_learning_rate)
        self.variables = [*forger.shared_variables, *forger.class_variables]
        self.averages = [tf.Variable(variable) for variable in self.variables]

    def real_losses(self, codes: tf.Tensor, trace: Trace) -> tf.Tensor:
        return self._losses(self._one_hot(codes), trace, sign=1)

    def scores(self, codes: Codes) -> NDArray[np.float64]:
        return np.asarray(self.discriminators(self._one_hot(codes))[0], np.float64)

    def _one_hot(self, codes: tf.Tensor) -> tf.Tensor:
        bins = tf.gather(tf.cast(codes, tf.float32), self._field_at, axis=1)
        centred = tf.cast(tf.equal(bins, self._bin_at), tf.float32) - self._mean
        return centred * self._scale * tf.cast(tf.not_equal(bins, MISSING), tf.float32)

    def play(self, step: tf.Tensor, real_gradients: list[tf.Tensor], *seeds: tf.Tensor) -> None:
        """Update both sides from one noisy gradient on real rows and one batch of fakes."""
        variables = self.variables
        with tf.GradientTape() as tape:
            centred, log_chances = self._forger(*seeds)
            fakes = centred * self._scale
            main, auxiliary = self.discriminators(fakes)
            loss = -tf.reduce_mean(main + self._recipe.auxiliary_weight * auxiliary)
            if log_chances is not None:
                # Against the mean of its class, a fake's score has far less variance.
                usual = tf.math.unsorted_segment_mean(main, seeds[0], tf.reduce_max(seeds[0]) + 1)
                advantages = tf.stop_gradient(main - tf.gather(usual, seeds[0]))
                loss -= tf.reduce_mean(advantages * log_chances)
        generator_gradients = tape.gradient(loss, variables, unconnected_gradients="zero")

        # Fakes need no privacy, but are clipped alike, or the game would not balance at the truth.
        fake_sums = clipped_gradient_sum(
            lambda rows, trace: self._losses(rows, trace, sign=-1),
            self.discriminators.layers,
            fakes,
            CLIP_NORM,
        )
        terms = [real_gradients, [total / FAKE_ROWS for total in fake_sums]]
        if self._recipe.loss == "wasserstein":
            terms.append(self._penalty_gradients(fakes))
        self._discriminator_adam.apply(
            [tf.add_n(parts) for parts in zip(*terms, strict=True)], step
        )
        shared = len(self._forger.shared_variables)
        self._shared_adam.apply(generator_gradients[:shared], step)
        self._class_adam.apply(generator_gradients[shared:], step)

        # The released generator is the mean over the second half, which evens out the noise.
        weight = 1 / tf.maximum(step - self._recipe.steps / 2, 1)
        for average, variable in zip(self.averages, variables, strict=True):
            average.assign_add(weight * (variable - average))

    def _losses(self, rows: tf.Tensor, trace: Trace, *, sign: int) -> tf.Tensor:
        main, auxiliary = (-sign * score for score in self.discriminators(rows, trace))
        if self._recipe.loss == "logistic":
            main, auxiliary = tf.nn.softplus(main), tf.nn.softplus(auxiliary)
        return main + self._recipe.auxiliary_weight * auxiliary

    def _penalty_gradients(self, fakes: tf.Tensor) -> list[tf.Tensor]:
        """The one-sided gradient penalty, at generated rows only, so it costs no privacy."""
        with tf.GradientTape() as outer:
            with tf.GradientTape(persistent=True) as inner:
                inner.watch(fakes)
                scores = self.discriminators(fakes)
            slopes = (tf.reduce_sum(inner.gradient(score, fakes) ** 2, 1) for score in scores)
            main, auxiliary = (
                tf.reduce_mean(tf.nn.relu(tf.sqrt(slope + 1e-12) - 1) ** 2) for slope in slopes
            )
            penalty = PENALTY_WEIGHT * (main + self._recipe.auxiliary_weight * auxiliary)
        return list(
            outer.gradient(penalty, self.discriminators.variables, unconnected_gradients="zero")
        )


def train(
    ledger: Ledger,
    records: Records,
    forger: Forger,
    *,
    noisy_units: int,
    recipe: Recipe,
    rng: np.random.Generator,
    progress: Progress,
) -> Callable[[Codes], NDArray[np.float64]]:
    """Trains the forger's generator in place, and returns the trained discriminator."""
    paid_for = ledger.step(ADVERSARIAL_STEP)
    sampling_rate = min(paid_for.query.sampling_rate, MAX_EXPECTED_BATCH / noisy_units)
    # Where a batch barely shows through the noise, the generator would learn mostly noise.
    clarity = sampling_rate * noisy_units / max(paid_for.noise_multiplier, 1e-9)
    pace = min(clarity / FULL_PACE_CLARITY, 1) ** 0.5
    game = _Game(forger, recipe, pace, rng)
    play = compiled(
        game.play,
        tf.TensorSpec([]),
        [tf.TensorSpec(variable.shape) for variable in game.discriminators.variables],
        *(tf.TensorSpec(seed.shape, seed.dtype) for seed in forger.seeds(rng)),
    )
    real_gradients = noisy_gradients(
        ledger,
        ADVERSARIAL_STEP,
        records,
        losses=game.real_losses,
        layers=game.discriminators.layers,
        clip_norm=CLIP_NORM,
        sampling_rate=sampling_rate,
        noisy_units=noisy_units,
    )
    for step, gradients in enumerate(real_gradients, start=1):
        play(float(step), gradients, *forger.seeds(rng))
        progress("Training the GAN", step, paid_for.query.repeats)
    for variable, average in zip(game.variables, game.averages, strict=True):
        variable.assign(average)
    return game.scores
