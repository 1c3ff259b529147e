import os
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sharekit.anonymize.rewrite.policy import Policy
from tests.captures import files, planted, properties

choices = st.binary(min_size=48, max_size=48)
flags = st.integers(0, 255)
edits = st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), max_size=6)


def edited(data, changes):
    data = bytearray(data)
    for position, value in changes:
        data[position % len(data)] = value
    return bytes(data)


@settings(max_examples=300)
@given(choices, st.none() | st.integers(0, 400), flags)
def test_no_planted_value_survives(choices, snap, flags):
    properties.check_planted(choices, snap, flags)


def test_no_planted_value_survives_any_snap_length():
    random = Random(0)
    for _ in range(60):
        link, frame = planted.Builder(random.randbytes(48)).frame()
        assert planted.leaks(frame)
        cut = [files.pcap([frame], link, snap=snap)[24:] for snap in range(len(frame))]
        content = files.pcap([], link) + b"".join(cut)
        assert not planted.leaks(properties.rewritten(content, Policy())[0])


@settings(max_examples=300)
@given(choices, edits, st.integers(0, 600), flags)
def test_damaged_frames(choices, changes, snap, flags):
    link, frame = planted.Builder(choices).frame()
    properties.check_any_file(files.pcap([edited(frame, changes)], link, snap=snap), flags)


@settings(max_examples=300)
@given(st.booleans(), edits, st.integers(0, 500), flags)
def test_damaged_files(pcapng, changes, length, flags):
    _, frame = planted.Builder(b"").frame()
    blocks = files.section() + files.interface(1) + files.packet_block(frame) * 2
    content = blocks if pcapng else files.pcap([frame] * 2)
    properties.check_any_file(edited(content, changes)[:length], flags)


@given(st.binary(max_size=200), flags)
def test_arbitrary_bytes(data, flags):
    properties.check_any_file(data, flags)
    properties.check_any_frame(data, flags)


@pytest.mark.parametrize("constant_circuits", [False, True])
def test_tshark_reads_every_nesting_to_the_same_depth(tmp_path, tshark, constant_circuits):
    random, links = Random(1), properties.LINK_TYPES
    content = files.section() + b"".join(map(files.interface, links))
    for _ in range(500):
        link, frame = planted.Builder(random.randbytes(48)).frame()
        content += files.packet_block(frame, links.index(link))
    released, summary = properties.rewritten(content, Policy(constant_circuits=constant_circuits))
    (tmp_path / "in").write_bytes(content)
    (tmp_path / "out").write_bytes(released)

    fields = (
        "-Tfields",
        "-eframe.len",
        "-etcp.dstport",
        "-eudp.dstport",
        "-eip.ttl",
        "-eipv6.hlim",
    )
    before, after = (tshark(tmp_path / name, *fields).splitlines() for name in ("in", "out"))
    assert before == after
    assert sum(str(planted.INNER_PORT) in line for line in after) > 450
    assert summary.malformed == summary.unknown_protocol == summary.cut_short == 0
    wrong = "ip.checksum.status == 0"
    assert tshark(tmp_path / "out", "-oip.check_checksum:TRUE", "-Y", wrong) == ""


def test_compiled_kernels_stay_in_bounds(tmp_path, office):
    command = [sys.executable, "-m", "tests.captures.fuzz", tmp_path, office, "--replay"]
    # Optimizing the checked code would take longer than running it.
    options = {"cwd": Path(__file__).parents[2], "env": os.environ | {"NUMBA_OPT": "0"}}
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.stdout == "401 inputs passed\n", done.stderr
