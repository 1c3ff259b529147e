"""The detectors' networks for rows and for event sequences."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharekit.privacy.layers import Dense, Layer, Trace
from sharekit.privacy.lstm import LSTM
from sharekit.privacy.tensors import compiled, tf

# Scoring goes in blocks of about this many input values, which stay in the processor's cache.
_BLOCK_VALUES = 1 << 18
_BLOCK_ROWS = 2_048
PADDING = -1


class Network:
    layers: Sequence[Layer]

    def __call__(self, inputs: tf.Tensor, trace: Trace | None = None) -> tf.Tensor:
        raise NotImplementedError

    @property
    def variables(self) -> list[tf.Variable]:
        return [variable for layer in self.layers for variable in layer.variables]


def in_blocks(
    function: Callable[..., tf.Tensor],
    *arrays: NDArray[Any],
    then: Callable[[NDArray[Any]], NDArray[Any]] = np.array,
) -> NDArray[Any]:
    """Apply a function of tensors, and `then` one of arrays, to the examples a block at a time."""
    graph = compiled(function, *(tf.TensorSpec([None, *a.shape[1:]], a.dtype) for a in arrays))
    size = int(np.clip(_BLOCK_VALUES // np.prod(arrays[0].shape[1:]), 1, _BLOCK_ROWS))
    blocks = ([a[start : start + size] for a in arrays] for start in range(0, len(arrays[0]), size))
    return np.concatenate([then(np.asarray(graph(*block))) for block in blocks])


class Perceptron(Network):
    def __init__(self, widths: Sequence[int], rng: np.random.Generator) -> None:
        self.layers: list[Dense] = [Dense(*pair, rng) for pair in itertools.pairwise(widths)]

    def __call__(self, inputs: tf.Tensor, trace: Trace | None = None) -> tf.Tensor:
        for layer in self.layers[:-1]:
            inputs = tf.nn.relu(layer(inputs, trace))
        return self.layers[-1](inputs, trace)


class NextEvent(Network):
    """DeepLog: two LSTM layers read a window of events, and give logits for the next one."""

    def __init__(self, events: int, units: int, rng: np.random.Generator) -> None:
        self._events = events
        # One input of a one-hot row is active, so the usual fan-in scale would be too small.
        self._first = LSTM(events, units, rng, gain=((events + units) / units) ** 0.5 * 2)
        self._second = LSTM(units, units, rng, gain=2)
        self._head = Dense(units, events, rng)
        self.layers = [self._first, self._second, self._head]

    def __call__(self, inputs: tf.Tensor, trace: Trace | None = None) -> tf.Tensor:
        """A window that starts before its session does is filled with `PADDING`, read as zeros."""
        events = tf.one_hot(tf.cast(inputs, tf.int32), self._events)
        return self._head(self._second(self._first(events, trace), trace)[:, -1], trace)
