import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import binomtest, norm
from sklearn.metrics import roc_auc_score

from sharekit.evaluate import intervals
from sharekit.evaluate.tables.neighbours import FAR, nearest_in
from sharekit.privacy.bounds import AttackLimits, epsilon_at_least


@given(st.integers(1, 500), st.floats(0, 1))
def test_a_share_has_scipys_exact_interval(trials, fraction):
    hits = round(trials * fraction)
    found = intervals.share(hits, trials)
    expected = binomtest(hits, trials).proportion_ci(1 - intervals.ERROR_RATE)
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=1e-9)


@given(*[st.lists(st.integers(0, 9), min_size=2, max_size=40)] * 2)
def test_auc_is_scikit_learns_even_with_ties(positives, negatives):
    truth = [1] * len(positives) + [0] * len(negatives)
    found = intervals.auc(np.array(positives, float), np.array(negatives, float))
    assert found.value == pytest.approx(roc_auc_score(truth, positives + negatives))


@pytest.mark.parametrize("shift", [0, 1])
def test_intervals_hold_the_closed_forms_of_shifted_normals(shift):
    rng = np.random.default_rng(0)
    truths = np.array(
        [norm.cdf(shift / 2**0.5), norm.cdf(shift / 2), norm.sf(norm.isf(0.01) - shift)]
    )
    misses, errors = np.zeros(3), np.zeros(3)
    for _ in range(200):
        scores = rng.normal(shift, size=1_500), rng.normal(size=600)
        found = [
            intervals.auc(*scores),
            intervals.success_rate(*scores),
            intervals.true_positive_rate(*scores, 0.01),
        ]
        misses += [not e.low <= truth <= e.high for e, truth in zip(found, truths, strict=True)]
        errors += [e.value for e in found] - truths
    assert misses.max() <= 7
    assert np.abs(errors / 200).max() < 0.015


def test_a_false_positive_rate_too_low_to_see_is_not_measured():
    assert intervals.true_positive_rate(np.arange(500.0), np.arange(500.0) + 0.5, 0.001) is None


@pytest.mark.parametrize("epsilon", [0.1, 1, 3])
def test_randomized_response_attains_the_limits(epsilon):
    truthful = math.exp(epsilon) / (1 + math.exp(epsilon))
    limits = AttackLimits(epsilon, 0)
    assert limits.success_rate == pytest.approx(truthful)
    assert limits.true_positive_rate(1 - truthful) == pytest.approx(truthful)


def test_the_limit_on_auc_is_the_area_under_the_limit_on_rates():
    limits, rates = AttackLimits(0.7, 0.05), np.linspace(0, 1, 20_001)
    area = np.trapezoid([limits.true_positive_rate(rate) for rate in rates], rates)
    assert limits.auc == pytest.approx(area, abs=1e-5)


@pytest.mark.parametrize(
    ("canaries", "delta", "published"), [(100, 0, 0.702), (100, 1e-4, 0.699), (1_000, 1e-4, 0.673)]
)
def test_the_audit_bound_matches_steinke_nasr_and_jagielskis_examples(canaries, delta, published):
    found = epsilon_at_least(
        canaries=canaries, guesses=100, correct=75, delta=delta, error_rate=0.05
    )
    assert found == pytest.approx(published, abs=1e-3)


@given(st.integers(1, 60), st.integers(0, 10))
def test_few_rows_are_searched_exactly_with_repeats_counted(count, seed):
    rng = np.random.default_rng(seed)
    points, queries = (rng.integers(0, 3, (n, 3)).astype(np.float32) for n in (count, 20))
    distances = cdist(queries, points)
    expected = np.sort(np.hstack([distances, np.full((20, 3), FAR)]), axis=1)[:, :3]
    (found,) = nearest_in([points], [(queries, 3)])
    assert found.distances == pytest.approx(expected, abs=1e-5)
    assert distances[np.arange(20), found.rows[:, 0]] == pytest.approx(expected[:, 0], abs=1e-5)


def test_among_many_rows_a_near_copy_finds_its_source():
    rng = np.random.default_rng(0)
    points = rng.random((20_000, 30), np.float32)
    copies = points[:2_000] + rng.normal(0, 0.01, (2_000, 30)).astype(np.float32)
    (found,) = nearest_in([points], [(copies, 1)])
    assert np.mean(found.rows[:, 0] == np.arange(2_000)) > 0.995


def test_blocks_give_the_neighbours_that_the_whole_gives():
    rng = np.random.default_rng(0)
    points, queries = (rng.random((n, 4), np.float32) for n in (8_000, 500))
    whole, parted = (
        nearest_in(np.split(points, count), [(queries, 3)], points[:90])[0] for count in (1, 8)
    )
    assert np.array_equal(whole.rows, parted.rows)
