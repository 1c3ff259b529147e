"""Adam on plain TensorFlow variables, whichever backend the user's Keras is set to."""

from collections.abc import Sequence

from sharekit.privacy.tensors import tf

_BETA_1, _BETA_2 = 0.5, 0.99


class Adam:
    def __init__(self, variables: Sequence[tf.Variable], rate: float, *, decay: float = 0) -> None:
        """`decay` is the part of each weight that is forgotten at every step."""
        self._rate, self._decay = rate, decay
        self._slots = [
            (variable, tf.Variable(tf.zeros_like(variable)), tf.Variable(tf.zeros_like(variable)))
            for variable in variables
        ]

    def apply(self, gradients: Sequence[tf.Tensor], step: tf.Tensor) -> None:
        """`step` counts from one."""
        for (variable, mean, square), gradient in zip(self._slots, gradients, strict=True):
            if self._decay:
                variable.assign(variable * (1 - self._decay))
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle,
                m=mean.handle,
                v=square.handle,
                beta1_power=_BETA_1**step,
                beta2_power=_BETA_2**step,
                lr=self._rate,
                beta1=_BETA_1,
                beta2=_BETA_2,
                epsilon=1e-8,
                grad=tf.convert_to_tensor(gradient),
            )
