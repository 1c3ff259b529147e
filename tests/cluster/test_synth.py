"""`synth` counts the same on a cluster as on one machine, and adds noise on the coordinator."""

from contextlib import contextmanager

import pandas as pd
import pytest
from distributed import Client

import sharekit
from sharekit.encoding import rows
from sharekit.ingest.traffic.simulate import simulate
from tests.counted import assert_same_counts, exact_counts, write_parts
from tests.flows_table import flow_rows
from tests.series.made import sessions

# Every host has a row in each of the three parts.
FLOWS = pd.DataFrame(flow_rows(3_000, hosts=1_000))


@pytest.fixture(autouse=True)
def _a_job_for_each_file(monkeypatch):
    monkeypatch.setattr(rows, "_JOB_BYTES", 1)


@contextmanager
def without_noise_on_workers(cluster):
    """There, any use of the one source of noise fails its job."""

    def swap():
        from sharekit.privacy.stream import SecureStream as own

        own._words, own.spare = getattr(own, "spare", None), own._words

    with Client(cluster.address, set_as_default=False) as client:
        client.run(swap)
        try:
            yield
        finally:
            client.run(swap)


def test_the_counts_are_identical_and_no_worker_draws_noise(cluster, tmp_path):
    folder = tmp_path / "flows"
    FLOWS.to_parquet(folder, partition_cols=["label", "proto"])
    expected, here = exact_counts(folder, output=tmp_path / "here.csv")
    with without_noise_on_workers(cluster):
        found, there = exact_counts(
            folder, output=tmp_path / "there.csv", scheduler=cluster.address
        )
    assert_same_counts(found, expected)
    assert found["count of units"] == len(FLOWS)
    assert there.statement == here.statement
    assert there.owner_notes == here.owner_notes
    assert there.running_total.runs == here.running_total.runs + 1
    assert not list(tmp_path.glob(".*"))


def test_a_killed_worker_changes_no_count_unit_or_coin(cluster, tmp_path):
    folder = write_parts(tmp_path / "flows", FLOWS, 3)
    options = {"unit": "src_ip", "report": tmp_path / "report.html"}
    expected, _ = exact_counts(folder, **options)
    # By then it is regrouping the rows by host.
    with cluster.losing_a_worker(after_jobs=3):
        found, _ = exact_counts(folder, scheduler=cluster.address, **options)
    assert_same_counts(found, expected)
    assert 700 < found["count of units"] < 900
    assert found["rows in a unit"][1] == found["count of units"]
    assert not list(tmp_path.glob(".*"))


def test_series_that_span_parts_count_as_they_do_in_one_piece(cluster, tmp_path):
    table, options = sessions(700), {"series": "session", "max_length": 8}
    expected, _ = exact_counts(table, **options)
    folder = write_parts(tmp_path / "sessions", table, 2)
    found, _ = exact_counts(folder, scheduler=cluster.address, **options)
    assert_same_counts(found, expected, tolerance=1e-9)
    assert found["count of units"] == 700


def test_a_damaged_part_is_named_and_nothing_is_left(cluster, run, tmp_path):
    part = write_parts(tmp_path / "flows", FLOWS, 3) / "part-2.parquet"
    part.write_bytes(part.read_bytes()[:999])
    result = run("synth", "flows", "--epsilon", 1, "--scheduler", cluster.address)
    assert result.returncode == 2
    assert "part-2.parquet" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["flows"]


def test_a_capture_is_not_sent_to_a_cluster(cluster, tmp_path):
    simulate(1).write(tmp_path / "a.pcap")
    with pytest.raises(sharekit.UsageError, match="sharekit flows"):
        sharekit.synth(tmp_path / "a.pcap", epsilon=1, scheduler=cluster.address)
