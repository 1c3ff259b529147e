import itertools
import os
import shutil
from functools import partial
from pathlib import Path

import psutil
import pytest

from sharekit.cluster.workers import open_workers
from sharekit.errors import InputError
from tests.cluster import jobs
from tests.loopback import ROOT, manuals_command


@pytest.fixture(params=["here", "cluster"])
def workers(request):
    address = request.getfixturevalue("cluster").address if request.param == "cluster" else None
    with open_workers(address) as opened:
        yield opened


def test_results_come_in_order(workers):
    assert list(workers.map(jobs.square, range(30))) == [n * n for n in range(30)]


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


def test_jobs_run_in_two_other_processes(cluster):
    with open_workers(cluster.address) as workers:
        assert len(set(workers.map(jobs.process_id, range(40))) - {os.getpid()}) == 2


def test_a_killed_workers_jobs_run_again(cluster):
    with cluster.losing_a_worker(after_jobs=8), open_workers(cluster.address) as workers:
        assert list(workers.map(jobs.square, range(24))) == [n * n for n in range(24)]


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


def test_the_manuals_loopback_cluster_listens_nowhere_else(cluster):
    started = [psutil.Process(process.pid) for process in cluster.processes]
    hosts = {
        socket.laddr.ip
        for process in (*started, *started[1].children(recursive=True))
        for socket in process.net_connections()
        if socket.status == psutil.CONN_LISTEN
    }
    assert hosts == {"127.0.0.1"}


def test_the_manuals_command_runs_on_it(cluster, run):
    Path("monday").mkdir()
    for name in ("am", "pm"):
        shutil.copy(ROOT / "examples" / "office.pcap", f"monday/{name}.pcap")
    run("keygen", "site.key")
    _, command, pattern, *rest = manuals_command("sharekit", cluster.address)
    assert run(command, *Path().glob(pattern), *rest).returncode == 0
    assert sorted(path.name for path in Path("released").iterdir()) == [
        "am.anon.pcap",
        "pm.anon.pcap",
    ]
