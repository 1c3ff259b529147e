import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from sharekit.cluster.parts import Parts
from sharekit.privacy.counts import noisy_row_count
from sharekit.privacy.ledger import OverspentError
from sharekit.privacy.partitions import Holdings, noisy_partitions
from sharekit.privacy.records import Chunk, records_of

rows = st.lists(st.sampled_from([0, 0, 0.1, 1, 50]), min_size=6, max_size=6)
units = st.lists(rows, min_size=1, max_size=9)
# Every item is held, so that the raw sums of two tables line up.
BASE = [[[1.0] * 3 + [0] * 3], [[0] * 3 + [1.0] * 3]]


def holdings(weights, owners):
    return Holdings(pa.table({"item": np.arange(weights.shape[1])}), weights, owners)


def select(ledger, *parts, max_items=3, max_rows=4, floor=0):
    def of(table):
        weights = sparse.csr_array(np.array([row for unit in table for row in unit], float))
        return holdings(weights, np.repeat(np.arange(len(table)), list(map(len, table))))

    limits = {"max_items": max_items, "max_rows": max_rows, "floor": floor}
    return noisy_partitions(ledger, "q", Parts.of(map(of, parts)), **limits)


@given(st.lists(units, min_size=3, max_size=6), st.sampled_from([0, 0.777]))
def test_the_sums_do_not_depend_on_the_parts(make_ledger, table, floor):
    whole, split = make_ledger(threshold_delta=0.1), make_ledger(threshold_delta=0.1)
    select(whole, table, floor=floor)
    select(split, table[2:], table[:1], table[1:2], floor=floor)
    assert split.raw == pytest.approx(whole.raw)
    assert (whole.raw > floor).all()


@given(st.lists(units, max_size=4), units)
def test_a_unit_moves_the_sums_by_at_most_one(make_ledger, table, unit):
    first, second = make_ledger(threshold_delta=0.1), make_ledger(threshold_delta=0.1)
    select(first, [*BASE, *table])
    select(second, [unit, *BASE, *table])
    assert np.linalg.norm(first.raw - second.raw) <= 1 + 1e-9


def test_a_unit_offers_no_more_items_than_the_threshold_allows_for(make_ledger):
    ledger = make_ledger(threshold_delta=0.1)
    select(ledger, [np.kron(np.eye(50), np.ones(3)).tolist(), [[1.0] * 150]])
    assert len(ledger.raw) == 3 * 4


@pytest.mark.parametrize("floor", [0, 2])
def test_an_item_that_one_unit_brings_in_passes_as_rarely_as_delta_says(make_ledger, floor):
    count, ledger = 100_000, make_ledger(3.0, threshold_delta=0.01)
    parts = Parts.of(
        [holdings(sparse.eye_array(count, format="csr"), np.arange(count))] * (floor + 1)
    )
    chosen = noisy_partitions(ledger, "q", parts, max_items=1, max_rows=1, floor=floor)
    assert len(chosen.items) == pytest.approx(0.01 * count, abs=4 * (0.01 * count) ** 0.5)


@pytest.mark.parametrize("noise", [0, 3])
def test_common_items_pass_and_a_single_one_does_not(make_ledger, noise):
    ledger = make_ledger(noise, threshold_delta=1e-7 * bool(noise))
    chosen = select(ledger, [*[[[1, 0]]] * 60, [[0, 1]] * 999])
    assert chosen.items["item"].to_pylist() == [0]


def test_a_threshold_must_be_paid_for(make_ledger):
    with pytest.raises(OverspentError):
        select(make_ledger(), BASE)


def test_the_row_count_leaves_out_a_giant_unit(make_ledger):
    owners = np.repeat(np.arange(501), [*[5] * 500, 99_999])
    records, ledger = (
        records_of([Chunk(np.empty((len(owners), 0), np.int8), owners)]),
        make_ledger(5),
    )
    assert noisy_row_count(ledger, "q", records) == pytest.approx(2_500, rel=0.15)
    assert ledger.raw.sum() == 501
