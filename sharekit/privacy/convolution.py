"""A convolution over images for the DP-SGD step."""

import numpy as np

from sharekit.privacy.example_gradients import (
    ExampleGradients,
    Explicit,
    of_linear_map,
    sum_over_positions,
)
from sharekit.privacy.layers import Layer, Trace
from sharekit.privacy.tensors import tf


class Convolution(Layer):
    """On batch × height × width × channels, with the zero padding that TensorFlow calls SAME."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int,
        rng: np.random.Generator,
        *,
        stride: int = 1,
        gain: float = 1.0,
    ) -> None:
        super().__init__((size, size, inputs, outputs), rng, gain)
        self._size, self._stride = size, stride

    def __call__(self, images: tf.Tensor, trace: Trace | None = None) -> tf.Tensor:
        outputs = tf.nn.bias_add(tf.nn.conv2d(images, self.kernel, self._stride, "SAME"), self.bias)
        self._record(trace, images, outputs)
        return outputs

    def example_gradients(self, inputs: tf.Tensor, output_gradients: tf.Tensor) -> ExampleGradients:
        size, _, fan_in, fan_out = self.kernel.shape
        gradients = _by_position(output_gradients)
        if self._stride > 1 or size % 2 == 0 or fan_in <= fan_out:
            return of_linear_map(self._patches(inputs), gradients)
        # Copying patches is the main cost, so take them from the side with fewer channels.
        # That gives each kernel mirrored.
        mirrored = tf.matmul(
            self._patches(output_gradients), _by_position(inputs), transpose_a=True
        )
        kernels = tf.reverse(tf.reshape(mirrored, [-1, size * size, fan_out, fan_in]), [1])
        kernels = tf.reshape(tf.transpose(kernels, [0, 1, 3, 2]), [-1, size**2 * fan_in, fan_out])
        return Explicit(kernels, sum_over_positions(gradients))

    def _patches(self, images: tf.Tensor) -> tf.Tensor:
        """Batch × positions × what the kernel sees there. Both ways beat `extract_patches`."""
        size, stride = self._size, self._stride
        _, height, width, channels = images.shape
        if channels == 1:
            identity = np.eye(size * size, dtype=np.float32).reshape(size, size, 1, -1)
            return _by_position(tf.nn.conv2d(images, identity, stride, "SAME"))

        def seen(length: int) -> np.ndarray:
            starts = np.arange(0, length, stride)
            return starts[:, None] + np.arange(size) - max(starts[-1] + size - length, 0) // 2

        rows, columns = seen(height)[:, None, :, None], seen(width)[None, :, None, :]
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        # One pixel of zeros after the last stands for all the padding.
        pixels = tf.pad(_by_position(images), [[0, 0], [0, 1], [0, 0]])
        index = np.where(inside, rows * width + columns, height * width).astype(np.int32)
        patches = tf.gather(pixels, index.ravel(), axis=1)
        return tf.reshape(patches, [-1, index.size // size**2, size**2 * channels])


def _by_position(images: tf.Tensor) -> tf.Tensor:
    _, height, width, channels = images.shape
    return tf.reshape(images, [-1, height * width, channels])
