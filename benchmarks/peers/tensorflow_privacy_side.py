"""tensorflow-privacy's answers to the problem in FOLDER. Runs in its own environment."""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow_privacy import DPKerasSGDOptimizer
from tensorflow_privacy.privacy.analysis import compute_dp_sgd_privacy_lib as analysis


def layers_like(weights):
    kernels = weights[::2]
    return [
        tf.keras.layers.InputLayer((kernels[0].shape[0],)),
        *(tf.keras.layers.Dense(kernel.shape[1], activation="relu") for kernel in kernels[:-1]),
        tf.keras.layers.Dense(1),
    ]


def clipped_sums(weights, rows, targets, clip_norm):
    model = tf.keras.Sequential(layers_like(weights))
    model.set_weights(weights)
    optimizer = DPKerasSGDOptimizer(clip_norm, noise_multiplier=0, num_microbatches=len(rows))
    with tf.GradientTape() as tape:
        losses = tf.nn.sigmoid_cross_entropy_with_logits(targets, model(rows)[:, 0])
    pairs = optimizer._compute_gradients(losses, model.trainable_variables, tape=tape)
    return [gradient.numpy() * len(rows) for gradient, _ in pairs]


def epsilon(case, accountant):
    rate = case["sampling_rate"]
    return analysis._compute_dp_sgd_example_privacy(
        # It rounds epochs / rate up to whole steps.
        num_epochs=(case["steps"] - 0.5) * rate,
        noise_multiplier=case["noise_multiplier"],
        example_delta=case["delta"],
        used_microbatching=False,
        poisson_subsampling_probability=rate,
        accountant_type=accountant,
    )


def main(folder):
    problem = json.loads((folder / "problem.json").read_text())
    rows, targets, *weights = np.load(folder / "problem.npz").values()
    np.savez(folder / "sums.npz", *clipped_sums(weights, rows, targets, problem["clip"]))
    answers = {
        "pld": [epsilon(case, analysis.AccountantType.PLD) for case in problem["cases"]],
        "rdp": [epsilon(case, analysis.AccountantType.RDP) for case in problem["cases"]],
    }
    (folder / "answers.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
