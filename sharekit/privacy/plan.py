"""The frozen plan that both the mechanisms and the accountant read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sharekit.errors import UsageError

DEFAULT_DELTA = 1e-6
EPSILON_RANGE = (0.01, 1_000.0)
DELTA_RANGE = (1e-12, 0.01)
THRESHOLD_DELTA_SHARE = 0.1


@dataclass(frozen=True)
class Budget:
    epsilon: float
    delta: float = DEFAULT_DELTA

    def __post_init__(self) -> None:
        for name, value, (low, high), usual in (
            ("epsilon", self.epsilon, EPSILON_RANGE, "1 to 10"),
            ("delta", self.delta, DELTA_RANGE, "1e-6"),
        ):
            if not low <= value <= high:
                raise UsageError(
                    f"{name} must be positive, from {low:g} to {high:g}, but is {value:g}; "
                    f"{usual} is usual"
                )


@dataclass(frozen=True)
class Spent:
    epsilon: float
    delta: float


@dataclass(frozen=True)
class Query:
    """A Gaussian mechanism, run `repeats` times on Poisson samples of the units.

    `share` is its part of the budget, counted in μ² of Gaussian DP, where parts add up.
    """

    name: str
    share: float
    sampling_rate: float = 1.0
    repeats: int = 1
    has_threshold: bool = False
    """Whether it selects partitions, which takes a part of δ besides."""


@dataclass(frozen=True)
class Step:
    """A query with its noise: `noise_multiplier` times the L2 sensitivity."""

    query: Query
    noise_multiplier: float
    threshold_delta: float = 0.0


@dataclass(frozen=True)
class Plan:
    """Steps and what they cost together. With no budget there is no noise and no guarantee."""

    steps: tuple[Step, ...]
    spent: Spent | None

    @classmethod
    def calibrate(cls, budget: Budget, queries: Sequence[Query]) -> "Plan":
        """The least noise, in the queries' proportions, that the PLD accountant admits."""
        import dp_accounting  # It takes half a second, and most commands only read a statement.

        def steps_for(mu: float) -> tuple[Step, ...]:
            return tuple(
                Step(
                    query,
                    _noise_multiplier(query, mu * math.sqrt(query.share)),
                    THRESHOLD_DELTA_SHARE * budget.delta * query.has_threshold,
                )
                for query in queries
            )

        # Gaussian DP only proposes the noise; the accountant alone decides whether it is enough.
        mu = 1 / dp_accounting.get_sigma_gaussian(budget.epsilon, budget.delta)
        too_noisy, too_revealing = 0.0, math.inf
        best = None
        for _ in range(60):
            epsilon = spent_epsilon(steps_for(mu), budget.delta, resolution=budget.epsilon)
            if epsilon <= budget.epsilon:
                too_noisy, best = mu, (steps_for(mu), epsilon)
                if epsilon >= 0.999 * budget.epsilon:
                    break
            else:
                too_revealing = mu
            mu *= min(max(0.9995 * budget.epsilon / max(epsilon, 1e-9), 0.5), 2) ** 0.85
            if not too_noisy < mu < too_revealing:
                mu = (too_noisy + too_revealing) / 2
        if best is None:
            raise UsageError(f"delta {budget.delta:g} is too small to account for; raise it")
        return cls(best[0], Spent(best[1], budget.delta))

    @classmethod
    def without_privacy(cls, queries: Sequence[Query]) -> "Plan":
        return cls(tuple(Step(query, 0.0) for query in queries), None)


def spent_epsilon(steps: Sequence[Step], delta: float, *, resolution: float = 1.0) -> float:
    """An upper bound on ε under add-or-remove adjacency. `resolution` is ε's rough size."""
    import dp_accounting

    accountant = dp_accounting.pld.PLDAccountant(
        dp_accounting.NeighboringRelation.ADD_OR_REMOVE_ONE,
        value_discretization_interval=1e-4 * resolution,
    )
    threshold_delta = sum(step.threshold_delta * step.query.repeats for step in steps)
    whole = [step for step in steps if step.query.sampling_rate == 1]
    if whole:
        # Gaussian mechanisms on all the data compose, exactly, to a single one.
        mu = math.sqrt(sum(step.query.repeats / step.noise_multiplier**2 for step in whole))
        accountant.compose(dp_accounting.GaussianDpEvent(1 / mu))
    for step in steps:
        if step.query.sampling_rate < 1:
            noise = dp_accounting.GaussianDpEvent(step.noise_multiplier)
            sampled = dp_accounting.PoissonSampledDpEvent(step.query.sampling_rate, noise)
            accountant.compose(sampled, step.query.repeats)
    return float(accountant.get_epsilon(delta - threshold_delta))


def _noise_multiplier(query: Query, mu: float) -> float:
    if query.sampling_rate == 1:
        return math.sqrt(query.repeats) / mu
    # Central limit of subsampled Gaussians (Bu, Dong, Long and Su, 2020).
    return 1 / math.sqrt(math.log1p(mu**2 / (query.sampling_rate**2 * query.repeats)))
