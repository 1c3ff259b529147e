import gzip
import ipaddress
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sharekit.errors import InputError, UsageError
from sharekit.outsource.schedule import Span
from sharekit.outsource.series import SeriesList, read_series
from tests.kdd import ROOT
from tests.outsourcing.exchange import HOSTS, START, counted, write_capture


def test_counts_have_the_declared_shape_and_clip():
    truth = np.random.default_rng(0).poisson(6, (3, 12))
    write_capture("a.pcap", truth)
    Path("b.gz").write_bytes(gzip.compress(Path("a.pcap").read_bytes()))
    counts, tally = counted(
        ["a.pcap", "b.gz"], [HOSTS[2], "silent", HOSTS[0]], Span(START + 2, 2, 4), 26
    )
    pairs = 2 * truth[:, 2:10].reshape(3, 4, 2).sum(axis=2)
    assert counts.tolist() == np.minimum([pairs[2], [0] * 4, pairs[0]], 26).tolist()
    assert tally.of_other_series == pairs[1].sum()
    assert tally.cells_over_max_count == (pairs[[0, 2]] > 26).sum() > 0


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
@pytest.mark.parametrize("form", ["pcap", "nsecpcap", "pcapng"])
def test_bytes_by_destination_are_those_of_tshark(form):
    subprocess.run(["editcap", "-F", form, ROOT / "examples/office.pcap", "c"], check=True)
    fields = ("frame.time_epoch", "frame.len", "frame.protocols", "ip.dst", "ipv6.dst")
    command = ["tshark", "-r", "c", "-Tfields", "-Eoccurrence=f", *(f"-e{f}" for f in fields)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    expected = {}
    for time, size, protocols, four, six in (line.split("\t") for line in lines):
        if outer := next((p for p in protocols.split(":") if p in ("ip", "ipv6")), None):
            cell = (four if outer == "ip" else six, int(float(time)))
            expected[cell] = expected.get(cell, 0) + int(size)
    names, start = sorted({name for name, _ in expected}), min(time for _, time in expected)
    counts, _ = counted("c", names, Span(start, 1, 3_600), by="destination", sum="bytes")
    assert {(names[s], start + w): counts[s, w] for s, w in np.argwhere(counts)} == expected


@given(
    st.lists(st.tuples(st.integers(0, 15), st.integers(0, 4), st.booleans()), max_size=8),
    st.booleans(),
)
def test_an_address_belongs_to_its_longest_prefix(prefixes, others):
    def network(value, bits, six):
        return ipaddress.ip_network((address(value, six), 4 * six + 4 + bits), strict=False)

    def address(value, six):
        return ipaddress.IPv6Address(value << 116) if six else ipaddress.IPv4Address(value << 24)

    networks = list({network(*prefix) for prefix in prefixes})
    series = SeriesList([*map(str, networks), *["*"] * others])
    addresses = [address(value, six) for value in range(20) for six in (False, True)]
    found = series.of_texts([f" {one.exploded.upper()}" for one in addresses])
    for one, number in zip(addresses, found, strict=True):
        holders = sorted((n for n in networks if one in n), key=lambda n: n.prefixlen)
        assert number == (
            networks.index(holders[-1]) if holders else len(networks) if others else -1
        )


@pytest.mark.parametrize(
    "text",
    [
        "web,Servers\n10.0.0.0/8,servers\nlab,\n",
        "\ufeffSeries;Class\r\n\r\n web ;servers\r\n#note\r\n10.0.0.0/8;servers;\r\nlab\r\n;\r\n",
    ],
)
def test_a_list_of_series_as_people_save_it(text):
    Path("s").write_bytes(text.encode())
    series, classes = read_series("s")
    assert (series.names, classes) == (["web", "10.0.0.0/8", "lab"], [0, 0, 1])


@pytest.mark.parametrize("text", [b"", b"a\nA\n", b"::1\n0::1/128\n", b"a,b,c\n", b"\xff", b",b\n"])
def test_a_bad_list_of_series_is_refused_by_name(text):
    Path("list.txt").write_bytes(text)
    with pytest.raises(InputError, match=r"list\.txt"):
        read_series("list.txt")


def test_a_capture_needs_series_that_are_addresses():
    with pytest.raises(UsageError, match="none of the series"):
        counted(ROOT / "examples/office.pcap", ["web"], Span(0, 1, 8))
