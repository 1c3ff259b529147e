"""The generator of series, after DoppelGANger, and its side of the game with the discriminators.

A table's generator draws each head: the attributes and the ranges. From the head and noise, an
LSTM steers several records a step. Its output is added to the chain's log-odds, the generation
flag's included, through weights that start at zero, so at first it draws exactly as the chain does.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sharekit.encoding.domain import Ints
from sharekit.encoding.series import positions_in
from sharekit.privacy.layers import Dense
from sharekit.privacy.lstm import LSTM
from sharekit.privacy.records import Chunk, Codes
from sharekit.privacy.tensors import compiled, tf
from sharekit.synth.classes import Mixture
from sharekit.synth.forger import FAKE_ROWS, RowForger
from sharekit.synth.generator import HIDDEN, Generator, Weights
from sharekit.synth.series.chain import Chain, Singles, Steering
from sharekit.synth.series.learn import draw_heads
from sharekit.synth.series.sketch import Sketcher

RECORDS_PER_STEP = 8
CONTROLS = 4
NOISE = 5
_SAMPLE_FOR_THE_MEAN = 4_000


class Steersman:
    def __init__(self, chain: Chain, classes: Mixture, rng: np.random.Generator) -> None:
        self._chain, self._class_count = chain, len(classes.sizes)
        self._alphabet = chain.shape.head_alphabet
        self._steps = math.ceil(chain.shape.max_length / RECORDS_PER_STEP)
        width = self._class_count + self._alphabet.width
        self._embedding = Dense(width, HIDDEN, rng, gain=width**0.5 / 3)
        self._lstm = LSTM(HIDDEN + NOISE, HIDDEN, rng)
        self._controls = Dense(HIDDEN, RECORDS_PER_STEP * CONTROLS, rng, gain=2)
        self.head = tf.Variable(tf.zeros([CONTROLS, chain.choices.width]))
        layers = (self._embedding, self._lstm, self._controls)
        self.variables = [
            *(variable for layer in layers for variable in layer.variables),
            self.head,
        ]

    def controls(self, classes: tf.Tensor, heads: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """Series × positions × controls."""
        bins = tf.gather(tf.cast(heads, tf.int64), self._alphabet.field_at, axis=1)
        one_hot = tf.cast(tf.equal(bins, self._alphabet.bin_at), tf.float32)
        given = self._embedding(tf.concat([tf.one_hot(classes, self._class_count), one_hot], 1))
        outputs = self._lstm(tf.concat([tf.stack([given] * self._steps, 1), noise], 2))
        return tf.reshape(self._controls(outputs), [-1, self._steps * RECORDS_PER_STEP, CONTROLS])

    def noise(self, count: int, rng: np.random.Generator) -> Singles:
        return rng.standard_normal((count, self._steps, NOISE), np.float32)

    def draw_records(self, classes: Ints, heads: Ints, rng: np.random.Generator) -> Chunk:
        head = self.head.numpy()
        if not head.any():
            return self._chain.draw(classes, heads, rng).records
        controls = self._compiled(classes, heads, self.noise(len(classes), rng)).numpy()
        return self._chain.draw(classes, heads, rng, Steering(controls, head)).records

    @cached_property
    def _compiled(self) -> Callable[..., tf.Tensor]:
        return compiled(
            self.controls,
            tf.TensorSpec([None], tf.int64),
            tf.TensorSpec([None, len(self._alphabet.sizes)], tf.int64),
            tf.TensorSpec([None, self._steps, NOISE]),
        )

    def weights(self) -> Weights:
        return [variable.numpy() for variable in self.variables]

    def set_weights(self, weights: Weights) -> None:
        for variable, value in zip(self.variables, weights, strict=True):
            variable.assign(value)


class SeriesForger:
    """Attributes learn by straight-through gradients, as a table's fields do.

    A record's choice changes all that follow it, so records learn by the score function.
    """

    def __init__(
        self,
        heads: Generator,
        steersman: Steersman,
        chain: Chain,
        classes: Mixture,
        rng: np.random.Generator,
    ) -> None:
        shape = chain.shape
        self._heads = RowForger(heads, shape.head_alphabet, classes, len(shape.attribute_sizes))
        self._steersman, self._chain, self._rng = steersman, chain, rng
        self.sketcher = Sketcher(shape)
        self.alphabet = self.sketcher.alphabet
        self.positions = np.arange(self.alphabet.width)
        self.attribute_width = self._heads.attribute_width
        self.shared_variables = [*heads.shared_variables, *steersman.variables]
        self.class_variables = heads.class_variables
        drawn, bins = draw_heads(shape.head_alphabet, classes, rng, _SAMPLE_FOR_THE_MEAN)
        sketches = self.sketcher.rows(bins, chain.draw(drawn, bins, rng).records)
        self.mean = self.alphabet.one_hot(sketches).mean(axis=0).astype(float)

    def seeds(self, rng: np.random.Generator) -> list[NDArray[np.generic]]:
        return [*self._heads.seeds(rng), self._steersman.noise(FAKE_ROWS, rng)]

    def __call__(self, *seeds: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        classes, head = seeds[0], self._steersman.head
        bins, deviations = self._heads.generator(*seeds[:-1])
        controls = self._steersman.controls(classes, bins, seeds[-1])
        rows, places, surprises = tf.numpy_function(
            self._draw,
            [tf.stop_gradient(tensor) for tensor in (classes, bins, controls, head)],
            [tf.float32, tf.int64, tf.float32],
        )
        places = tf.ensure_shape(places, [None, 2])
        surprises = tf.ensure_shape(surprises, [None, head.shape[1]])
        # Not the log-chances themselves, but with the same gradient.
        chances = tf.gather_nd(controls, places) * tf.matmul(surprises, head, transpose_b=True)
        log_chances = tf.math.unsorted_segment_sum(
            tf.reduce_sum(chances, 1), places[:, 0], FAKE_ROWS
        )

        in_order = np.argsort(self._heads.positions)[: self.attribute_width]
        attributes = tf.gather(deviations - tf.stop_gradient(deviations), in_order, axis=1)
        slopes = tf.pad(attributes, [[0, 0], [0, self.alphabet.width - self.attribute_width]])
        return tf.ensure_shape(rows, [FAKE_ROWS, self.alphabet.width]) + slopes, log_chances

    def _draw(
        self, classes: Ints, bins: Singles, controls: Singles, head: Singles
    ) -> tuple[Singles, Ints, Singles]:
        heads: Codes = np.minimum(bins, np.array(self._heads.alphabet.sizes) - 1).astype(np.int64)
        drawn = self._chain.draw(
            classes, heads, self._rng, Steering(controls, head), with_surprises=True
        )
        records = drawn.records
        rows = self.alphabet.one_hot(self.sketcher.rows(heads, records)).toarray() - self.mean
        places = np.column_stack([records.units, positions_in(np.diff(records.unit_bounds()))])
        return rows.astype(np.float32), places, drawn.surprises
