"""What is refused before a key or a row leaves this process."""

import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import dask
import pytest
from distributed import Security

from sharekit.cluster import connection, jobs, remote
from sharekit.cluster.workers import open_workers
from sharekit.errors import ClusterError, UsageError
from tests.cluster.jobs import die, square
from tests.loopback import start_cluster
from tests.manual import blocks


@pytest.fixture
def client(monkeypatch):
    """Stands in for Dask's client, so that no test can reach the network."""
    made = Mock()
    monkeypatch.setattr(connection, "Client", made)
    return made


@pytest.mark.parametrize(
    "address",
    [
        "tcp://192.0.2.1:8786",
        "192.0.2.1",
        "tcp://head.invalid:8786",
        "tcp://0.0.0.0:8786",
        "tcp://[2001:db8::1]:8786",
        "tcp://127.0.0.1.invalid:8786",
        "tcp://localhost@192.0.2.1:8786",
    ],
)
def test_an_unencrypted_scheduler_elsewhere_is_never_contacted(client, address):
    with pytest.raises(ClusterError, match="neither encrypted nor on"), open_workers(address):
        pass
    client.assert_not_called()


@pytest.mark.parametrize(
    "address", ["", "ws://127.0.0.1:1", "tcp://", "127.0.0.1:port", "tls://a://b", "tcp://[::1"]
)
def test_what_is_no_address_is_refused(client, address):
    with pytest.raises(UsageError, match="give an address like"), open_workers(address):
        pass
    client.assert_not_called()


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("localhost", "tcp://localhost:8786"),
        ("TCP://127.0.0.2:9/", "tcp://127.0.0.2:9"),
        ("[::1]:9", "tcp://[::1]:9"),
    ],
)
def test_loopback_is_accepted_however_it_is_written(client, given, meant):
    client.return_value.scheduler_info.return_value = {"address": meant, "workers": {}}
    with connection.connect(given):
        assert client.call_args.args == (meant,)


@pytest.mark.parametrize(
    ("scheduler", "worker", "role"),
    [
        ("tcp://192.0.2.1:1", "tcp://127.0.0.1:2", "scheduler"),
        ("tcp://127.0.0.1:1", "tcp://192.0.2.1:2", "worker"),
    ],
)
def test_loopback_may_not_lead_to_an_open_cluster(client, scheduler, worker, role):
    client.return_value.scheduler_info.return_value = {"address": scheduler, "workers": [worker]}
    with pytest.raises(ClusterError, match=f"the {role} at tcp://192"), open_workers("localhost"):
        pass
    client.return_value.submit.assert_not_called()


def test_tls_needs_its_settings(client, tmp_path):
    with pytest.raises(ClusterError, match="needs Dask's TLS"), open_workers("tls://localhost"):
        pass
    missing = {
        f"distributed.comm.tls.{key}": str(tmp_path / "x") for key in ("ca-file", "client.cert")
    }
    with (
        dask.config.set(missing),
        pytest.raises(ClusterError, match="cannot load the files"),
        open_workers("tls://localhost"),
    ):
        pass
    client.assert_not_called()


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UsageError, match=r"\[dask\]"), open_workers("localhost"):
        pass


def test_a_worker_with_other_code_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(jobs, "_code_digest", lambda: b"older")
    with open_workers(cluster.address) as workers, pytest.raises(ClusterError, match="version"):
        list(workers.map(square, [1]))


def test_a_file_that_workers_see_differently_is_refused(cluster, tmp_path):
    (tmp_path / "a.pcap").write_text("here alone")
    # This link leads each process to its own folder.
    with open_workers(cluster.address) as workers, pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        with pytest.raises(ClusterError, match=r"does not see .*a\.pcap"):
            workers.shared([Path("/proc/self/cwd/a.pcap")])


def test_a_failing_cluster_ends_in_a_message(tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_TIMEOUT_S", 2)
    settings = {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}
    with start_cluster(tmp_path, settings=settings) as own:
        with open_workers(own.address) as workers:
            with pytest.raises(ClusterError, match="one job ended 1 worker"):
                list(workers.map(die, [0]))
            own.scheduler.kill()
            with pytest.raises(ClusterError, match="lost the cluster"):
                list(workers.map(square, range(99)))
        with pytest.raises(ClusterError, match="cannot reach"), open_workers(own.address):
            pass


def test_nothing_waits_for_ever_for_a_worker(client, monkeypatch):
    monkeypatch.setattr(remote, "WORKER_WAIT_S", 0)
    client.nthreads.return_value = {}
    with pytest.raises(ClusterError, match="has had no worker"):
        remote.Cluster(client, "tcp://127.0.0.1:1")


def test_machines_without_sharekit_are_named(cluster, monkeypatch):
    monkeypatch.setattr(remote, "_PROBE", "not_installed:SealedJob")
    with (
        pytest.raises(ClusterError, match=r"missing from the worker at .* and the scheduler at"),
        open_workers(cluster.address),
    ):
        pass


def test_a_scheduler_that_is_silent_is_explained(client):
    client.side_effect = OSError("Timed out")
    client.side_effect.__cause__ = TimeoutError()
    with pytest.raises(ClusterError, match="no answer in 10 s"), open_workers("localhost"):
        pass


def test_dasks_own_tracebacks_stay_off_the_terminal(monkeypatch):
    monkeypatch.delenv("DASK_LOGGING", raising=False)
    script = (
        "from sharekit.cli.main import _tune_process; _tune_process(); import distributed.client; "
        "distributed.client.logger.error('lost'); distributed.core.logger.error('lost')"
    )
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr
        == b""
    )


def test_the_manuals_tls_cluster_admits_only_its_own(tmp_path, monkeypatch):
    script = "".join([*blocks("cluster.md", "sh")[1:3], "env"])
    made = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, check=True, capture_output=True, text=True
    )
    settings = dict(re.findall(r"^(DASK_DISTRIBUTED\w+)=(.*)$", made.stdout, re.MULTILINE))
    config = dask.config.merge(dask.config.config, dask.config.collect_env(settings))
    stranger = Security.temporary()
    with (
        dask.config.set(distributed=config["distributed"]),
        start_cluster(tmp_path, settings=settings, protocol="tls") as own,
    ):
        assert own.address.startswith("tls://")
        with open_workers(own.address) as workers:
            assert list(workers.map(square, range(4))) == [0, 1, 4, 9]
        monkeypatch.setattr(connection, "CONNECT_TIMEOUT_S", 1)
        theirs = {"cert": stranger.tls_client_cert, "key": stranger.tls_client_key}
        with (
            dask.config.set({"distributed.comm.tls.client": theirs}),
            pytest.raises(ClusterError, match="cannot reach"),
            open_workers(own.address),
        ):
            pass
