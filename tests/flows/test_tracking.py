"""Which packets make a flow, and what is said about it."""

import math
import struct
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sharekit
from sharekit.ingest.traffic.simulate import simulate
from tests.captures import files
from tests.flows.packets import CLIENT, EPOCH, SERVER, capture, dialogue, icmp, ip, tcp, udp


def test_every_column_of_a_connection(flows_of):
    frames = [tcp("S"), tcp("SA", back=True), tcp("PA", 100), tcp("FA", 7, back=True), tcp("FA")]
    assert flows_of(*enumerate(frames)).to_dict("records") == [
        {
            "start": EPOCH, "duration": 4, "protocol": "tcp", "state": "SF",
            "src_addr": CLIENT, "src_port": 40_000, "dst_addr": SERVER, "dst_port": 80,
            "src_packets": 3, "dst_packets": 2, "src_bytes": 262, "dst_bytes": 115,
            "src_payload_bytes": 100, "dst_payload_bytes": 7,
            "src_tcp_flags": 27, "dst_tcp_flags": 19,
            "icmp_type": 0, "icmp_code": 0, "end_reason": "closed",
        }
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("state", "packets"),
    [
        ("S0", ">S >S"),
        ("S1", ">S <SA >A <PA"),
        ("S1", ">S <S >SA <SA"),
        ("S1", ">S <RA >S <SA >A"),
        ("SF", ">S <SA >A >FA <FA >A"),
        ("SF", ">S <SA >A >FA <FA >R"),
        ("SF", ">PA <FA >FA"),
        ("REJ", ">S <RA >S <RA"),
        ("S2", ">S <SA >FA <A"),
        ("S3", ">S <SA <FA >A"),
        ("RSTO", ">S <SA >R <R"),
        ("RSTR", ">S <SA >FA <R"),
        ("RSTOS0", ">S >R"),
        ("RSTRH", "<SA <R"),
        ("SH", ">S >F"),
        ("SHR", "<SA <FA"),
        ("OTH", "<PA >A"),
    ],
)
def test_tcp_states(flows_of, state, packets):
    table = flows_of(*dialogue(packets))
    assert table[["state", "src_addr"]].values.tolist() == [[state, CLIENT]]


def test_a_new_request_on_the_same_ports_is_a_new_flow(flows_of):
    table = flows_of(*dialogue(">S <SA >A"), (1, tcp("S", seq=9)), (2, tcp("S", seq=9)))
    assert table[["state", "end_reason"]].values.tolist() == [["S1", "reused"], ["S0", "eof"]]


def test_the_active_timeout_keeps_sides_and_state(flows_of):
    ports = (80, 40_000)  # They suggest the wrong sides.
    frames = [tcp(f, back=f in ("SA", "A"), ports=ports) for f in ("S", "SA", "PA", "A", "A")]
    table = flows_of(*enumerate(frames), active_timeout=3)
    assert table[["src_port", "state", "src_tcp_flags", "end_reason"]].values.tolist() == [
        [80, "S1", 26, "active"],
        [80, "S1", 0, "eof"],
    ]


def test_a_closed_connection_waits_a_tenth_of_the_idle_timeout(flows_of):
    table = flows_of(*dialogue(">S <SA >R"), (10, tcp("A")), (23, tcp("A")))
    assert list(table["src_packets"]) == [3, 1]


