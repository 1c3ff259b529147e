"""One step of tensorflow-privacy on the networks in FOLDER. Runs in its own environment.

Its fast clipping knows dense layers only. The others take its general path, with and without XLA.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.keras import layers as k
from tensorflow_privacy import DPSequential
from tensorflow_privacy.privacy.fast_gradient_clipping import layer_registry

# XLA cannot compile the first, and without XLA the second takes gigabytes.
WAYS = {"papers_autoencoder": ("plain",), "papers_lstm": ("XLA",), "perceptron": ("fast",)}


def convolution(channels, size=3, stride=1, activation="relu"):
    return k.Conv2D(channels, size, stride, "same", activation=activation)


def perceptron():
    return [k.Dense(256, "relu"), k.Dense(256, "relu"), k.Dense(2)]


def classifier():
    return [
        *(convolution(16, 6, 2, None), k.MaxPool2D(padding="same"), k.Activation("tanh")),
        *(convolution(32, 4, 2, "tanh"), k.Flatten(), k.Dense(10)),
    ]


def autoencoder():
    enlarge = lambda: k.Lambda(lambda images: tf.nn.depth_to_space(images, 2))  # noqa: E731
    return [
        *(convolution(8, 4, 2), convolution(8, 4, 2), k.Flatten(), k.Dense(16, "tanh")),
        *(k.Dense(7 * 7 * 8, "relu"), k.Reshape((7, 7, 8))),
        *(convolution(32), enlarge(), convolution(4, activation=None), enlarge()),
    ]


def papers_autoencoder():
    down = [(convolution(c), k.MaxPool2D(padding="same")) for c in (16, 8, 8)]
    up = [(convolution(c), k.UpSampling2D()) for c in (8, 8, 16)]
    head = k.Cropping2D(((0, 4), (0, 4))), convolution(1, activation=None)
    return [layer for part in (*down, *up, head) for layer in part]


def lstm(units=64):
    # Its vectorized map cannot take a loop.
    first = k.LSTM(units, return_sequences=True, unroll=True)
    return [first, k.LSTM(units, unroll=True), k.Dense(29)]


def papers_lstm():
    return lstm(256)


def loss_for(targets):
    if targets.ndim == 1:
        return tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    return tf.keras.losses.MeanSquaredError()


def measure(network, inputs, targets, weights, *, way):
    """CPU seconds of a step, and the first step's mean clipped gradient."""
    layers = [k.InputLayer(inputs.shape[1:]), *globals()[network]()]
    registry = layer_registry.make_default_layer_registry() if way == "fast" else None
    model = DPSequential(1.0, 1e-9, use_xla=way != "plain", layers=layers, layer_registry=registry)
    model.compile(tf.keras.optimizers.SGD(1.0), loss_for(targets))
    ends = np.cumsum([weight.size for weight in model.get_weights()])
    parts = zip(np.split(weights, ends[:-1]), model.get_weights(), strict=True)
    model.set_weights([part.reshape(weight.shape) for part, weight in parts])
    step, batch = tf.function(model.train_step), (tf.constant(inputs), tf.constant(targets))
    step(batch)
    gradient = weights - np.concatenate([weight.ravel() for weight in model.get_weights()])
    times = [time.process_time()]
    for _ in range(100 if way == "fast" else 5):
        step(batch)
        times.append(time.process_time())
    return float(np.median(np.diff(times))), gradient


def main(folder):
    for path in sorted(folder.glob("*.npz")):
        problem, seconds = np.load(path).values(), {}
        for way in WAYS.get(path.stem, ("plain", "XLA")):
            seconds[way], gradient = measure(path.stem, *problem, way=way)
        np.save(path.with_suffix(".npy"), gradient)
        path.with_suffix(".json").write_text(json.dumps(seconds))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
