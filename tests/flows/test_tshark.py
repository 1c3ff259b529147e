"""Packets and bytes, in each direction, against tshark."""

import subprocess
from collections import defaultdict
from ipaddress import ip_address

import numpy as np
import pandas as pd
from scapy.layers.inet import IP, UDP, IPOption_LSRR, IPOption_NOP, IPOption_SSRR
from scapy.layers.inet6 import IPv6, IPv6ExtHdrRouting, IPv6ExtHdrSegmentRouting

import sharekit
from tests.captures.files import pcap
from tests.flows.conversations import OPTIONS, agree, by_flows, by_tshark

CUT_OPTIONS, NETLINK = "libtrace_fragtest.pcap.gz", "ppp_microsecs_big_endian.pcap"


def assert_agreement(sources, text):
    """tshark lists a tunnel and also its contents."""
    theirs = by_tshark(text)
    inner, outer = (
        by_flows(pd.concat(sharekit.flows(path, outer=outer).table for path in sources))
        for outer in (False, True)
    )
    assert [key for key in theirs if not agree(theirs[key], inner.get(key, outer.get(key)))] == []
    assert [key for key in outer if key not in theirs and key[1][1] + key[2][1]] == []
    return len(theirs)


def test_the_public_captures(data, tshark, tmp_path):
    sources = sorted([*data.glob("pcap/small/*"), *data.glob("pcap/large/*")])
    sources = [path for path in sources if path.name not in (CUT_OPTIONS, NETLINK)]
    # One run of tshark for all of them. mergecap copies only one section of a pcapng file.
    plain = [path for path in sources if path.suffix != ".pcapng"]
    subprocess.run(["mergecap", "-a", "-w", tmp_path / "all.pcapng", *plain], check=True)
    with (tmp_path / "all.pcapng").open("ab") as file:
        file.writelines(path.read_bytes() for path in sources if path not in plain)
    assert assert_agreement(sources, tshark(tmp_path / "all.pcapng", *OPTIONS)) > 1_500


def test_bytes_are_exact_even_where_tcp_options_are_cut(data, tshark):
    """tshark's conversations miss such packets, so its fields are added up here."""
    path, theirs = data / "pcap" / "large" / CUT_OPTIONS, defaultdict(lambda: np.zeros(2, int))
    names = ["ip.src", "tcp.srcport", "ip.dst", "tcp.dstport", "frame.len"]
    options = ["-oip.defragment:FALSE", "-Ytcp && !icmp", "-Tfields", "-Eoccurrence=l"]
    for line in tshark(path, *options, *(f"-e{name}" for name in names)).splitlines():
        a, a_port, b, b_port, size = line.split("\t")
        theirs["tcp", (ip_address(a), int(a_port)), (ip_address(b), int(b_port))] += 1, int(size)
    ours = by_flows(
        sharekit.flows(path).table.query("protocol == 'tcp' and src_port + dst_port > 0")
    )
    assert {k: list(v) for k, v in ours.items()} == {k: list(v) for k, v in theirs.items()}


def test_the_example_and_simulated_captures(office, simulated, tshark):
    for path in (office, simulated[1]):
        assert assert_agreement([path], tshark(path, *OPTIONS)) > 20


def test_source_routes_count_for_their_final_destination(tshark, tmp_path):
    hops, hops6 = ["10.0.0.3", "10.0.0.4"], ["2001:db8::3", "2001:db8::4"]
    headers = [
        IP(
            src="10.0.0.1",
            dst="10.0.0.2",
            options=[IPOption_NOP(), route(routers=hops, pointer=at)],
        )
        for route in (IPOption_LSRR, IPOption_SSRR)
        for at in (4, 12)
    ] + [
        IPv6(src="2001:db8::1", dst="2001:db8::2") / route(addresses=hops6, segleft=left)
        for route in (IPv6ExtHdrRouting, IPv6ExtHdrSegmentRouting)
        for left in (0, 1)
    ]
    frames = [header / UDP(sport=5_000 + n, dport=9) for n, header in enumerate(headers)]
    (path := tmp_path / "routes.pcap").write_bytes(pcap(frames, link=101))
    assert assert_agreement([path], tshark(path, *OPTIONS)) == 8