@given(
    st.lists(st.tuples(st.integers(0, 8), st.integers(0, 3), st.booleans()), max_size=40),
    st.sampled_from([2, 5, math.inf]),
    st.sampled_from([4, 15, math.inf]),
)
def test_timeouts_agree_with_a_naive_loop(tmp_path_factory, packets, idle, active):
    now, timed, expected, current = 0, [], [], {}
    for gap, peer, back in packets:
        now += gap
        timed.append((now, udp(back=back, ports=(5_000 + peer, 53))))
        flow = current.get(peer)
        if not flow or now - flow[1] > idle or now - flow[0] >= active:
            expected.append(flow := [now, now, 5_000 + peer, 0, 0])
        current[peer], flow[1] = flow, now
        flow[3 + back] += 1
    path = capture(tmp_path_factory.getbasetemp() / "timeouts.pcap", timed)
    table = sharekit.flows(path, idle_timeout=idle, active_timeout=active).table
    table = table.assign(first=table["start"] - EPOCH, last=lambda t: t["first"] + t["duration"])
    columns = ["first", "last", "src_port", "src_packets", "dst_packets"]
    assert table[columns].values.tolist() == expected


def test_icmp_pairs_replies_and_ignores_quotes(flows_of):
    error = icmp(3, 3, back=True, body=udp()[14:])
    table = flows_of(*enumerate([icmp(8), icmp(0, back=True), error]))
    columns = ["protocol", "src_addr", "icmp_type", "icmp_code", "src_packets", "dst_packets"]
    assert table[columns].values.tolist() == [
        ["icmp", CLIENT, 8, 0, 1, 1],
        ["icmp", SERVER, 3, 3, 1, 0],
    ]


def test_later_fragments_are_a_flow_without_ports(flows_of):
    first = ip(CLIENT, SERVER, 17, struct.pack(">4H", 999, 53, 40, 0) + bytes(16), fragment=0x2000)
    table = flows_of((0, first), (1, ip(CLIENT, SERVER, 17, bytes(range(16)), fragment=3)))
    assert table[["dst_port", "src_payload_bytes"]].values.tolist() == [[53, 16], [0, 16]]


def test_a_tunnel_counts_once_as_its_contents_or_as_itself(flows_of):
    frame = ip("192.0.2.1", "192.0.2.2", 41, tcp("S", hosts=("2001:db8::1", "2001:db8::2"))[14:])
    columns = ["protocol", "dst_addr", "src_bytes"]
    assert flows_of((0, frame))[columns].values.tolist() == [["tcp", "2001:db8::2", 94]]
    assert flows_of((0, frame), outer=True)[columns].values.tolist() == [["ip41", "192.0.2.2", 94]]


def test_each_interface_has_its_own_clock(tmp_path):
    binary = files.option(9, b"\x8a") + files.option(14, struct.pack("<q", EPOCH))
    content = [files.section(), files.interface(1, options=files.option(9, b"\x09"))]
    content += (
        files.interface(1, options=binary),
        files.packet_block(udp(), 0, EPOCH * 10**9 + 1000),
    )
    content.append(files.packet_block(udp(back=True), 1, 1024 + 512))
    (tmp_path / "in").write_bytes(b"".join(content))
    table = sharekit.flows(tmp_path / "in").table
    assert table[["start", "duration"]].values.tolist() == [[EPOCH + 1e-6, 1.499999]]


def test_rotated_files_are_one_stream_in_any_order(tmp_path):
    timed = dialogue(">S <SA >A >PA <PA >FA <FA >A")
    parts = [capture(tmp_path / f"{9 - at}.pcap", timed[at : at + 3]) for at in (6, 0, 3)]
    result = sharekit.flows([*parts, capture(tmp_path / "empty.pcap", [])])
    whole = sharekit.flows(capture(tmp_path / "whole.pcap", timed))
    pd.testing.assert_frame_equal(result.table, whole.table)
    assert (result.flows, result.packets, result.notes) == (1, 8, ())


