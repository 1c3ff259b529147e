"""What a guarantee allows an attacker, and what an attacker's success says about a guarantee."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom


@dataclass(frozen=True)
class AttackLimits:
    """The best that any test of one row's membership can do (Kairouz, Oh and Viswanath, 2015)."""

    epsilon: float
    delta: float

    @classmethod
    def for_a_row_of_a_unit(cls, epsilon: float, delta: float) -> "AttackLimits":
        """Adding a row to a unit is removing that unit and adding another."""
        return cls(2 * epsilon, min((1 + math.exp(min(epsilon, 700))) * delta, 1))

    def true_positive_rate(self, false_positive_rate: float) -> float:
        shrink = math.exp(-min(self.epsilon, 700))
        return min(
            false_positive_rate / shrink + self.delta,
            1 - shrink * max(1 - self.delta - false_positive_rate, 0),
        )

    @property
    def success_rate(self) -> float:
        """When members and others are equally many."""
        return 1 - (1 - self.delta) / (1 + math.exp(min(self.epsilon, 700)))

    @property
    def auc(self) -> float:
        return 1 - (1 - self.delta) * (1 - self.success_rate)


def epsilon_at_least(
    *, canaries: int, guesses: int, correct: int, delta: float, error_rate: float
) -> float:
    """The largest ε that these guesses about independent, fair coin flips rule out.

    This is the one-run audit of Steinke, Nasr and Jagielski (2023).
    """

    def chance_of_doing_as_well(epsilon: float) -> float:
        right = 1 / (1 + math.exp(-epsilon))
        tail = binom.sf(correct - 1, guesses, right)
        shortfalls = np.arange(1, correct + 1)
        nearly = np.cumsum(binom.pmf(correct - shortfalls, guesses, right)) / shortfalls
        return float(tail + 2 * canaries * delta * nearly.max(initial=0))

    ruled_out, allowed = 0.0, 32.0
    for _ in range(25):
        middle = (ruled_out + allowed) / 2
        if chance_of_doing_as_well(middle) < error_rate:
            ruled_out = middle
        else:
            allowed = middle
    return ruled_out
