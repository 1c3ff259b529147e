"""The Pain-free sensitivity sampler of Rubinstein and Aldà (ICML 2017)."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sharekit.errors import UsageError
from sharekit.privacy.laplace import Integers

MAX_SAMPLES = 1_000_000


@dataclass(frozen=True)
class Sampler:
    """The sensitivity is the `rank`-th smallest of `samples` distances between two draws.

    A fresh pair of draws is then further apart with probability at most `gamma`.
    """

    gamma: float
    samples: int
    rank: int
    rho: float

    @classmethod
    def of(cls, *, gamma: float | None = None, samples: int | None = None) -> "Sampler":
        """The three rules: fewest samples for a γ, lowest rank for both, least γ for samples."""
        if gamma is not None and not 0.002 <= gamma < 1:
            raise UsageError(f"--gamma {gamma:g} is out of range; choose from 0.002 to below 1")
        if samples is None:
            if gamma is None:
                raise UsageError("the sampler needs --gamma, --samples or both")
            rho = math.exp(_lower_lambert(-gamma / (2 * math.sqrt(math.e))) + 0.5)
            samples = math.ceil(math.log(1 / rho) / (2 * (gamma - rho) ** 2))
        elif 2 <= samples <= MAX_SAMPLES:
            rho = math.exp(_lower_lambert(-1 / (4 * samples)) / 2)
        else:
            raise UsageError(f"--samples {samples} is out of range; choose 2 to {MAX_SAMPLES:,}")
        least_gamma = rho + math.sqrt(math.log(1 / rho) / (2 * samples))
        if gamma is None:
            return cls(least_gamma, samples, samples, rho)
        if gamma < least_gamma:
            raise UsageError(
                f"{samples:,} samples cannot give a γ below {least_gamma:.4g}; "
                "raise --gamma or --samples"
            )
        return cls(
            gamma, samples, min(samples, math.ceil(samples * (1 - gamma + least_gamma))), rho
        )

    def sensitivity(self, draw: Callable[[int], Integers]) -> int:
        distances = np.abs(draw(self.samples) - draw(self.samples))
        return max(1, int(np.partition(distances, self.rank - 1)[self.rank - 1]))


def _lower_lambert(value: float) -> float:
    from scipy.special import lambertw  # The owner's commands do not need it.

    return float(lambertw(value, -1).real)
