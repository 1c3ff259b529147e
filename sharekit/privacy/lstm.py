"""An LSTM layer for the DP-SGD step. An example is a whole sequence."""

import numpy as np

from sharekit.privacy.layers import Layer, Trace, affine
from sharekit.privacy.tensors import tf

# Up to this length a loop is written out in the graph, which runs faster but takes long to trace.
_MAX_UNROLLED_STEPS = 32

_State = tuple[tf.Tensor, tf.Tensor]


class LSTM(Layer):
    """The kernel's rows take the input, then the last output. Gates are in Keras's order."""

    def __init__(self, inputs: int, units: int, rng: np.random.Generator, *, gain: float = 1.0):
        super().__init__((inputs + units, 4 * units), rng, gain)
        self._inputs, self.units = inputs, units
        # An open forget gate lets gradients reach the early steps from the start.
        self.bias.assign(np.repeat(np.array([0, 1, 0, 0], np.float32), units))

    def __call__(
        self, inputs: tf.Tensor, trace: Trace | None = None, *, mask: tf.Tensor | None = None
    ) -> tf.Tensor:
        """From batch × steps × width to batch × steps × units.

        A step where the boolean `mask` (batch × steps) is false is skipped, whatever it holds, and
        repeats the output before it. So `[:, -1]` is every sequence's last output, wherever the
        padding is. The number of steps may be unknown until the graph runs.
        """
        if mask is not None:
            inputs = tf.where(mask[:, :, None], inputs, 0.0)
        forward, recurrent = tf.split(self.kernel, [self._inputs, self.units])
        # Each step's gates are this plus the recurrent part, so both have the same gradient.
        driven = affine(inputs, forward, self.bias)

        def advance(state: _State, given: list[tf.Tensor]) -> _State:
            output, cell = state
            gates = given[0] if output is start else given[0] + output @ recurrent
            enter, keep, candidate, emit = tf.split(gates, 4, axis=1)
            new_cell = tf.sigmoid(keep) * cell + tf.sigmoid(enter) * tf.tanh(candidate)
            new_output = tf.sigmoid(emit) * tf.tanh(new_cell)
            if mask is None:
                return new_output, new_cell
            real, skipped = given[1], 1 - given[1]
            return real * new_output + skipped * output, real * new_cell + skipped * cell

        series = [driven] if mask is None else [driven, tf.cast(mask, tf.float32)[:, :, None]]
        start = tf.zeros([tf.shape(inputs)[0], self.units])
        steps = inputs.shape[1]
        if steps is not None and steps <= _MAX_UNROLLED_STEPS:
            states = [(start, start)]
            for given in zip(*(tf.unstack(part, axis=1) for part in series), strict=True):
                states.append(advance(states[-1], list(given)))
            outputs = tf.stack([output for output, _ in states[1:]], axis=1)
        else:
            by_step = [tf.transpose(part, [1, 0, 2]) for part in series]
            outputs = tf.transpose(tf.scan(advance, by_step, (start, start))[0], [1, 0, 2])
        earlier = tf.concat([start[:, None], outputs[:, :-1]], axis=1)
        self._record(trace, tf.concat([inputs, earlier], axis=2), driven)
        return outputs
