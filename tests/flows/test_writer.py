"""Series as captures and packet tables, judged by tshark and scapy."""

import io
from dataclasses import fields, replace
from ipaddress import ip_address, ip_network

import numpy as np
import pandas as pd
import pytest
from scapy.layers.inet import IP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader

import sharekit
from sharekit.ingest.flows.output import to_frame
from sharekit.ingest.traffic.packets import lay_out
from sharekit.ingest.traffic.profiles import PROFILES
from sharekit.ingest.traffic.series import Series
from sharekit.ingest.traffic.simulate import simulate
from sharekit.ingest.traffic.writer import packet_table, write_pcap

POOLS = {4: ip_network("198.18.0.0/15"), 6: ip_network("2001:db8::/32")}
FAULTS = "_ws.malformed || _ws.expert.severity == error"
CHECKSUMS = [f"-o{protocol}.check_checksum:TRUE" for protocol in ("ip", "tcp", "udp")]


def arbitrary(protocols):
    """What an untrained model might give, in the narrow types that it might use."""
    random, count = np.random.default_rng(0), len(protocols)
    lengths = random.integers(1, 6, count)
    packets = lengths.sum()
    return Series(
        protocol=np.array(protocols, np.uint8),
        ip_version=random.choice([4, 6], count).astype(np.uint8),
        src_port=random.choice([0, 53, 40_000], count).astype(np.uint16),
        dst_port=random.choice([0, 53, 80, 123, 443, 445, 4789, 65_535], count).astype(np.uint16),
        start_ns=1_700_000_000 * 10**9 + random.integers(10**9, size=count),
        lengths=lengths.astype(np.int16),
        sizes=random.choice([-1, 0, 0, 1, 3, 500, 70_000], packets).astype(np.int32),
        gaps_ns=random.choice([-5, 0, 10**6, 10**9], packets),
        directions=random.integers(2, size=packets).astype(np.int8),
        flags=random.integers(256, size=packets).astype(np.uint8),
    )


def written(path, series):
    with path.open("wb") as file:
        assert write_pcap(file, lay_out(series, seed=0)) == series.lengths.sum()
    return path


def test_no_series_makes_a_malformed_packet(tmp_path, tshark):
    series = arbitrary([6, 17] * 300 + [*range(256)] * 4)
    path = written(tmp_path / "out.pcap", series)
    assert tshark(path, *CHECKSUMS, "-Y", FAULTS) == ""
    assert sharekit.flows(path).packets_in_flows == series.lengths.sum()


def test_checksums_are_scapys_for_a_payload_of_zeros(tmp_path):
    series = arbitrary([6, 17, 1, 58] * 15)
    versions = np.select([series.protocol == 1, series.protocol == 58], [4, 6], [4, 6, 6] * 20)
    series = replace(series, ip_version=versions, dst_port=series.dst_port * 0 + 9)
    series = replace(series, src_port=series.dst_port, sizes=np.minimum(series.sizes, 501))
    with RawPcapReader(str(written(tmp_path / "out.pcap", series))) as reader:
        frames = [frame.ljust(record.wirelen, b"\0") for frame, record in reader]
    for frame in frames:
        packet = Ether(frame)
        assert isinstance(packet.payload, IP | IPv6)
        for layer in (packet.payload, packet.payload.payload):
            for name in {"chksum", "cksum"} & layer.fields.keys():
                delattr(layer, name)
        assert bytes(packet) == frame


def test_the_table_is_the_capture_and_tcp_adds_up(simulated, tshark):
    simulation, path = simulated
    names = ["frame.time_epoch", "_ws.col.Source", "tcp.srcport", "tcp.len", "tcp.seq_raw"]
    names += ["tcp.ack_raw", "_ws.malformed", "tcp.analysis.lost_segment"]
    names += ["tcp.analysis.ack_lost_segment", "tcp.analysis.retransmission", "tcp.flags.syn"]
    text = tshark(path, "-c8000", "-Tfields", "-Eheader=y", *(f"-e{name}" for name in names))
    seen = pd.read_csv(io.StringIO(text), sep="\t")
    table = to_frame(packet_table(lay_out(simulation.series, seed=1, hosts=simulation.hosts)))
    assert table["time"].is_monotonic_increasing
    table = table[: len(seen)]
    assert (seen[names[0]] - table["time"]).abs().max() < 5e-7
    assert list(seen[names[1]]) == list(table["src_addr"])
    is_tcp = table["protocol"] == "tcp"
    ours = table.loc[is_tcp, ["src_port", "payload_bytes", "tcp_seq", "tcp_ack"]]
    assert (seen.loc[is_tcp, names[2:6]].values == ours.values).all()
    assert seen[names[6:9]].isna().all(axis=None)
    assert (seen.loc[seen[names[9]].notna(), "tcp.flags.syn"] == 1).all()


def test_a_connection_by_hand():
    flags = [2, 2, 18, 16, 24, 24, 17, 17, 17, 16, 2, 18]
    directions = [0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1]
    sizes = [0, 0, 0, 0, 10, 7, 0, 0, 0, 0, 0, 0]
    values = ([6], [4], [40_000], [80], [0], [12], sizes, [1_000] * 12, directions, flags)
    (packets,) = lay_out(Series(*map(np.array, values)), seed=0)
    a, b, c, d = packets.sequence[[0, 2, 10, 11]]
    assert len({a, b, c, d}) == 4
    assert list(zip(packets.sequence, packets.acknowledgment, strict=True)) == [
        (a, 0), (a, 0), (b, a + 1), (a + 1, b + 1), (a + 1, b + 1), (b + 1, a + 11),
        (a + 11, b + 8), (a + 11, b + 8), (b + 8, a + 12), (a + 12, b + 9), (c, 0), (d, c + 1),
    ]  # fmt: skip


def test_equal_series_get_distinct_invented_tuples():
    series = arbitrary([1] * 3_000)
    table = to_frame(packet_table(lay_out(series)))
    pairs = {frozenset(pair) for pair in table[["src_addr", "dst_addr"]].values}
    assert len(pairs) == len(series)
    assert all(host in POOLS[host.version] for pair in pairs for host in map(ip_address, pair))
    with pytest.raises(ValueError, match="own 5-tuple"):
        next(lay_out(series, hosts=np.ones((2, len(series)), np.int64)))


def test_no_series_are_an_empty_capture(tmp_path):
    series = Series(*[np.zeros(0, np.int64)] * len(fields(Series)))
    assert sharekit.flows(written(tmp_path / "out.pcap", series)).packets == 0


def test_the_simulator_is_seeded_and_varied(simulated):
    simulation, path = simulated
    series = simulation.series
    assert (simulate(1_500, seed=1, duration_s=60).series.gaps_ns == series.gaps_ns).all()
    assert set(simulation.profiles) == set(PROFILES)
    assert {"SF", "S0", "REJ", "RSTO", "RSTR", "S1"} <= set(sharekit.flows(path).table["state"])
    sizes = np.log(series.sizes[simulation.profiles[series.owners] == "voice"])
    assert np.corrcoef(sizes[1:], sizes[:-1])[0, 1] == pytest.approx(0.95, abs=0.05)
    assert len(simulate(1).series) == 1
