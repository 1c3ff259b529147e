"""Rotated captures and flow tables: each under one key, or all as one bundle."""

import gzip
import json
import struct
from pathlib import Path
from random import Random

import pandas as pd
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import PcapReader

import sharekit
from sharekit import InputError, UsageError
from sharekit.ingest import joined
from sharekit.ingest.capture import merging, reader, records
from tests.captures import files

NANOSECONDS = 0xA1B23C4D


def timed_pcap(packets, link=1, magic=0xA1B2C3D4):
    """Takes (seconds, fraction, frame)."""
    heads = [struct.pack("<4I", *time, len(frame), len(frame)) + frame for *time, frame in packets]
    return files.pcap([], link, magic=magic) + b"".join(heads)


def datagram(host, port):
    return bytes(IP(src=f"10.1.{host}.5", dst="198.51.100.7") / UDP(sport=port, dport=9))


def framed(host, port):
    return bytes(Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02", type=0x800)) + datagram(
        host, port
    )


def written(folder, contents, ending=".pcap"):
    paths = [folder / f"part{number}{ending}" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return paths


def bundled(paths, name, **options):
    folder = paths[0].with_name(name)
    made = sharekit.multiview(paths, folder, views=2, _random=Random(0), **options)
    return made, {path.name: path.read_bytes() for path in folder.iterdir()}


def revealed(made):
    folder = sharekit.views(made.bundle, made.bundle.with_name("views")).folder
    return sharekit.reveal(made.secret, folder, folder.with_name("real")).output


@pytest.mark.parametrize("strict", [False, True])
def test_a_bundle_shows_neither_the_files_nor_their_order(tmp_path, office, strict):
    packets = [(1_700_000_000 + n // 3, n, f) for n, f in enumerate(files.read_frames(office))]
    # Over 32 files, so that some share a job. The last two overlap, and one has no packets.
    pieces = [*(packets[n : n + 1] for n in range(40)), [], packets[40::2], packets[41::2]]
    paths = written(tmp_path, [timed_pcap(packets), *map(timed_pcap, pieces)])
    paths[5].write_bytes(gzip.compress(paths[5].read_bytes()))
    whole, expected = bundled(paths[:1], "whole", strict=strict)
    made, found = bundled(paths[:0:-1], "pieces", strict=strict)
    assert sorted(found) == ["manifest.json", "seed.pcap"]
    assert found == expected
    assert vars(made.summary) | {"protocols": ()} == vars(whole.summary) | {"protocols": ()}
    assert set(made.summary.protocols) == set(whole.summary.protocols)
    assert sharekit.evaluate(paths[:0:-1], made.bundle).verdict == "pass"


@pytest.mark.parametrize("links", [1, 2])
def test_captures_of_other_forms_keep_their_times_and_hosts(tmp_path, run, links):
    second = 1_700_000_000
    contents = [
        timed_pcap([(second, 3, framed(1, 3)), (second + 1, 0, framed(2, 6))]),
        timed_pcap([(second, 999, framed(2, 1)), (second, 3001, framed(1, 4))], magic=NANOSECONDS),
    ]
    expected = [(999, 2), (3000, 1), (3001, 1), (10**9, 2)]
    if links == 2:
        block = files.packet_block(datagram(3, 2), ticks=second * 10**6 + 2)
        contents.append(files.section() + files.interface(101) + block)
        expected.insert(1, (2000, 3))
    names = [path.name for path in written(tmp_path, contents)]
    said = run("multiview", *names, "-o", "bundle", "--views", 2).stderr
    assert f"from {len(names)} files" in said
    assert ("2 link types" in said) == (links == 2)
    assert run("evaluate", *names, "bundle").returncode == 0
    assert "is not a release of" in run("evaluate", names[0], "bundle").stderr
    run("views", "bundle", "-o", "views")
    run("reveal", "bundle.secret.json", "views", "-o", "real")
    with PcapReader("real") as packets:
        found = [(round((p.time - second) * 10**9), p[IP].src) for p in packets]
    assert found == [(time, f"10.1.{host}.5") for time, host in expected]
    assert (Path("real").read_bytes()[:4] == b"\n\r\r\n") == (links == 2)


@given(
    st.lists(st.lists(st.integers(0, 9), max_size=8), min_size=2, max_size=5), st.integers(1, 90)
)
def test_joining_is_a_plain_merge_wherever_batches_end(tmp_path_factory, times, batch_bytes):
    lists = [[(t, 0, bytes([n, k])) for k, t in enumerate(own)] for n, own in enumerate(times)]
    paths = written(tmp_path_factory.mktemp("join"), [*map(timed_pcap, lists)])
    # A packet's time counts as no later than both of the next two have it.
    believed = [
        [(min(t, max(own[k + 1 : k + 3], default=t)), bytes([n, k])) for k, t in enumerate(own)]
        for n, own in enumerate(times)
    ]
    queues, expected = sorted(filter(None, believed), key=lambda own: own[0][0]), []
    while queues := [*filter(None, queues)]:
        expected.append(min(queues, key=lambda own: own[0][0]).pop(0)[1])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "BATCH_BYTES", batch_bytes)
        found = [
            batch.data[start : start + 2].tobytes()
            for batch in joined.JoinedCapture(paths).batches()
            for start in batch.packets[:, records.OFFSET]
        ]
    assert found == expected


@pytest.mark.parametrize("wrong", [0, 4_000_000_000])
@pytest.mark.parametrize("place", [4, 5])
def test_one_packets_wrong_clock_does_not_move_its_file(tmp_path, wrong, place):
    packets = [(1_700_000_000 + n, 0, framed(1, n)) for n in range(12)]
    packets[place] = (wrong, *packets[place][1:])
    pieces = [packets, packets[:4], packets[4:8], packets[8:]]
    paths = written(tmp_path, [*map(timed_pcap, pieces)])
    if (wrong, place) == (0, 4):  # A file's first packet can go ahead, as nothing holds it back.
        paths[0].write_bytes(timed_pcap([packets[4], *packets[:4], *packets[5:]]))
    assert bundled(paths[1:], "pieces")[1] == bundled(paths[:1], "whole")[1]


def test_too_many_captures_of_one_time_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(merging, "MOST_AT_ONCE", 2)
    paths = written(
        tmp_path, [timed_pcap([(n, 0, framed(1, 1)), (9, 0, framed(1, 1))]) for n in range(3)]
    )
    with pytest.raises(InputError, match="mergecap"):
        bundled(paths, "bundle")
    assert sorted(tmp_path.iterdir()) == paths


def flows(first, stop):
    rows = range(first, stop)
    return pd.DataFrame(
        {
            "src_ip": [f"10.1.{n % 7}.{n}" for n in rows],
            "peer": [f"192.0.2.{n}" if n < 20 else "" for n in rows],
            "uid": [f"C{n}x" for n in rows],
            "dst_port": [n if n % 2 else 80 for n in rows],
        }
    )


@pytest.mark.parametrize("ending", [".csv", ".parquet"])
def test_tables_join_as_their_rows_would(tmp_path, ending):
    frames = [flows(0, 30), flows(0, 20), flows(20, 20), flows(20, 30).iloc[:, ::-1]]
    paths = [tmp_path / f"{number}{ending}" for number in range(4)]
    for frame, path in zip(frames, paths, strict=True):
        getattr(frame, f"to_{ending[1:]}")(path, index=False)
    whole, expected = bundled(paths[:1], "whole")
    made, found = bundled(paths[1:], "pieces")
    assert found == expected
    assert made.summary == whole.summary
    assert made.summary.mapped == ("src_ip", "peer")
    assert sharekit.evaluate(paths[1:], made.bundle).verdict == "pass"
    if ending == ".parquet":
        assert pyarrow.parquet.ParquetFile(made.bundle / "seed.parquet").num_row_groups == 1
    real = getattr(pd, f"read_{ending[1:]}")(revealed(made)).fillna("")
    assert real.drop(columns="uid").equals(frames[0].drop(columns="uid"))


def test_json_files_may_have_other_keys(tmp_path):
    rows = [{"src_ip": "10.0.0.1", "bytes": 5}, {"dst_ip": "10.0.0.2", "src_ip": "10.9.0.1"}]
    made, _ = bundled(written(tmp_path, [*map(json.dumps, rows)], ".jsonl"), "bundle")
    assert [*map(json.loads, revealed(made).read_text().splitlines())] == rows


def test_files_that_do_not_belong_together_are_refused(tmp_path, office):
    one, other = written(
        tmp_path, ["src_ip,bytes\n10.0.0.1,5\n", "src_ip,pkts\n10.0.0.1,5\n"], ".csv"
    )
    (link := tmp_path / "link.csv").symlink_to(one)
    for paths, message in (
        ([one, other], r"part1.csv: only one .* 'bytes'"),
        ([one, office], "give one kind"),
        ([one, link], "given twice"),
        ([], "no input"),
    ):
        with pytest.raises((InputError, UsageError), match=message):
            sharekit.multiview(paths, tmp_path / "bundle")
    assert sorted(tmp_path.iterdir()) == [link, one, other]


def test_files_that_share_a_job_come_out_as_they_do_alone(tmp_path, key, office, release):
    paths = written(tmp_path, [files.pcap([frame]) for frame in files.read_frames(office)[:70]])
    for file in sharekit.anonymize(paths, tmp_path / "out", key=key).files[::9]:
        alone = release(file.source)
        assert (file.summary, file.output.read_bytes()) == (
            alone.summary,
            alone.output.read_bytes(),
        )


def test_a_day_of_files_gets_one_summary(tmp_path, key, run):
    paths = written(tmp_path, [timed_pcap([(9, 0, framed(1, 1))] * 2)] * 12)
    paths[7].write_bytes(paths[7].read_bytes()[:-1])
    said = run("anonymize", *(path.name for path in paths), "--key", key, "-o", "out").stderr
    assert said.startswith("Wrote 23 packets to 12 files in out\n")
    assert said.count("Mapped:") == 1
    assert "Truncated:       part7.pcap\n" in said
