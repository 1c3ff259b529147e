"""The detectors' networks for images.

By default they halve an image with strided convolutions and enlarge it by rearranging channels,
which is several times cheaper than the paper's pooling and upsampling at full resolution.
"""

import math
from collections.abc import Callable

import numpy as np

from sharekit.detect.networks import Network
from sharekit.privacy.convolution import Convolution
from sharekit.privacy.layers import Dense, Trace
from sharekit.privacy.tensors import tf

Shape = tuple[int, int, int]
"""Height, width, channels."""

_LARGEST_MAP = 8
_CODE = 16


class _Encoder:
    """Halves an image once for each of `channels`, and gives what is left as a row."""

    def __init__(
        self,
        shape: Shape,
        channels: list[int],
        rng: np.random.Generator,
        *,
        pooled: bool,
        activation: Callable[[tf.Tensor], tf.Tensor] = tf.nn.relu,
    ) -> None:
        self._pooled, self._activation = pooled, activation
        size, stride = (3, 1) if pooled else (4, 2)
        self.layers = [
            Convolution(inputs, outputs, size, rng, stride=stride)
            for inputs, outputs in zip([shape[2], *channels], channels, strict=False)
        ]
        height, width = (-(-side // 2 ** len(channels)) for side in shape[:2])
        self.shape = height, width, channels[-1]
        self.size = math.prod(self.shape)

    def __call__(self, images: tf.Tensor, trace: Trace | None) -> tf.Tensor:
        for layer in self.layers:
            images = layer(images, trace)
            if self._pooled:
                images = tf.nn.max_pool2d(images, 2, 2, "SAME")
            images = self._activation(images)
        return tf.reshape(images, [-1, self.size])


def _halvings(shape: Shape) -> int:
    return max(math.ceil(math.log2(max(shape[:2]) / _LARGEST_MAP)), 1)


class ImageAutoencoder(Network):
    """Gives a logit for every pixel."""

    def __init__(self, shape: Shape, rng: np.random.Generator) -> None:
        channels = [8] * _halvings(shape)
        self._encoder = _Encoder(shape, channels, rng, pooled=False)
        self._squeeze = Dense(self._encoder.size, _CODE, rng)
        self._spread = Dense(_CODE, self._encoder.size, rng)
        self._decoder = [Convolution(8, 4 * c, 3, rng) for c in [*channels[1:], shape[2]]]
        self.layers = [*self._encoder.layers, self._squeeze, self._spread, *self._decoder]

    def __call__(self, inputs: tf.Tensor, trace: Trace | None = None) -> tf.Tensor:
        code = tf.tanh(self._squeeze(self._encoder(inputs, trace), trace))
        images = tf.reshape(self._spread(code, trace), [-1, *self._encoder.shape])
        for layer in self._decoder:
            images = tf.nn.depth_to_space(layer(tf.nn.relu(images), trace), 2)
        return images[:, : inputs.shape[1], : inputs.shape[2]]


class PaperAutoencoder(Network):
    """Three convolutions with max pooling, and three with upsampling. The widths are our guess."""

    def __init__(self, shape: Shape, rng: np.random.Generator) -> None:
        self._encoder = _Encoder(shape, [16, 8, 8], rng, pooled=True)
        self._decoder = [Convolution(8, c, 3, rng, gain=2**0.5) for c in (8, 8, 16)]
        self._head = Convolution(16, shape[2], 3, rng)
        self.layers = [*self._encoder.layers, *self._decoder, self._head]

    def __call__(self, inputs: tf.Tensor, trace: Trace | None = None) -> tf.Tensor:
        images = tf.reshape(self._encoder(inputs, trace), [-1, *self._encoder.shape])
        for layer in self._decoder:
            images = tf.nn.depth_to_space(
                tf.tile(tf.nn.relu(layer(images, trace)), [1, 1, 1, 4]), 2
            )
        return self._head(images[:, : inputs.shape[1], : inputs.shape[2]], trace)


class ImageClassifier(Network):
    """With tanh, which learns faster than ReLU once gradients are clipped."""

    def __init__(self, shape: Shape, classes: int, rng: np.random.Generator) -> None:
        self._first = Convolution(shape[2], 16, 6, rng, stride=2)
        channels = [32] * max(_halvings(shape) - 1, 1)
        quartered = -(-shape[0] // 4), -(-shape[1] // 4), 16
        self._encoder = _Encoder(quartered, channels, rng, pooled=False, activation=tf.tanh)
        self._head = Dense(self._encoder.size, classes, rng)
        self.layers = [self._first, *self._encoder.layers, self._head]

    def __call__(self, inputs: tf.Tensor, trace: Trace | None = None) -> tf.Tensor:
        images = tf.tanh(tf.nn.max_pool2d(self._first(inputs, trace), 2, 2, "SAME"))
        return self._head(self._encoder(images, trace), trace)


class PaperClassifier(Network):
    """Two convolutions with max pooling, then a softmax layer. The widths are our guess."""

    def __init__(self, shape: Shape, classes: int, rng: np.random.Generator) -> None:
        self._encoder = _Encoder(shape, [16, 32], rng, pooled=True)
        self._head = Dense(self._encoder.size, classes, rng)
        self.layers = [*self._encoder.layers, self._head]

    def __call__(self, inputs: tf.Tensor, trace: Trace | None = None) -> tf.Tensor:
        return self._head(self._encoder(inputs, trace), trace)
