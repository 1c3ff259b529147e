"""A capture as series. The privacy unit of `synth` rests on these."""

import struct
from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sharekit.ingest.traffic.series import read_series
from tests.flows.packets import CLIENT, SERVER, capture, icmp, ip, tcp, udp

SECOND = 10**9


def described(series):
    """Every value of every series, without their order."""
    attributes = (series.protocol, series.ip_version, series.src_port, series.dst_port)
    packets = np.column_stack([series.sizes, series.gaps_ns, series.directions, series.flags])
    return Counter(
        (*(int(values[n]) for values in (*attributes, series.start_ns)), *map(tuple, own.tolist()))
        for n, own in enumerate(np.split(packets, series.firsts[1:])[: len(series)])
    )


def test_a_series_outlasts_closing_and_any_silence(tmp_path):
    timed = [(0, tcp("S")), (1, udp(5)), (2, tcp("RA", back=True)), (90_000, tcp("S", seq=7))]
    timed += (90_001, tcp("PA", 300, back=True)), (90_002, tcp("FA"))
    series = read_series(capture(tmp_path / "in.pcap", timed), 4)
    start = 1_700_000_000 * SECOND
    packets = [(0, 0, 0, 2), (0, 2 * SECOND, 1, 20), (0, 89_998 * SECOND, 0, 2)]
    assert described(series) == {
        (6, 4, 40_000, 80, start, *packets, (300, SECOND, 1, 24)): 1,
        (17, 4, 40_000, 53, start + SECOND, (5, 0, 0, 0)): 1,
    }


def _fragments(port):
    def make(flags, size, back):
        first = struct.pack(">4H", port, 53, 100, 0) + bytes(8)
        return ip(CLIENT, SERVER, 17, bytes(size) if back else first, 2 if back else 0x2000)

    return make


# Each makes one 5-tuple's packets. They share hosts, ports, fragment ids and a tunnel.
UNITS = [
    lambda flags, size, back: tcp(flags, size, back=back),
    lambda flags, size, back: tcp(flags, size, back=back, ports=(80, 40_000)),
    lambda flags, size, back: tcp(flags, size, back=back, hosts=("::a00:9", "::a00:1")),
    lambda flags, size, back: udp(size, back=back, ports=(40_000, 80)),
    lambda flags, size, back: icmp(len(flags) * 3, back=back, body=tcp(flags)[14:]),
    lambda flags, size, back: ip(CLIENT, SERVER, 4, udp(size, back=back, ports=(1, 2))[14:]),
    lambda flags, size, back: ip(CLIENT, SERVER, 4, udp(size, back=back, ports=(1, 3))[14:]),
    _fragments(7_000),
    _fragments(7_001),
]
PACKET = st.tuples(
    st.integers(0, len(UNITS) - 1),
    st.integers(0, 5_000),  # Times are in no order.
    st.booleans(),  # Which of two files holds it.
    st.tuples(st.sampled_from(["S", "SA", "A", "FA", "R"]), st.integers(0, 99), st.booleans()),
)


@given(st.lists(PACKET, min_size=1, max_size=40), st.integers(1, 5))
def test_neighbouring_captures_differ_by_one_series(tmp_path_factory, packets, max_length):
    def read(wanted):
        files = [[], []]
        for unit, time, file, details in packets:
            if wanted(unit):
                files[file].append((time, UNITS[unit](*details)))
        folder = tmp_path_factory.getbasetemp()
        paths = [capture(folder / f"neighbour{n}.pcap", timed) for n, timed in enumerate(files)]
        return described(read_series(paths, max_length))

    whole = read(lambda unit: True)
    for chosen in {packet[0] for packet in packets}:
        alone = read(chosen.__eq__)
        assert alone.total() <= 1
        assert whole == read(chosen.__ne__) + alone


def test_no_packets_are_no_series(tmp_path):
    series = read_series(capture(tmp_path / "in.pcap", [(0, bytes(60))]), 8)
    assert len(series) == len(series.sizes) == 0


def test_simulated_series_come_back_from_their_capture(simulated):
    simulation, path = simulated
    assert described(read_series(path, 10_000)) == described(simulation.series)
    cut = read_series(path, 8)
    assert sorted(cut.lengths) == sorted(np.minimum(simulation.series.lengths, 8))
