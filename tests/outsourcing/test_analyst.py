import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sharekit.errors import UsageError
from sharekit.outsource import detector
from sharekit.outsource.analyst import Analyst, Method
from sharekit.outsource.distribution import Grid
from sharekit.outsource.groups import group_by_level
from sharekit.outsource.rehearsal import rehearse
from sharekit.outsource.sampler import Sampler
from sharekit.privacy.banded import BandedLaplace, Bands
from sharekit.privacy.stream import SecureStream


def stream():
    return SecureStream(_key=b"k" * 32)


def counts(means):
    """`means` is rounds by series."""
    means = np.asarray(means, float)[:, :, None]
    return np.random.default_rng(0).negative_binomial(20, 20 / (20 + means), (*means.shape[:2], 24))


def play(means, max_count=500, classes=None, **method):
    classes = np.zeros(len(means[0]), np.int64) if classes is None else classes
    analyst = Analyst.begin(BandedLaplace(1, 4, max_count), classes, Method(**method))
    return rehearse(counts(means), analyst, _stream=stream())


def test_the_sampler_gives_the_values_of_diffpriv():
    for gamma, samples in ((0.1, 285), (0.05, 1_305)):
        sampler = Sampler.of(gamma=gamma)
        assert (sampler.samples, sampler.rank) == (samples, samples)
    sampler = Sampler.of(samples=1_500)
    assert (sampler.gamma, sampler.rank) == (pytest.approx(0.04690, abs=5e-6), 1_500)
    sampler = Sampler.of(gamma=0.1, samples=5_000)
    assert (sampler.rho, sampler.rank) == (pytest.approx(0.002006, abs=5e-7), 4_635)


@pytest.mark.parametrize(
    "options",
    [{"gamma": 0.04, "samples": 1_500}, {"gamma": 0}, {"gamma": np.nan}, {"samples": 0}, {}],
)
def test_the_sampler_refuses_what_it_cannot_give(options):
    with pytest.raises(UsageError):
        Sampler.of(**options)


def test_the_sampled_sensitivity_is_the_quantile_of_the_distance():
    random = np.random.default_rng(0)
    found = Method().sampler.sensitivity(lambda size: random.integers(0, 501, size))
    assert found == pytest.approx(500 * (1 - np.sqrt(1 - 0.927)), abs=10)


def test_learning_removes_the_noise():
    mechanism, grid, raw = BandedLaplace(1, 4, 500), Grid(500), counts([[20] * 2_000])[0]
    bands = Bands(np.zeros(2_000, np.int64), np.full(2_000, 20))
    noisy = mechanism.release(raw, bands, _stream=stream())
    shares = grid.learn(grid.uniform, mechanism, [(bands, noisy.clip(0, 80))])
    drawn = grid.draw(shares, 10_000, np.random.default_rng(0))
    assert noisy.std() > 28
    assert np.percentile(drawn, [10, 50, 90]) == pytest.approx(
        np.percentile(raw, [10, 50, 90]), abs=3
    )


@given(st.integers(0, 1_000), st.integers(1, 30))
def test_the_gaps_are_those_of_scipy(seed, top):
    random = np.random.default_rng(seed)
    values, past = random.integers(0, top, (3, 9)), random.integers(0, top + 3, (3, 20))
    past[1, 5:] = detector.ABSENT
    own, peers = detector.against_past(values, past, 0.005), detector.against_peers(values, 1e-9)
    for row in range(3):
        kept, others = past[row][past[row] != detector.ABSENT], np.delete(values, row, 0).ravel()
        for gaps, reference in ((own, kept), (peers, others)):
            expected = stats.ks_2samp(values[row], reference, method="asymp").statistic
            assert abs(gaps.signed[row]) == pytest.approx(expected)
    assert own.limit[0] == pytest.approx(stats.kstwobign.isf(0.005) * np.sqrt(29 / 180), rel=1e-4)


def test_a_series_without_a_reference_is_not_flagged():
    assert not detector.against_peers(np.arange(24)[None], 0.005).flagged.any()


def test_the_sensitivity_falls_below_25_and_gamma_stays_under_its_target():
    outcome = play(np.full((8, 200), 20))
    assert outcome.sensitivity[0].min() > 350
    assert outcome.sensitivity[7].max() < 25
    assert outcome.beyond_sensitivity.mean(axis=1).max() < 0.1


@pytest.mark.parametrize("level", [40, 200, 3])
def test_it_recovers_after_a_level_shift(level):
    means = np.r_[np.full((10, 200), 20), np.full((12, 200), level)]
    means[-1, :10] = 2 * level + 20
    outcome = play(means, drops=level < 20)
    assert outcome.frozen[9]
    assert outcome.flagged[10].mean() > 0.25
    assert outcome.beyond_sensitivity[-4:-1].mean() < 0.1
    assert outcome.flagged[-4:-1].mean() < 0.015
    assert outcome.flagged[-1, :10].sum() >= 8


def test_false_alarms_stay_below_the_level():
    outcome = play(np.full((14, 1_000), 20))
    assert 0 < outcome.flagged[~outcome.frozen].mean() < 0.005
    assert 0 < outcome.flagged[outcome.frozen].mean() < 0.005


def test_an_earlier_anomaly_does_not_hide_the_next():
    means = np.full((13, 200), 20)
    means[[9, 10, 12], :20] = 70
    flagged = play(means).flagged[:, :20].mean(axis=1)
    assert flagged[[9, 10, 12]].min() >= 0.9
    assert flagged[11] <= 0.1


def test_a_lasting_change_becomes_normal_unless_it_fills_the_band():
    means = np.full((16, 200), 20)
    means[10:, :10], means[10:, 10:20] = 55, 400
    flagged = play(means).flagged
    assert flagged[10:13, :10].mean() > 0.9
    assert flagged[15, :10].mean() <= 0.1
    assert flagged[10:, 10:20].all()


def test_a_band_for_drops_finds_more_of_them():
    means = np.full((11, 200), 100)
    means[10, :40] = 1
    assert (
        play(means, drops=True).flagged[10, :40].mean() >= 0.9 > play(means).flagged[10, :40].mean()
    )


def test_counts_in_the_millions_are_learned_too():
    means = np.full((16, 100), 2e6)
    means[-1, :5] = 6e6
    outcome = play(means, max_count=10**9)
    assert outcome.sensitivity[-1].max() < 3e6
    assert outcome.flagged[-1, :5].all()


def test_groups_follow_levels_within_classes_and_not_noise():
    noise, classes = np.random.default_rng(0).normal(0, 2, 300), np.repeat([0, 0, 1], 100)
    groups = group_by_level(classes, np.repeat([10, 90, 10], 100) + noise, np.full(300, 4.0))
    assert list(groups) == list(np.repeat([0, 1, 2], 100))


def test_the_analyst_loads_nothing_that_reads_raw_data():
    code = "import sys, sharekit.workflows.outsource_analyst; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    owners = ("events", "sources", "rows", "packets", "series", "ledger", "rehearsal")
    forbidden = (
        "sharekit.ingest",
        "sharekit.encoding",
        *(f"sharekit.outsource.{m}" for m in owners),
    )
    assert "sharekit.outsource.analyst" in loaded.stdout.split()
    assert not [name for name in loaded.stdout.split() if name.startswith(forbidden)]
