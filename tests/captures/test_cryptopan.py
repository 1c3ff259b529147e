import ipaddress
import subprocess

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from hypothesis import given
from hypothesis import strategies as st
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from sharekit.anonymize.cryptopan import PrefixCipher
from sharekit.anonymize.pseudonyms import KeyedMap
from sharekit.ingest.hosts.addresses import Class, classify, from_bytes, from_text, to_text
from sharekit.ingest.hosts.numbering import AddressTable
from tests.captures.files import KEY, pcap, read_frames

keys = st.binary(min_size=32, max_size=32)
widths = st.sampled_from([4, 16])


def naive(key, address):
    """The paper's definition, a bit at a time."""
    encrypt = Cipher(algorithms.AES(key[:16]), modes.ECB()).encryptor().update
    padding = f"{int.from_bytes(encrypt(key[16:])):0128b}"
    bits = f"{int.from_bytes(address):0{8 * len(address)}b}"
    blocks = (int(bits[:n] + padding[n:], 2).to_bytes(16) for n in range(len(bits)))
    flips = "".join(str(encrypt(block)[0] >> 7) for block in blocks)
    return (int(bits, 2) ^ int(flips, 2)).to_bytes(len(address))


def test_published_vectors(data):
    folder = data / "cryptopan"
    cipher = PrefixCipher.cryptopan(bytes.fromhex((folder / "sample_key.hex").read_text()))
    raw, mapped = (
        (folder / f"sample_trace_{n}.dat").read_text().split()[2::3] for n in ("raw", "sanitized")
    )
    ipv6 = (folder / "ipv6_vectors.tsv").read_text().split()
    assert (len(raw), len(ipv6)) == (100, 10)
    for width, real, expected in ((4, raw, mapped), (16, ipv6[::2], ipv6[1::2])):
        real, expected = from_text(real, width), from_text(expected, width)
        assert np.array_equal(cipher.forward(real), expected)
        assert np.array_equal(cipher.reverse(expected), real)


@given(keys, widths, st.binary(min_size=16, max_size=16))
def test_equals_the_definition_and_reverses(key, width, address):
    cipher, rows = PrefixCipher.cryptopan(key), from_bytes(address[:width], width)
    assert cipher.forward(rows).tobytes() == naive(key, address[:width])
    assert np.array_equal(cipher.reverse(cipher.forward(rows)), rows)


@given(keys, widths, st.integers(0, 2**128 - 1), st.integers(0, 127))
def test_shared_prefix_keeps_its_length(key, width, value, bit):
    first, bit = value % 2 ** (8 * width), bit % (8 * width)
    pair = from_bytes(first.to_bytes(width) + (first ^ 1 << bit).to_bytes(width), width)
    a, b = (int.from_bytes(row.tobytes()) for row in PrefixCipher.cryptopan(key).forward(pair))
    assert (a ^ b).bit_length() == bit + 1


def test_unicast_addresses_equal_traceanon(tmp_path, traceanon, rewrite):
    draws = np.random.default_rng(0).integers(1 << 24, 224 << 24, 600)
    hosts = [str(ipaddress.ip_address(int(n))) for n in draws if n >> 24 != 127]
    hosts += ["10.0.0.1", "192.168.1.255", "169.254.3.4"]
    link = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
    frames = [link / IP(src=a, dst=b) / UDP() for a, b in zip(hosts, hosts[::-1], strict=True)]
    (tmp_path / "real.pcap").write_bytes(pcap(frames))
    command = [
        traceanon,
        "-s",
        "-d",
        "-c",
        KEY.decode(),
        "pcapfile:real.pcap",
        "pcapfile:peer.pcap",
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
    theirs = [frame[26:34] for frame in read_frames(tmp_path / "peer.pcap")]
    assert [frame[26:34] for frame in rewrite(*frames)] == theirs


def test_other_groups_never_become_well_known_ones():
    keyed = KeyedMap(KEY)
    doomed = keyed.cryptopan.reverse(from_text(["224.0.0.251"], 4), first_bit=4)
    assert classify(doomed) == Class.MULTICAST
    mapped = keyed(doomed)
    assert classify(mapped) == Class.MULTICAST
    assert to_text(keyed.map_special(mapped, reverse=True)[0]) == to_text(doomed[0])


@given(keys, st.binary(min_size=6, max_size=6))
def test_macs_keep_their_group_bit_and_reverse(key, mac):
    keyed, rows = KeyedMap(key), from_bytes(mac, 6)
    assert keyed(rows)[0, 0] & 1 == mac[0] & 1
    assert keyed.map_macs(keyed(rows), reverse=True).tobytes() == mac


@pytest.mark.parametrize("width", [4, 6, 16])
def test_address_table_agrees_with_a_dict(width):
    random, table, seen = np.random.default_rng(width), AddressTable(width), {}
    pool = random.integers(0, 256, (5000, width), np.uint8)
    pool[:2500, : width - 2] = 0
    for _ in range(4):
        batch = pool[random.integers(0, len(pool), 3000)]
        assert table.add(batch).tolist() == [seen.setdefault(a.tobytes(), len(seen)) for a in batch]
    assert table.addresses.tobytes() == b"".join(seen)
