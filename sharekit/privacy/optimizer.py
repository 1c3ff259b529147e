"""Optimizers on plain TensorFlow variables, whichever backend the user's Keras is set to."""

from collections.abc import Sequence

from sharekit.privacy.tensors import tf


class Adam:
    def __init__(
        self,
        variables: Sequence[tf.Variable],
        rate: float,
        *,
        decay: float = 0,
        betas: tuple[float, float] = (0.5, 0.99),
    ) -> None:
        """`decay` is the part of each weight that is forgotten at every step.

        The default `betas` have the short memory that adversarial training needs.
        """
        self._rate, self._decay, self._betas = rate, decay, betas
        self._slots = [
            (variable, tf.Variable(tf.zeros_like(variable)), tf.Variable(tf.zeros_like(variable)))
            for variable in variables
        ]

    def apply(self, gradients: Sequence[tf.Tensor], step: tf.Tensor) -> None:
        """`step` counts from one."""
        beta_1, beta_2 = self._betas
        for (variable, mean, square), gradient in zip(self._slots, gradients, strict=True):
            if self._decay:
                variable.assign(variable * (1 - self._decay))
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle,
                m=mean.handle,
                v=square.handle,
                beta1_power=beta_1**step,
                beta2_power=beta_2**step,
                lr=self._rate,
                beta1=beta_1,
                beta2=beta_2,
                epsilon=1e-8,
                grad=tf.convert_to_tensor(gradient),
            )


class Descent:
    """Plain gradient descent."""

    def __init__(self, variables: Sequence[tf.Variable], rate: float) -> None:
        self._variables, self._rate = variables, rate

    def apply(self, gradients: Sequence[tf.Tensor], step: tf.Tensor) -> None:
        for variable, gradient in zip(self._variables, gradients, strict=True):
            variable.assign_sub(self._rate * gradient)
