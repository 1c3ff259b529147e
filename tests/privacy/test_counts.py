import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sharekit.privacy.counts import noisy_class_counts, noisy_histograms, noisy_unit_count
from sharekit.privacy.records import MISSING, Chunk, records_of

SIZES = [4, 2, 5]
rows = st.tuples(*(st.integers(MISSING, size - 1) for size in SIZES))
units = st.lists(rows, min_size=1, max_size=4)
tables = st.lists(units, max_size=6)


def records(table):
    codes = np.array([row for unit in table for row in unit], np.int16).reshape(-1, len(SIZES))
    return records_of([Chunk(codes, np.repeat(np.arange(len(table)), list(map(len, table)) or 0))])


def class_counts(ledger, table, centres, clip_norms):
    return noisy_class_counts(
        ledger,
        "q",
        records(table),
        assign=lambda codes: codes[:, 1].astype(np.int64),
        column_sizes=SIZES,
        centres=centres,
        clip_norms=np.array(clip_norms),
    )


def random_centres(seed):
    rng = np.random.default_rng(seed)
    return np.hstack([rng.dirichlet(np.full(size, 0.3), 2) for size in SIZES])


def gap(make_ledger, query, table, unit):
    first, second = make_ledger(), make_ledger()
    query(first, table)
    query(second, [*table, unit])
    return np.linalg.norm(first.raw - second.raw)


@given(tables, units)
def test_the_count_has_sensitivity_one(make_ledger, table, unit):
    assert gap(make_ledger, lambda x, t: noisy_unit_count(x, "q", records(t)), table, unit) == 1


@given(tables, units, st.lists(st.floats(0.1, 9), min_size=3, max_size=3))
def test_histograms_have_sensitivity_one(make_ledger, table, unit, weights):
    def query(ledger, table):
        noisy_histograms(ledger, "q", records(table), SIZES, weights)

    assert gap(make_ledger, query, table, unit) <= 1 + 1e-9
    assert gap(make_ledger, query, table, [(0, 0, 0)]) == pytest.approx(1)


@given(tables, units, st.integers(0, 99), st.tuples(st.floats(0.01, 4), st.floats(0.01, 4)))
def test_class_counts_have_sensitivity_one(make_ledger, table, unit, seed, clip_norms):
    def query(ledger, table):
        class_counts(ledger, table, random_centres(seed), clip_norms)

    assert gap(make_ledger, query, table, unit) <= 1 + 1e-9


@given(st.lists(rows, max_size=30), st.integers(0, 99))
def test_class_counts_equal_a_loop_over_the_rows(make_ledger, table, seed):
    centres, clip_norms = random_centres(seed), [1.0, 1.5]
    sizes, deviations = np.zeros(2), np.zeros_like(centres)
    for row in table:
        if (own := row[1]) != MISSING:
            one_hot = np.concatenate(
                [np.arange(n) == code for n, code in zip(SIZES, row, strict=True)]
            )
            deviation = (one_hot - centres[own]) * np.repeat(np.array(row) != MISSING, SIZES)
            deviations[own] += deviation / max(1, np.linalg.norm(deviation) / clip_norms[own])
            sizes[own] += 1
    counts = class_counts(make_ledger(0), [[row] for row in table * 100], centres, clip_norms)
    assert list(counts.sizes) == list(100 * sizes)
    assert counts.deviations == pytest.approx(100 * deviations, abs=0.501)


def test_histogram_noise_has_the_stated_scale_and_is_rounded(make_ledger):
    light, heavy, _ = noisy_histograms(make_ledger(10), "q", records([]), [20_000] * 3, [1, 2, 2])
    assert (light.noise_std, heavy.noise_std) == pytest.approx((30, 15))
    assert (light.counts.std(), heavy.counts.std()) == pytest.approx((30, 15), rel=0.02)
    assert (light.counts % 1 == 0).all()


def test_class_noise_has_the_stated_scale_and_is_rounded(make_ledger):
    centres, clip_norms = np.tile(random_centres(0), (5_000, 1)), [1, 3] * 5_000
    counts = class_counts(make_ledger(10), [], centres, clip_norms)
    assert counts.sizes.std() == pytest.approx(counts.size_noise_std, rel=0.03)
    assert (counts.deviations / counts.noise_std[:, None]).std() == pytest.approx(1, rel=0.01)
    # A clipped row moves its size by one and its deviations by the norm: together, 1/σ.
    assert np.hypot(1 / counts.size_noise_std, clip_norms / counts.noise_std) == pytest.approx(0.1)
    assert (counts.deviations % 1 == 0).all()
