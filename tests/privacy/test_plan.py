import math

import numpy as np
import pytest
from scipy import optimize, stats

from sharekit import UsageError
from sharekit.privacy.plan import Budget, Plan, Query, Step, spent_epsilon
from sharekit.synth.recipes import RECIPES


def gaussian_epsilon(mu, delta):
    """Balle and Wang (2018), theorem 8."""

    def excess(epsilon):
        tail = math.exp(epsilon + stats.norm.logcdf(-epsilon / mu - mu / 2))
        return stats.norm.cdf(-epsilon / mu + mu / 2) - tail - delta

    return optimize.brentq(excess, 0, 500)


def renyi_epsilon(rate, sigma, steps, delta):
    """Mironov, Talwar and Zhang (2019), at whole orders."""

    def at(order):
        k = np.arange(order + 1)
        moment = (stats.binom.pmf(k, order, rate) * np.exp((k * k - k) / (2 * sigma**2))).sum()
        return (steps * math.log(moment) - math.log(delta)) / (order - 1)

    return min(map(at, range(2, 30)))


@pytest.mark.parametrize("epsilon", [0.1, 1, 6.7, 40])
def test_gaussian_plans_match_the_closed_form(epsilon):
    plan = Plan.calibrate(Budget(epsilon), RECIPES["classes"].queries())
    exact = gaussian_epsilon(math.hypot(*(1 / s.noise_multiplier for s in plan.steps)), 1e-6)
    assert exact <= plan.spent.epsilon <= epsilon
    assert exact > 0.995 * epsilon


def test_one_sampled_step_matches_the_closed_form():
    rate, sigma, delta = 0.1, 1.0, 1e-6
    exact = math.log1p(rate * math.expm1(gaussian_epsilon(1 / sigma, delta / rate)))
    spent = spent_epsilon([Step(Query("one", 1, rate), sigma)], delta)
    assert exact <= spent < exact + 1e-3


def test_many_sampled_steps_lie_between_the_central_limit_and_the_renyi_bound():
    rate, sigma, steps = 0.04, 1.3, 300
    spent = spent_epsilon([Step(Query("sgd", 1, rate, steps), sigma)], 1e-6)
    central = gaussian_epsilon(rate * math.sqrt(steps * math.expm1(sigma**-2)), 1e-6)
    assert central < spent < renyi_epsilon(rate, sigma, steps, 1e-6)


@pytest.mark.parametrize("delta", [1e-9, 1e-6, 1e-3])
def test_a_lower_sampling_rate_stays_under_the_planned_curve(delta):
    planned, lower = (Step(Query("sgd", 1, rate, 300), 1.3) for rate in (0.04, 0.03))
    assert spent_epsilon([lower], delta) < spent_epsilon([planned], delta)


@pytest.mark.parametrize(
    ("recipe", "epsilon", "delta"),
    [(name, 6.7, 1e-6) for name in RECIPES]
    + [("default", 0.01, 1e-6), ("default", 1_000, 1e-6), ("default", 1, 1e-10), ("gan", 1, 0.01)],
)
def test_calibration_spends_nearly_all_the_budget_and_never_more(recipe, epsilon, delta):
    queries = RECIPES[recipe].queries()
    plan = Plan.calibrate(Budget(epsilon, delta), queries)
    assert sum(query.share for query in queries) == pytest.approx(1)
    assert 0.99 * epsilon < plan.spent.epsilon <= epsilon
    assert spent_epsilon(plan.steps, delta, resolution=epsilon) == plan.spent.epsilon


def test_the_adversarial_stage_gets_a_quarter_of_the_default_budget():
    *counting, adversarial = Plan.calibrate(Budget(6.7), RECIPES["default"].queries()).steps
    query = adversarial.query
    mu_squared = (
        query.sampling_rate**2 * query.repeats * math.expm1(adversarial.noise_multiplier**-2)
    )
    assert mu_squared / (mu_squared + sum(s.noise_multiplier**-2 for s in counting)) >= 0.25


@pytest.mark.parametrize(
    "budget", [(0, 1e-6), (-1, 1e-6), (math.nan, 1e-6), (math.inf, 1e-6), (1, 0), (1, 1)]
)
def test_impossible_budgets_are_refused(budget):
    with pytest.raises(UsageError, match="must be positive"):
        Budget(*budget)
