"""One DP-SGD step beside a plain step and tensorflow-privacy's, in CPU time on one thread.

Exits with 1 if our clipped gradients and tensorflow-privacy's disagree.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1")

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.peers.programs import ask_tensorflow_privacy
from benchmarks.report import number, table
from sharekit.detect.image_networks import ImageAutoencoder, ImageClassifier, PaperAutoencoder
from sharekit.detect.networks import NextEvent, Perceptron
from sharekit.detect.training import Training, train
from sharekit.privacy.dpsgd import clipped_gradient_sum
from sharekit.privacy.stream import SecureStream
from sharekit.privacy.tensors import tf

IMAGE, EVENTS, POPULATION = (28, 28, 1), 29, 10_000


def problems(rng):
    """By name: the peer's name for it, the network, the batch's size, inputs, targets and steps."""
    images = rng.random((POPULATION, *IMAGE), np.float32)
    rows = rng.random((POPULATION, 122), np.float32)
    windows, labels = rng.integers(EVENTS, size=(POPULATION, 10)), rng.integers(10, size=POPULATION)
    codes = (rng.random((POPULATION, 388)) < 0.1).astype(np.float32)
    return {
        "MLP 388-256-256-2": (
            "perceptron",
            Perceptron([388, 256, 256, 2], rng),
            1_024,
            codes,
            labels % 2,
            100,
        ),
        "Dense autoencoder": (None, Perceptron([122, 64, 8, 64, 122], rng), 200, rows, rows, 600),
        "Image classifier": (
            "classifier",
            ImageClassifier(IMAGE, 10, rng),
            200,
            images,
            labels,
            60,
        ),
        "Image autoencoder": ("autoencoder", ImageAutoencoder(IMAGE, rng), 200, images, images, 40),
        "The paper's autoencoder": (
            *("papers_autoencoder", PaperAutoencoder(IMAGE, rng)),
            *(200, images, images, 20),
        ),
        "LSTM 2 × 64": ("lstm", NextEvent(EVENTS, 64, rng), 256, windows, labels, 120),
        "LSTM 2 × 256": ("papers_lstm", NextEvent(EVENTS, 256, rng), 256, windows, labels, 15),
    }


def losses_of(network):
    def losses(inputs, targets, trace):
        outputs = network(inputs, trace)
        if targets.shape.rank == 1:
            return tf.nn.sparse_softmax_cross_entropy_with_logits(targets, outputs)
        return tf.reduce_mean(tf.square(outputs - targets), list(range(1, targets.shape.rank)))

    return losses


def step_seconds(network, batch, inputs, targets, steps, *, noise):
    """A whole step: sampling, gradients, clipping, cryptographic noise and the update."""
    training, times = Training(noise, steps, 1e-3, batch, "sgd"), []

    def note_time(*_):
        times.append(time.process_time())

    train(
        network.layers, losses_of(network), [inputs, targets], training, SecureStream(), note_time
    )
    return float(np.median(np.diff(times)))


def pose(path, network, inputs, targets):
    """Write the peer's problem, and give our mean clipped gradient on it."""
    weights = np.concatenate([np.ravel(variable) for variable in network.variables])
    theirs = np.eye(EVENTS, dtype=np.float32)[inputs] if inputs.dtype.kind == "i" else inputs
    np.savez(path, theirs, targets, weights)
    losses = losses_of(network)
    sums = clipped_gradient_sum(
        lambda batch, trace: losses(batch, tf.constant(targets), trace),
        network.layers,
        tf.constant(inputs),
        1.0,
    )
    return np.concatenate(list(map(np.ravel, sums))) / len(inputs)


def main():
    rows, gradients, worst = [], {}, 0.0
    with tempfile.TemporaryDirectory() as name:
        folder, cases = Path(name), problems(np.random.default_rng(0))
        for peer, network, batch, inputs, targets, _ in cases.values():
            if peer:
                gradients[peer] = pose(folder / peer, network, inputs[:batch], targets[:batch])
        ask_tensorflow_privacy("tensorflow_privacy_networks.py", folder)

        for title, (peer, *case) in cases.items():
            plain, private = (1e3 * step_seconds(*case, noise=noise) for noise in (None, 1.0))
            beside = ""
            if peer:
                best = 1e3 * min(json.loads((folder / f"{peer}.json").read_text()).values())
                beside = f"{number(best)}: **{number(best / private)}×**"
                theirs = np.load(folder / f"{peer}.npy")
                error = np.linalg.norm(gradients[peer] - theirs) / np.linalg.norm(theirs)
                worst = np.maximum(worst, error)
            with_dp = f"{number(private)} (×{private / plain:.1f})"
            rows.append([title, f"{case[1]:,}", number(plain), with_dp, beside])
    print(table(("Network", "Batch", "Without DP, CPU ms", "With DP", "tensorflow-privacy"), rows))
    print(f"\nThe clipped gradients differ from tensorflow-privacy's by {worst:.0e} at most.")
    if not worst < 1e-3:
        sys.exit(f"the clipped gradients differ from tensorflow-privacy's by {worst:.0e}")


if __name__ == "__main__":
    main()
