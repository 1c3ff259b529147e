"""The generator: an attribute MLP, then an LSTM that emits the other fields in groups.

Its outputs are added to the log-probabilities of the row's traffic class, from heads that start
at zero, so before any training it draws exactly from the classes.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sharekit.encoding.domain import Ints
from sharekit.privacy.layers import Dense, affine
from sharekit.privacy.tensors import compiled, tf
from sharekit.synth.alphabet import Alphabet
from sharekit.synth.classes import Mixture

HIDDEN = 48
LSTM_STEPS = 6
MAX_OFFSET = 15.0

Weights = list[NDArray[np.float32]]


class _Stage:
    """Draws some fields at once, given the row so far."""

    def __init__(
        self,
        alphabet: Alphabet,
        mixture: Mixture,
        fields: list[int],
        earlier_width: int,
        rng: np.random.Generator,
    ) -> None:
        self.fields = fields
        self.positions = np.flatnonzero(np.isin(alphabet.field_at, fields))
        width = len(self.positions)
        self._tables = tf.constant(mixture.tables[:, self.positions], tf.float32)
        self._bins = alphabet.bin_at[self.positions].astype(np.float32)
        self._membership = (alphabet.field_at[self.positions, None] == fields).astype(np.float32)
        self._same_field = self._membership @ self._membership.T
        self.head = Dense(HIDDEN, width, rng, gain=0)
        self.shortcut = Dense(earlier_width, width, rng, gain=0)
        self.feedback = Dense(width, HIDDEN, rng, gain=3)
        self.class_offsets = tf.Variable(tf.zeros_like(self._tables))

    def deviation(self, classes: tf.Tensor, bins: tf.Tensor) -> tf.Tensor:
        """Rows as one-hot vectors, less their class's table."""
        one_hot = tf.cast(tf.equal(bins @ self._membership.T, self._bins), tf.float32)
        return one_hot - tf.gather(self._tables, classes)

    def odds(self, classes: tf.Tensor, hidden: tf.Tensor, earlier: tf.Tensor) -> tf.Tensor:
        offsets = (
            self.head(hidden) + self.shortcut(earlier) + tf.gather(self.class_offsets, classes)
        )
        return tf.gather(self._tables, classes) * tf.exp(
            tf.clip_by_value(offsets, -MAX_OFFSET, MAX_OFFSET)
        )

    def draw(self, odds: tf.Tensor, uniforms: tf.Tensor) -> tf.Tensor:
        """Bins by inverse transform. Products with 0/1 matrices sum all the fields at once."""
        points = tf.gather(uniforms, self.fields, axis=1) * (odds @ self._membership)
        passed = odds @ np.triu(self._same_field) < points @ self._membership.T
        return tf.cast(passed, tf.float32) @ self._membership

    def slope(self, odds: tf.Tensor) -> tf.Tensor:
        """Zero, with the gradient of the chances, which so passes straight through a draw."""
        chances = odds / (odds @ self._membership @ self._membership.T)
        return chances - tf.stop_gradient(chances)


class Generator:
    def __init__(
        self, alphabet: Alphabet, mixture: Mixture, attribute_count: int, rng: np.random.Generator
    ) -> None:
        # Related columns tend to be neighbours, and must be in different steps to see each other.
        rest = sorted(
            range(attribute_count, len(alphabet.sizes)), key=lambda f: alphabet.sizes[f] <= 3
        )
        groups = [[field] for field in range(attribute_count)]
        groups += [sorted(rest[step::LSTM_STEPS]) for step in range(min(LSTM_STEPS, len(rest)))]
        self._stages: list[_Stage] = []
        for fields in groups:
            earlier_width = sum(len(stage.positions) for stage in self._stages)
            self._stages.append(_Stage(alphabet, mixture, fields, earlier_width, rng))
        self._attribute_count = attribute_count
        self._field_order = np.argsort(np.concatenate(groups))
        self.positions = np.concatenate([stage.positions for stage in self._stages])
        """The alphabet's position that each column of a deviation stands for."""

        roots = np.sqrt(mixture.tables)
        self._profiles = tf.constant(roots - roots.mean(axis=0), tf.float32)
        self._embedding = Dense(alphabet.width, HIDDEN, rng, gain=alphabet.width**0.5 / 6)
        self._attribute_layer = Dense(2 * HIDDEN, HIDDEN, rng)
        self._lstm_gates = Dense(3 * HIDDEN, 4 * HIDDEN, rng)
        layers = [self._embedding, self._attribute_layer, self._lstm_gates]
        layers += [stage.feedback for stage in self._stages[:-1]]
        layers += [layer for stage in self._stages[1:] for layer in (stage.head, stage.shortcut)]
        self.shared_variables = [variable for layer in layers for variable in layer.variables]
        self.class_variables = [stage.class_offsets for stage in self._stages[1:]]
        self.variables = self.shared_variables + self.class_variables

    def __call__(
        self, classes: tf.Tensor, first_bins: tf.Tensor, uniforms: tf.Tensor, *, learns: bool = True
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Complete rows from their class, their first field's bin and a uniform for each field."""
        embedded = tf.gather(self._embedding(self._profiles), classes)
        bins = [tf.cast(first_bins[:, None], tf.float32)]
        deviations = [self._stages[0].deviation(classes, bins[0])]
        attributes = hidden = memory = tf.zeros_like(embedded)
        kernel = self._lstm_gates.kernel
        for index, stage in enumerate(self._stages[1:], start=1):
            previous = self._stages[index - 1].feedback(deviations[-1])
            if index <= self._attribute_count:
                attributes += previous
            if index < self._attribute_count:
                hidden = tf.nn.relu(self._attribute_layer(tf.concat([embedded, attributes], 1)))
            else:
                if index == self._attribute_count:
                    steady = affine(embedded + attributes, kernel[:HIDDEN], self._lstm_gates.bias)
                gates = steady + tf.concat([previous, hidden], 1) @ kernel[HIDDEN:]
                admit, keep, emit, candidate = tf.split(gates, 4, axis=1)
                memory = tf.sigmoid(keep + 1) * memory + tf.sigmoid(admit) * tf.tanh(candidate)
                hidden = tf.sigmoid(emit) * tf.tanh(memory)
            odds = stage.odds(classes, hidden, tf.concat(deviations, 1))
            bins.append(stage.draw(tf.stop_gradient(odds), uniforms))
            deviation = stage.deviation(classes, bins[-1])
            deviations.append(deviation + stage.slope(odds) if learns else deviation)
        return tf.gather(tf.concat(bins, 1), self._field_order, axis=1), tf.concat(deviations, 1)

    def draw_bins(self, classes: Ints, first_bins: Ints, uniforms: NDArray[np.float32]) -> Ints:
        return np.asarray(self._compiled(classes, first_bins, uniforms), np.int64)

    @cached_property
    def _compiled(self) -> Callable[..., tf.Tensor]:
        indices = tf.TensorSpec([None], tf.int64)
        uniforms = tf.TensorSpec([None, len(self._field_order)], tf.float32)
        return compiled(lambda *seeds: self(*seeds, learns=False)[0], indices, indices, uniforms)

    def weights(self) -> Weights:
        return [variable.numpy() for variable in self.variables]

    def set_weights(self, weights: Weights) -> None:
        for variable, value in zip(self.variables, weights, strict=True):
            variable.assign(value)
