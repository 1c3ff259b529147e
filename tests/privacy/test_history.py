import math

import pytest

from sharekit import OutputError
from sharekit.privacy.history import History, RunningTotal
from sharekit.privacy.plan import Plan, Spent
from sharekit.privacy.statement import Guarantee

A = frozenset("abcd")


def guarantee(spent):
    return Guarantee.of(Plan((), spent), unit="one row")


@pytest.fixture(autouse=True)
def _home(tmp_path, monkeypatch):
    monkeypatch.setenv("SHAREKIT_HOME", str(tmp_path))


def test_runs_on_the_same_data_add_up_in_an_owner_only_file():
    History(A).record(guarantee(Spent(1.0, 1e-6)))
    History(frozenset("axyz")).record(guarantee(Spent(5.0, 1e-6)))
    assert History(A).record(guarantee(Spent(2.5, 1e-6))) == RunningTotal(2, 3.5, 2e-6)
    assert History(A).path.stat().st_mode & 0o777 == 0o600


def test_a_run_without_privacy_ends_the_guarantee():
    History(A).record(guarantee(None))
    assert History(A).record(guarantee(Spent(1.0, 1e-6))).epsilon == math.inf


def test_a_version_1_record_is_counted():
    run = '{"version": 1, "private": true, "epsilon": 2, "delta": 0, "columns": ["a", "b", "z"]}'
    History(A).path.write_text(f"{run}\n")
    assert History(A).record(guarantee(Spent(1.0, 1e-6))) == RunningTotal(2, 3.0, 1e-6)


@pytest.mark.parametrize("text", ["{", "[]\n", '{"version": 2}\n'])
def test_a_damaged_record_is_neither_ignored_nor_replaced(text):
    path = History(A).path
    path.write_text(text)
    with pytest.raises(OutputError, match="damaged or too new"):
        History(A)
    assert path.read_text() == text
