"""`flows` gives the same bytes, counts and notes on a cluster as on one machine."""

import contextlib
import gzip
import itertools
import os
import struct
import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import sharekit
from sharekit.cli.app import build_app
from sharekit.ingest.traffic.simulate import simulate
from tests.flows.packets import CLIENT, SERVER, capture, dialogue, ip, udp

LABELS = pd.DataFrame({"port": [22, 9], "label": ["ssh", "unused"]})
TIMEOUTS = {"idle_timeout": 5, "active_timeout": 12}


def split_records(content):
    at = 24
    while at < len(content):
        size = 16 + struct.unpack_from("<I", content, at + 8)[0]
        yield content[at : at + size]
        at += size


@pytest.fixture(scope="module")
def rotated(tmp_path_factory):
    """A folder with one capture, and with its parts under names that are out of order."""
    folder = tmp_path_factory.mktemp("rotated")
    simulate(4_000, seed=2, duration_s=60).write(folder / "whole")
    content = (folder / "whole").read_bytes()
    records = list(split_records(content))
    cuts = [0, 1, 900, 900, 30_000, *range(33_000, 41_000, 1_000), len(records)]
    for number, (start, stop) in enumerate(itertools.pairwise(cuts)):
        part = content[:24] + b"".join(records[start:stop])
        (folder / f"{number * 5 % 13}.pcap").write_bytes(
            gzip.compress(part, 1) if number % 2 else part
        )
    return folder


def same_both_ways(cluster, sources, folder, name="out.csv", **options):
    here = sharekit.flows(sources, folder / f"here-{name}", **options)
    before = {*folder.iterdir()}
    there = sharekit.flows(sources, folder / name, scheduler=cluster.address, **options)
    assert there.output.read_bytes() == here.output.read_bytes()
    assert replace(there, output=here.output) == here
    assert {*folder.iterdir()} == {*before, there.output}
    return there


@pytest.mark.parametrize(("features", "name"), [("standard", "out.csv"), ("kdd", "out.parquet")])
def test_rotated_files_give_the_flows_of_the_whole(cluster, rotated, tmp_path, features, name):
    options = {"features": features, "labels": LABELS, **TIMEOUTS}
    result = same_both_ways(cluster, sorted(rotated.glob("*.pcap")), tmp_path, name, **options)
    whole = same_both_ways(cluster, rotated / "whole", tmp_path, f"whole-{name}", **options)
    assert result.output.read_bytes() == whole.output.read_bytes()
    assert result.labels["ssh"] > 0
    if features == "standard":
        assert {"closed", "idle", "active"} <= {*result.table["end_reason"]}


def test_a_killed_worker_changes_nothing(cluster, rotated, tmp_path):
    sources = sorted(rotated.glob("*.pcap"))
    here = sharekit.flows(sources, tmp_path / "here.csv", labels=LABELS, **TIMEOUTS)
    with contextlib.ExitStack() as stack:
        armed = []

        def arm(*_):
            """Once tracking has begun, only jobs that dissect files are left."""
            armed[:] = armed or [stack.enter_context(cluster.losing_a_worker())]

        options = {"labels": LABELS, "scheduler": cluster.address, "progress": arm, **TIMEOUTS}
        there = sharekit.flows(sources, tmp_path / "there.csv", **options)
    assert there.output.read_bytes() == here.output.read_bytes()
    assert replace(there, output=here.output) == here
    assert {*tmp_path.iterdir()} == {here.output, there.output}


def test_taps_fragments_and_cut_files_get_the_same_notes(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    talk = [(30 * at, frame) for at, frame in dialogue(">S <SA >A >PA <PA >FA <FA >A")]
    first = ip(CLIENT, SERVER, 17, struct.pack(">4H", 999, 53, 40, 0) + bytes(16), fragment=0x2000)
    later = ip(CLIENT, SERVER, 17, bytes(16), fragment=3)
    parts = [
        [*talk[::2], (30, first)],
        talk[1::2],
        [(31, later), (2, udp()), (32, later), (32, bytes(60))],
    ]
    sources = [capture(Path(f"{n}.pcap"), part) for n, part in enumerate(parts)]
    sources[1].write_bytes(sources[1].read_bytes() + b"cut")
    result = same_both_ways(cluster, sources, Path())
    starts = ["1.pcap ends in mid-packet", "0.pcap and 1.pcap cover", "1 packet(s) have no"]
    assert all(note.startswith(start) for note, start in zip(result.notes, starts, strict=True))
    assert (result.flows, result.packets) == (4, 13)


def test_without_an_output_the_rows_pass_through_the_temporary_folder(
    cluster, rotated, tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    waiting = set()

    def look(*_):
        waiting.update((path.stat().st_mode & 0o777) for path in tmp_path.iterdir())

    sources = sorted(rotated.glob("*.pcap"))[:3]
    table = sharekit.flows(sources, scheduler=cluster.address, progress=look).table
    pd.testing.assert_frame_equal(table, sharekit.flows(sources).table)
    assert (waiting, [*tmp_path.iterdir()]) == ({0o700}, [])


@pytest.mark.parametrize("bad", ["missing.pcap", "text.pcap", "damaged.pcap"])
def test_a_bad_file_gets_the_same_error(cluster, rotated, tmp_path, monkeypatch, bad):
    monkeypatch.chdir(tmp_path)
    Path("text.pcap").write_text("no capture")
    Path("damaged.pcap").write_bytes((rotated / "7.pcap").read_bytes() + b"\xff" * 16)
    errors = [
        CliRunner().invoke(build_app(), ["flows", str(rotated / "0.pcap"), bad, *more]).exception
        for more in ([], ["--scheduler", cluster.address])
    ]
    assert [type(error) for error in errors] == [sharekit.InputError] * 2
    assert str(errors[0]) == str(errors[1])
    assert {path.name for path in tmp_path.iterdir()} == {"text.pcap", "damaged.pcap"}


def test_pipes_are_refused(cluster, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    for source in ("-", tmp_path / "fifo"):
        with pytest.raises(sharekit.UsageError, match=r"is a pipe.*--scheduler"):
            sharekit.flows(source, tmp_path / "out.csv", scheduler=cluster.address)
