import numpy as np
import pytest

from sharekit.privacy.ledger import OverspentError
from sharekit.privacy.records import Chunk, records_of


def chunk(units):
    return Chunk(np.array(units, np.int16)[:, None], np.array(units, np.int64))


def batches(ledger, records, rate):
    return list(ledger.noisy_batches("q", records, sampling_rate=rate, noise_size=1))


def test_a_step_runs_only_as_often_as_it_is_paid_for(make_ledger):
    ledger = make_ledger()
    ledger.release("q", np.zeros(1))
    with pytest.raises(OverspentError):
        ledger.release("q", np.zeros(1))

    ledger = make_ledger(sampling_rate=0.1, repeats=7)
    assert len(batches(ledger, records_of([chunk([0])]), 0.1)) == 7
    with pytest.raises(OverspentError):
        batches(ledger, records_of([chunk([0])]), 0.1)


def test_a_sampled_step_cannot_see_more_of_the_data_than_planned(make_ledger):
    with pytest.raises(OverspentError):
        make_ledger(sampling_rate=0.1).release("q", np.zeros(1))
    with pytest.raises(OverspentError):
        batches(make_ledger(sampling_rate=0.1), records_of([chunk([0])]), 0.11)


def test_a_unit_gives_at_most_one_row_however_many_it_has(make_ledger):
    records = records_of([chunk([0] * 50 + [1]), chunk([]), chunk([2, 2])])
    drawn = batches(make_ledger(sampling_rate=0.25, repeats=4_000), records, 0.25)
    counts = np.array([np.bincount(batch[:, 0], minlength=3) for batch, _ in drawn])
    assert counts.max() == 1
    assert counts.mean(axis=0) == pytest.approx([0.25] * 3, abs=0.03)


@pytest.mark.parametrize("units", [[[0, 1, 0]], [[0, 1], [1, 2]], [[0], [], [0]], [[-1]]])
def test_a_unit_cannot_be_scattered(units):
    with pytest.raises(ValueError, match="unit"):
        records_of(map(chunk, units))
