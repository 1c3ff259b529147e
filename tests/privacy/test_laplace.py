import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sharekit.privacy.banded import BandedLaplace, Bands, CellGuarantee
from sharekit.privacy.laplace import discrete_laplace
from sharekit.privacy.stream import SecureStream


def stream():
    return SecureStream(_key=b"k" * 32)


def band(low, sensitivity, series=1):
    return Bands(np.full(series, low), np.full(series, sensitivity))


def fits(noise, rate):
    """The p-value of a chi-square test against scipy's discrete Laplace law."""
    law = stats.dlaplace(rate)
    cuts = np.unique(np.r_[law.ppf(np.linspace(0.001, 0.999, 60)), -1, 0])
    observed = np.bincount(np.searchsorted(cuts, noise), minlength=len(cuts) + 1)
    return stats.chisquare(observed, np.diff(np.r_[0, law.cdf(cuts), 1]) * len(noise)).pvalue


@pytest.mark.parametrize(
    ("epsilon", "sensitivity"), [("1", 1), ("1", 17), ("0.3", 2), ("2.5", 1), ("0.001001", 10**9)]
)
def test_the_noise_fits_the_discrete_laplace_law(epsilon, sensitivity):
    noise = discrete_laplace(stream(), Fraction(epsilon), np.full(200_000, sensitivity))
    assert noise.dtype == np.int64
    assert fits(noise, float(epsilon) / sensitivity) > 1e-4
    assert abs(np.corrcoef(noise[1:], noise[:-1])[0, 1]) < 4 / math.sqrt(len(noise))


def test_the_fit_would_notice_a_scale_that_is_off_by_three_percent():
    assert fits(discrete_laplace(stream(), Fraction(1), np.full(200_000, 33)), 1 / 34) < 1e-4


def test_each_series_gets_the_noise_of_its_own_band():
    bands = Bands(np.array([0, 10]), np.array([3, 40]))
    noisy = BandedLaplace(0.5, 4, 500).release(np.full((2, 50_000), 11), bands, _stream=stream())
    assert fits(noisy[0] - 11, 0.5 / 3) > 1e-4
    assert fits(noisy[1] - 1, 0.5 / 40) > 1e-4


def test_integers_are_uniform_even_where_a_plain_remainder_is_not():
    # A word's remainder by 3·2^61 lies in the lowest two thirds three times in four.
    drawn = stream().below(np.full(40_000, 3 << 61))
    assert (drawn < 2 << 61).mean() == pytest.approx(2 / 3, abs=0.01)


def test_production_noise_follows_no_seed():
    def draw():
        np.random.seed(0)  # noqa: NPY002
        return BandedLaplace(1, 4, 500).release(np.zeros((1, 100), np.int64), band(0, 50))

    assert (draw() != draw()).any()


@given(st.integers(0, 300), st.integers(1, 300), st.integers(1, 30), st.sampled_from([0.1, 1, 3]))
def test_the_cap_holds_for_any_accepted_band(low, sensitivity, ratio, epsilon):
    mechanism, counts = BandedLaplace(epsilon, ratio, 300), np.arange(-5, 400)
    scores = mechanism.disentangle(counts[None], band(low, sensitivity))[0]
    assert (np.diff(scores) >= 0).all()
    assert 0 <= scores[0] <= scores[-1] <= ratio * sensitivity
    outputs = np.arange(-20, scores[-1] + 20)[:, None]
    log_likelihoods = stats.dlaplace(epsilon / sensitivity).logpmf(outputs - np.unique(scores))
    worst = np.ptp(log_likelihoods, axis=1).max()
    assert worst == pytest.approx(mechanism.cost_with(band(low, sensitivity)), abs=1e-9)
    assert worst <= mechanism.cost() + 1e-9


def test_the_worst_case_is_reached_and_not_passed_by_real_releases():
    mechanism, size = BandedLaplace(0.5, 4, 500), 200_000
    quiet, loud = mechanism.release(
        np.repeat([[0], [10**6]], size, axis=1), band(7, 1, 2), _stream=stream()
    )
    assert math.log((loud >= 4).sum() / (quiet >= 4).sum()) == pytest.approx(2, abs=0.04)


@pytest.mark.parametrize(("low", "sensitivity"), [(0, 0), (0, 501), (-1, 5), (501, 5), (0.5, 5)])
def test_the_mechanism_refuses_a_bad_band_by_itself(low, sensitivity):
    with pytest.raises((ValueError, TypeError)):
        BandedLaplace(1, 4, 500).release(np.zeros((1, 8), np.int64), band(low, sensitivity))


def test_the_charge_is_exact():
    assert BandedLaplace(0.1, 3, 500).cost(10) == 3
    assert BandedLaplace(0.1, 3, 500).cells_within(3) == 10
    assert BandedLaplace(2 / 3, 1, 500).exact_epsilon == Fraction(666_666, 10**6)
    guarantee = CellGuarantee(BandedLaplace(1, 4, 500), windows=24, rounds=2, allowed_rounds=30)
    assert list(guarantee.as_json().values())[:4] == [4, 192, 2_880, 0]
