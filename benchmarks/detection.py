"""One DP-SGD step beside a plain step and tensorflow-privacy's, in CPU time on one thread.

With --data, also the time of `detect outliers` beside `synth` on KDDTrain+. Exits with 1 if our
clipped gradients and tensorflow-privacy's disagree.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1")

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from reference import REQUIREMENTS
from side_environment import ROOT, side_python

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
    return {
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


def command_seconds(folder, *arguments):
    before = sum(os.times()[2:4])
    command = [sys.executable, "-m", "sharekit", *arguments]
    environment = os.environ | {"SHAREKIT_HOME": str(folder)}
    subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    return sum(os.times()[2:4]) - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default="python3.11", help="a Python 3.11 interpreter")
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    options = parser.parse_args()
    python = side_python("tensorflow-privacy", options.python, REQUIREMENTS)
    agree, gradients = True, {}
    with tempfile.TemporaryDirectory() as name:
        folder, cases = Path(name), problems(np.random.default_rng(0))
        for peer, network, batch, inputs, targets, _ in cases.values():
            if peer:
                gradients[peer] = pose(folder / peer, network, inputs[:batch], targets[:batch])
        script = ROOT / "benchmarks" / "peers" / "tensorflow_privacy_networks.py"
        run = subprocess.run([python, script, folder], capture_output=True, text=True, check=False)
        if run.returncode:
            sys.exit(run.stderr)

        for title, (peer, *case) in cases.items():
            plain, private = (1e3 * step_seconds(*case, noise=noise) for noise in (None, 1.0))
            print(f"{title}: plain {plain:.2f} ms, DP {private:.2f} ms ({private / plain:.2f}×)")
            if peer:
                found = json.loads((folder / f"{peer}.json").read_text())
                ways = {way: 1e3 * seconds for way, seconds in found.items()}
                theirs = np.load(folder / f"{peer}.npy")
                error = np.linalg.norm(gradients[peer] - theirs) / np.linalg.norm(theirs)
                agree &= error < 1e-3
                listed = ", ".join(f"{ms:.0f} ms {way}" for way, ms in ways.items())
                ratio = min(ways.values()) / private
                print(
                    f"  tensorflow-privacy {listed} ({ratio:.1f}×); gradients differ by {error:.0e}"
                )
        if options.data:
            [table, *_] = options.data.resolve().glob("nsl-kdd/KDDTrain+.txt*")
            detect = command_seconds(folder, "detect", "outliers", table)
            synth = command_seconds(folder, "synth", table, "--epsilon", "6.7")
            print(f"KDDTrain+: detect outliers {detect:.1f} s, synth {synth:.1f} s")
    print("agree" if agree else "DISAGREE")
    sys.exit(0 if agree else 1)


if __name__ == "__main__":
    main()