@pytest.mark.parametrize("batch_bytes", [200, 1 << 20])
def test_files_of_one_period_are_merged(tmp_path, monkeypatch, batch_bytes):
    monkeypatch.setattr("sharekit.ingest.capture.reader.BATCH_BYTES", batch_bytes)
    talk = dialogue(">S <SA >A >PA <PA >FA <FA >A")
    timed = [(200 * n + at, frame) for n in range(40) for at, frame in talk]
    # Taps that each saw a part, and were rotated at different times.
    parts = [timed[1::3][:50], timed[2::3], timed[::3][20:], timed[1::3][50:], timed[::3][:20]]
    taps = [capture(tmp_path / f"{n}.pcap", part) for n, part in enumerate(parts)]
    result, whole = sharekit.flows(taps), sharekit.flows(capture(tmp_path / "whole.pcap", timed))
    pd.testing.assert_frame_equal(result.table, whole.table)
    assert (result.flows, result.packets, "were merged" in result.notes[0]) == (40, 320, True)
    monkeypatch.setattr("sharekit.ingest.capture.merging.MOST_AT_ONCE", 2)
    with pytest.raises(sharekit.InputError, match="mergecap"):
        sharekit.flows(taps)


@pytest.mark.parametrize("wrong", [-EPOCH, 10**6])
def test_one_packets_wrong_clock_does_not_part_two_taps(tmp_path, wrong):
    talk = dialogue(">S <SA >A >PA <PA >FA <FA >A")
    timed = [(200 * n + at, frame) for n in range(5) for at, frame in talk]
    first = [*timed[:20:2], (wrong, udp()), *timed[20::2]]
    taps = [capture(tmp_path / f"{n}.pcap", part) for n, part in enumerate([first, timed[1::2]])]
    table = sharekit.flows(taps).table.query("protocol == 'tcp'")
    assert table[["src_packets", "dst_packets", "state"]].values.tolist() == [[5, 3, "SF"]] * 5


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """Many short flows, a thousand a second, beside one that lasts throughout."""

    def write(flows):
        path = capture(tmp_path_factory.mktemp("crowd") / "in.pcap", [(0, udp())])
        content = path.read_bytes()
        records = np.tile(np.frombuffer(content[24:], np.uint8), (flows, 1))
        number = np.arange(flows)
        times = np.column_stack([EPOCH + number // 1_000, number % 1_000 * 1_000])
        records[:, :8] = times.astype("<u4").view(np.uint8)
        records[:, 42:46] = (number * (number % 500 > 0)).astype(">u4")[:, None].view(np.uint8)
        path.write_bytes(content[:24] + records.tobytes())
        return path

    return write


def test_memory_follows_the_active_flows_and_order_survives_a_long_one(crowd, tmp_path):
    sharekit.flows(crowd(20_000), tmp_path / "out.csv")  # Compiles.
    peaks = []
    for flows in (100_000, 400_000):
        path = crowd(flows)
        tracemalloc.start()
        result = sharekit.flows(path, tmp_path / "out.csv", idle_timeout=2)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]
    table = pd.read_csv(result.output, usecols=["start", "src_packets"])
    assert list(table["src_packets"]) == [800] + [1] * 399_200
    assert (table["start"].diff()[1:] > 0).all()


def test_a_table_that_grows_loses_nothing(tmp_path):
    simulation = simulate(20_000, duration_s=5)
    packets = simulation.write(tmp_path / "in.pcap")
    result = sharekit.flows(tmp_path / "in.pcap", idle_timeout=math.inf)
    counts = result.table["src_packets"] + result.table["dst_packets"]
    assert result.packets_in_flows == packets
    assert sorted(counts) == sorted(simulation.series.lengths)


@given(st.lists(st.tuples(st.integers(24, 10_000), st.integers(0, 255)), max_size=60))
def test_damage_gives_flows_or_a_clear_error(office, tmp_path_factory, changes):
    content = bytearray(office.read_bytes())
    for at, value in changes:
        content[24 + at % (len(content) - 24)] = value
    path = tmp_path_factory.getbasetemp() / "damaged.pcap"
    path.write_bytes(content)
    try:
        result = sharekit.flows(path)
    except sharekit.InputError:
        return
    assert result.flows <= result.packets_in_flows <= result.packets
    assert (result.table.select_dtypes("number") >= 0).all(axis=None)
