"""Hold sharekit's clipped gradients and ε to tensorflow-privacy's.

tensorflow-privacy needs Python 3.11 and TensorFlow 2.15, so it gets its own environment.
Exits with 1 if the two disagree.
"""

import itertools
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.peers.programs import ask_tensorflow_privacy
from sharekit.privacy.dpsgd import clipped_gradient_sum
from sharekit.privacy.layers import Dense
from sharekit.privacy.plan import Budget, Plan, spent_epsilon
from sharekit.privacy.tensors import tf
from sharekit.synth.recipes import RECIPES

WIDTHS = (388, 256, 256, 1)
ROWS, DELTA = 128, 1e-6
# About the median norm, so that some rows are clipped and some are not.
CLIP_NORM = 3.0


def losses_of(layers):
    def losses(codes, trace):
        hidden, targets = tf.cast(codes[:, 1:], tf.float32), tf.cast(codes[:, 0], tf.float32)
        for layer in layers[:-1]:
            hidden = tf.nn.relu(layer(hidden, trace))
        return tf.nn.sigmoid_cross_entropy_with_logits(targets, layers[-1](hidden, trace)[:, 0])

    return losses


def main():
    rng = np.random.default_rng(0)
    layers = [Dense(*shape, rng) for shape in itertools.pairwise(WIDTHS)]
    codes = (rng.random((ROWS, 1 + WIDTHS[0])) < [0.5] + [0.1] * WIDTHS[0]).astype(np.int16)
    steps = [
        Plan.calibrate(Budget(epsilon), RECIPES[recipe].queries()).steps[-1]
        for recipe, epsilon in (("default", 6.7), ("default", 1), ("paper", 6.7))
    ]
    cases = [
        {
            "sampling_rate": step.query.sampling_rate,
            "steps": step.query.repeats,
            "noise_multiplier": step.noise_multiplier,
            "delta": DELTA,
        }
        for step in steps
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        problem = {"cases": cases, "clip": CLIP_NORM}
        (folder / "problem.json").write_text(json.dumps(problem))
        weights = [variable.numpy() for layer in layers for variable in layer.variables]
        rows = codes.astype(np.float32)
        np.savez(folder / "problem.npz", rows[:, 1:], rows[:, 0], *weights)
        ask_tensorflow_privacy("tensorflow_privacy_side.py", folder)
        their_sums = list(np.load(folder / "sums.npz").values())
        answers = json.loads((folder / "answers.json").read_text())

    our_sums = clipped_gradient_sum(losses_of(layers), layers, codes, CLIP_NORM)
    ours, theirs = (np.concatenate(list(map(np.ravel, sums))) for sums in (our_sums, their_sums))
    error = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
    print(f"clipped gradient sum: relative difference {error:.1e}")
    agree = error < 1e-5
    for step, pld, rdp in zip(steps, answers["pld"], answers["rdp"], strict=True):
        epsilon = spent_epsilon([step], DELTA)
        print(f"σ = {step.noise_multiplier:.3f}: ε {epsilon:.4f}; theirs {pld:.4f} (RDP {rdp:.4f})")
        agree &= abs(epsilon / pld - 1) < 1e-3 and epsilon <= rdp
    print("agree" if agree else "DISAGREE")
    sys.exit(0 if agree else 1)


if __name__ == "__main__":
    main()
