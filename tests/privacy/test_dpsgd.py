import numpy as np
import pytest

from sharekit.privacy.dpsgd import clipped_gradient_sum, noisy_gradients
from sharekit.privacy.layers import Dense
from sharekit.privacy.records import Chunk, records_of
from sharekit.privacy.tensors import tf
from sharekit.synth.discriminators import Discriminators

WIDTH = 12


@pytest.fixture
def critics():
    rng = np.random.default_rng(0)
    critics = Discriminators(WIDTH, 4, rng)
    for variable in critics.variables:
        variable.assign_add(rng.normal(0, 0.1, variable.shape).astype(np.float32))
    return critics


def losses_of(critics):
    return lambda rows, trace: sum(map(tf.nn.softplus, critics(tf.cast(rows, tf.float32), trace)))


def flat(tensors):
    return np.concatenate([np.ravel(tensor) for tensor in tensors])


def clipped(critics, rows, clip_norm=1.0):
    rows = tf.constant(rows, tf.float32)
    return flat(clipped_gradient_sum(losses_of(critics), critics.layers, rows, clip_norm))


def gradients(ledger, critics, codes, *, clip_norm=1.0, rate=0.5, noisy_units=10):
    records = records_of([Chunk(codes.astype(np.int16), np.arange(len(codes)))])
    steps = noisy_gradients(
        ledger,
        "q",
        records,
        losses=losses_of(critics),
        layers=critics.layers,
        clip_norm=clip_norm,
        sampling_rate=rate,
        noisy_units=noisy_units,
    )
    return np.array(list(map(flat, steps)))


@pytest.mark.parametrize("clip_norm", [0.1, 3.0, 1e3])
def test_clipped_sum_equals_a_one_at_a_time_loop(critics, clip_norm):
    rows = np.random.default_rng(1).normal(size=(20, WIDTH)).astype(np.float32)
    expected = 0
    for row in rows:
        with tf.GradientTape() as tape:
            loss = losses_of(critics)(row[None], None)
        gradient = flat(tape.gradient(loss, critics.variables))
        expected += gradient * min(1, clip_norm / np.linalg.norm(gradient))
    error = np.linalg.norm(clipped(critics, rows, clip_norm) - expected)
    assert error < 1e-5 * np.linalg.norm(expected)


@pytest.mark.parametrize("value", [0, 1, -1e3, 1e12, 1e30, np.inf, np.nan])
def test_no_row_moves_both_discriminators_by_more_than_the_clip_norm(critics, value):
    rows = np.random.default_rng(2).normal(size=(8, WIDTH))
    gap = clipped(critics, [*rows, np.full(WIDTH, value)]) - clipped(critics, rows)
    assert np.linalg.norm(gap) <= 1 + 1e-5


def test_an_empty_batch_gives_fresh_noise_of_the_planned_scale(critics, make_ledger):
    ledger = make_ledger(noise_multiplier=2, sampling_rate=0.5, repeats=40)
    noise = gradients(ledger, critics, np.zeros((0, WIDTH)), clip_norm=3, noisy_units=10)
    assert noise.std() == pytest.approx(2 * 3 / (0.5 * 10), rel=0.02)
    assert noise.std(axis=0).min() > 0.5 * noise.std()


@pytest.mark.parametrize("count", [1, 128, 1_001])
def test_batches_are_whole_and_divided_by_the_noisy_count(critics, make_ledger, count):
    codes = np.random.default_rng(3).integers(0, 3, (count, WIDTH))
    [mean] = gradients(make_ledger(0), critics, codes, rate=1.0, noisy_units=500)
    assert mean == pytest.approx(clipped(critics, codes) / 500, abs=1e-5)


def test_a_layer_used_twice_is_refused():
    layer = Dense(2, 2, np.random.default_rng(0))
    with pytest.raises(ValueError, match="one use"):
        clipped_gradient_sum(lambda x, t: layer(layer(x, t), t), [layer], tf.ones((1, 2)), 1.0)
