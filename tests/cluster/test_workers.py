import itertools
import os
from functools import partial
from pathlib import Path

import pytest

from sharekit.cluster.workers import open_workers
from sharekit.errors import InputError
from tests.cluster import jobs


@pytest.fixture(params=["here", "cluster"])
def workers(request):
    address = request.getfixturevalue("cluster").address if request.param == "cluster" else None
    with open_workers(address) as opened:
        yield opened


def test_results_come_in_order(workers):
    assert list(workers.map(jobs.square, range(30))) == [n * n for n in range(30)]
    held = workers.hold(jobs.square, range(9)).map(jobs.square)
    assert list(held.each(str)) == list(held.each(str)) == [str(n**4) for n in range(9)]


def test_only_a_few_jobs_run_ahead(workers):
    items = itertools.count()
    assert next(workers.map(jobs.square, items)) == 0
    assert next(items) < 20


def test_a_jobs_refusal_reaches_the_user(workers):
    job = partial(jobs.refuse, "key")
    results = workers.map(job, range(9))
    assert list(itertools.islice(results, 3)) == [0, 1, 2]
    with pytest.raises(InputError, match=r"^cannot use part 3$"):
        next(results)
    with pytest.raises(InputError, match=r"^cannot use part 3$"):
        list(workers.hold(job, range(9)).map(jobs.square).each(str))


def test_jobs_run_in_two_other_processes(cluster):
    with open_workers(cluster.address) as workers:
        assert len(set(workers.map(jobs.process_id, range(40))) - {os.getpid()}) == 2


def test_what_a_killed_worker_held_is_made_again(cluster):
    with cluster.losing_a_worker(after_jobs=8), open_workers(cluster.address) as workers:
        held = workers.hold(jobs.square, range(12))
        assert list(held.each(jobs.square)) == [n**4 for n in range(12)]


def test_keys_stay_out_of_the_logs(cluster):
    with open_workers(cluster.address) as workers, pytest.raises(ZeroDivisionError):
        list(workers.map(partial(jobs.crash, "5ec2e7" * 3), ["10.9.8.7"]))
    assert "ZeroDivisionError" in cluster.log
    assert "5ec2e7" not in cluster.log
    assert "10.9.8.7" not in cluster.log


def test_workers_get_paths_that_hold_in_any_folder(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a").write_text("text")
    with open_workers(cluster.address) as workers:
        assert list(workers.map(Path.read_text, workers.shared([Path("a")]))) == ["text"]
