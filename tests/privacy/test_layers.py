"""Every kind of layer against a one-at-a-time loop through TensorFlow's own gradients."""

import numpy as np
import pytest
from scipy.special import expit

from sharekit.privacy.convolution import Convolution
from sharekit.privacy.dpsgd import UnsupportedLayerError, clipped_gradient_sum
from sharekit.privacy.layers import Dense
from sharekit.privacy.lstm import LSTM
from sharekit.privacy.tensors import compiled, tf


def flat(tensors):
    return np.concatenate([np.ravel(tensor) for tensor in tensors])


def loss_of(outputs):
    return tf.reduce_sum(tf.sin(outputs + 1), axis=list(range(1, outputs.shape.rank)))


def assert_matches_a_loop(losses, layers, batch, *, shape=None):
    batch = batch.astype(np.float32)
    variables = [variable for layer in layers for variable in layer.variables]
    singles = []
    for example in batch:
        with tf.GradientTape() as tape:
            loss = losses(tf.constant(example[None]), None)
        singles.append(flat(tape.gradient(loss, variables)))
    norms = np.linalg.norm(singles, axis=1)
    clip_norm = float(np.median(norms))
    expected = (clip_norm / np.maximum(norms, clip_norm)) @ np.array(singles)
    step = compiled(
        lambda examples: clipped_gradient_sum(losses, layers, examples, clip_norm),
        tf.TensorSpec(shape or [None, *batch.shape[1:]]),
    )
    assert np.linalg.norm(flat(step(batch)) - expected) < 2e-5 * np.linalg.norm(expected)
    spoiled = np.concatenate([batch, np.full_like(batch[:1], np.inf)])
    assert flat(step(spoiled)) == pytest.approx(flat(step(batch)), abs=1e-4)


@pytest.mark.parametrize(
    ("height", "width", "inputs", "outputs", "size", "stride"),
    [
        (7, 6, 1, 4, 3, 1),
        (7, 6, 1, 4, 4, 2),
        (6, 7, 3, 5, 5, 2),
        (5, 8, 4, 1, 3, 1),
        (5, 4, 4, 2, 5, 1),
        (5, 4, 4, 2, 2, 1),
        (2, 3, 6, 12, 3, 1),
        (8, 5, 2, 3, 1, 3),
    ],
)
def test_convolution(height, width, inputs, outputs, size, stride):
    rng = np.random.default_rng(0)
    layer = Convolution(inputs, outputs, size, rng, stride=stride)
    images = rng.normal(size=(5, height, width, inputs))
    assert_matches_a_loop(lambda x, trace: loss_of(layer(x, trace)), [layer], images)


@pytest.mark.parametrize(("steps", "is_known"), [(3, True), (9, True), (5, False)])
def test_masked_lstms_with_a_dense_layer_at_every_step(steps, is_known):
    rng = np.random.default_rng(1)
    layers = [LSTM(3, 5, rng), LSTM(5, 4, rng), Dense(4, 2, rng)]

    def losses(sequences, trace):
        mask = sequences[:, :, 0] > -0.5
        hidden = layers[1](layers[0](sequences, trace, mask=mask), trace, mask=mask)
        return loss_of(layers[2](hidden, trace))

    shape = [None, steps if is_known else None, 3]
    assert_matches_a_loop(losses, layers, rng.normal(size=(4, steps, 3)), shape=shape)


@pytest.mark.parametrize("steps", [6, 40])
def test_an_lstm_follows_the_textbook_and_skips_masked_steps(steps):
    rng = np.random.default_rng(2)
    layer = LSTM(3, 4, rng)
    sequences = rng.normal(size=(3, steps, 3)).astype(np.float32)
    mask = rng.random((3, steps)) < [[0], [0.5], [1]]
    sequences[~mask] = np.nan
    last = layer(tf.constant(sequences), mask=tf.constant(mask))[:, -1].numpy()
    for sequence, real, found in zip(sequences, mask, last, strict=True):
        h = c = np.zeros(4)
        for x in sequence[real]:
            i, f, g, o = np.split(np.append(x, h) @ layer.kernel.numpy() + layer.bias.numpy(), 4)
            c = expit(f) * c + expit(i) * np.tanh(g)
            h = expit(o) * np.tanh(c)
        assert found == pytest.approx(h, abs=1e-5)


@pytest.mark.parametrize("scale", [1e2, 1e4, 1e6])
def test_steps_that_nearly_cancel_cannot_hide_a_large_gradient(scale):
    rng = np.random.default_rng(3)
    layer = Dense(16, 16, rng)

    def losses(pairs, trace):
        outputs = layer(pairs, trace)
        return tf.reduce_sum(outputs[:, 0] - outputs[:, 1], axis=1)

    for _ in range(10):
        pair = scale * rng.normal(size=16) + rng.normal(size=(1, 2, 16))
        total = clipped_gradient_sum(losses, [layer], tf.constant(pair, tf.float32), 1.0)
        assert np.linalg.norm(flat(total)) <= 1 + 1e-4


class BatchNormalization:
    def __init__(self):
        self.variables = [tf.Variable(1.0, name="batch_normalization/gamma")]

    def __call__(self, rows):
        return self.variables[0] * (rows - tf.reduce_mean(rows, axis=0))


@pytest.mark.parametrize(
    ("is_listed", "name"), [(True, "BatchNormalization"), (False, "batch_normalization/gamma")]
)
def test_an_unsupported_layer_is_refused_by_name(is_listed, name):
    dense, foreign = Dense(2, 2, np.random.default_rng(4)), BatchNormalization()
    layers = [dense, foreign] if is_listed else [dense]
    with pytest.raises(UnsupportedLayerError, match=name):
        clipped_gradient_sum(lambda x, t: loss_of(foreign(dense(x, t))), layers, tf.ones((3, 2)), 1)
