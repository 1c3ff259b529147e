"""Each field's treatment, as scapy reads it back."""

import ipaddress

import pytest
from scapy.layers import inet6
from scapy.layers.dot11 import RadioTap
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPerror, IPOption_RR
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import ARP, GRE, Dot1Q, Ether
from scapy.layers.vxlan import VXLAN

from sharekit import InputError
from sharekit.anonymize.cryptopan import PrefixCipher
from sharekit.ingest.hosts.addresses import from_text, to_text
from tests.captures import planted
from tests.captures.files import KEY, packed, pcap, pseudonym, read_frames

A, B, A6, B6 = "192.0.2.1", "198.51.100.2", "2001:db8::a1:b2c3", "2001:db8:5::9"
MAC = "a4:5e:60:c9:d3:17"
V4, V6 = IP(src=A, dst=B), IPv6(src=A6, dst=B6)


def wire(destination="00:1b:21:00:00:02"):
    return Ether(src=MAC, dst=destination)


def real_host_behind(text):
    return to_text(PrefixCipher.cryptopan(KEY).reverse(from_text([text], 4))[0])


def with_fresh_checksums(frame):
    packet = Ether(frame)
    for layer in packet.iterpayloads():
        for name in {"chksum", "cksum"} & set(layer.fields):
            delattr(layer, name)
    return bytes(packet)


def test_an_address_maps_alike_wherever_it_stands(rewrite):
    route = inet6.IPv6ExtHdrRouting(addresses=[B6, A6])
    redirect = inet6.ICMPv6ND_Redirect(tgt=A6, dst=B6) / inet6.ICMPv6NDOptDstLLAddr(lladdr=MAC)
    origin = b"\0\0\x12\x34" + bytes(byte ^ 0xFF for byte in packed(A))
    arp, gateway, routed, redirected, teredo = map(
        Ether,
        rewrite(
            wire() / ARP(hwsrc=MAC, psrc=A, pdst=B),
            wire() / V4 / ICMP(type=5, gw=B) / V4 / UDP(),
            wire() / V6 / route / UDP(),
            wire() / V6 / redirect / inet6.ICMPv6NDOptRedirectedHdr(pkt=V6 / UDP()),
            wire() / V4 / UDP(sport=3544, dport=40000) / (origin + bytes(V6)),
        ),
    )
    a, b, a6, b6 = map(pseudonym, (A, B, A6, B6))
    assert (arp.psrc, arp.pdst) == (gateway[IPerror].src, gateway[ICMP].gw) == (a, b)
    assert routed[inet6.IPv6ExtHdrRouting].addresses == [b6, a6]
    assert redirected.tgt == a6
    assert bytes(redirected)[-40:-8] == packed(a6) + packed(b6)
    assert arp.hwsrc == arp.src == redirected.lladdr != MAC
    assert bytes(byte ^ 0xFF for byte in bytes(teredo)[46:50]) == packed(a)


def test_teredo_between_peers_on_any_port(rewrite):
    (frame,) = rewrite(wire() / V4 / UDP(sport=3797, dport=32900) / V6 / TCP() / b"data")
    assert IPv6(frame[42:]).src == pseudonym(A6)


@pytest.mark.parametrize("port", [1701, 2152, 3544, 4789, 4790, 6081, 6635, 8472])
def test_payload_on_a_tunnel_port_is_not_taken_for_headers(rewrite, port):
    queries = [bytes([first, 0, 1, 0, 0, 1, 0, 0]) + planted.BAIT * 2 for first in range(256)]
    frames = rewrite(*(wire() / V4 / UDP(sport=port, dport=53) / query for query in queries))
    assert {len(frame) for frame in frames} == {42}


def test_mac_behind_mpls_is_not_taken_for_ip(rewrite):
    inner = Ether(dst="45:1b:21:c9:d3:17", src=MAC) / V4 / UDP()
    (frame,) = rewrite(Ether(src=MAC, dst=MAC, type=0x8847) / (b"\0\x10\x01\x40" + bytes(inner)))
    assert not planted.leaks(frame)
    assert Ether(frame[18:])[IP].src == pseudonym(A)


@pytest.mark.parametrize(
    "address",
    [
        "0.0.0.0",
        "127.0.0.53",
        "255.255.255.255",
        "224.0.0.251",
        "239.255.255.250",
        "::",
        "::1",
        "ff02::1:2",
    ],
)
def test_fixed_addresses_are_unchanged(rewrite, address):
    network = IPv6(src=A6, dst=address) if ":" in address else IP(src=A, dst=address)
    assert Ether(rewrite(wire() / network)[0]).payload.dst == address


def test_multicast_stays_multicast_and_its_mac_follows(rewrite):
    four, six, broadcast, stray = map(
        Ether,
        rewrite(
            wire("01:00:5e:64:4d:c9") / Dot1Q() / IP(src=A, dst="239.100.77.201"),
            wire("33:33:12:34:56:78") / IPv6(src=A6, dst="ff3e:40:2001:db8::1234:5678"),
            wire("ff:ff:ff:ff:ff:ff") / V4,
            wire("01:00:5e:64:4d:c9") / V4,
        ),
    )
    group = ipaddress.ip_address(four[IP].dst)
    assert group.is_multicast
    assert str(group) != "239.100.77.201"
    assert four.dst == (0x01005E000000 | int(group) & 0x7FFFFF).to_bytes(6).hex(":")
    assert six[IPv6].dst.startswith("ff3e:")
    assert "db8" not in six[IPv6].dst
    assert six.dst == "33:33:" + packed(six[IPv6].dst)[12:].hex(":")
    assert broadcast.dst == "ff:ff:ff:ff:ff:ff"
    assert int(stray.dst[:2], 16) & 1
    assert not stray.dst.endswith("4d:c9")


def test_solicited_node_group_follows_its_host_both_ways(release):
    group, link = "ff02::1:ffa1:b2c3", wire("33:33:ff:a1:b2:c3")
    asks = [
        link / IPv6(src=B6, dst=group) / inet6.ICMPv6ND_NS(tgt=t) for t in (A6, "fe80::a1:b2c3")
    ]
    result = release(pcap(asks))
    first, second = map(Ether, read_frames(result.output))
    assert packed(first[IPv6].dst) == packed(group)[:13] + packed(pseudonym(A6))[13:]
    assert second[IPv6].dst == first[IPv6].dst
    assert read_frames(release(result.output.read_bytes(), reverse=True).output) == [
        *map(bytes, asks)
    ]


def test_options(rewrite):
    kept = [("MSS", 1400), ("SAckOK", b""), ("WScale", 7), ("SAck", (10, 20))]
    options = [("Timestamp", (0x68696464, 1)), kept[0], ("NOP", None), (30, packed(A)), *kept[1:]]
    recorded = IP(src=A, dst=B, options=[IPOption_RR(routers=[A])])
    (frame,) = rewrite(wire() / recorded / TCP(options=options))
    assert frame[34:42] == bytes(8)
    assert Ether(frame)[TCP].options == [*kept, ("EOL", None)]
    assert not any(frame[62 + 19 :])


def test_radiotap_keeps_radio_fields_but_no_clock(rewrite):
    fields = {"Rate": 6, "ChannelFrequency": 2412, "dBm_AntSignal": -40}
    radio = RadioTap(present="TSFT+Flags+Rate+Channel+dBm_AntSignal", mac_timestamp=2**40, **fields)
    (frame,) = rewrite(bytes(radio) + b"\xd4\0\0\0" + planted.MAC_BYTES, link=127)
    assert {name: getattr(RadioTap(frame), name) for name in fields} == fields
    assert RadioTap(frame).mac_timestamp is None


@pytest.mark.parametrize("payload", [b"", b"odd"])
def test_checksums_of_whole_messages_are_valid(rewrite, payload):
    route = inet6.IPv6ExtHdrRouting(addresses=["2001:db8::7"], segleft=1)
    messages = [
        V4 / TCP(options=[("MSS", 1400)]),
        V4 / UDP(sport=5, dport=6),
        V4 / ICMP(),
        V6 / TCP(),
        V6 / route / UDP(sport=5, dport=6),
        V6 / inet6.ICMPv6EchoRequest(),
        V4 / GRE(chksum_present=1) / V6 / TCP(),
        V4 / UDP(sport=50000, dport=4789) / VXLAN(flags=8) / wire() / V4 / TCP(),
    ]
    frames = rewrite(*(wire() / m / payload for m in messages), keep_payload=bool(payload))
    assert all(frame.endswith(payload) for frame in frames)
    assert frames == [*map(with_fresh_checksums, frames)]


@pytest.mark.parametrize("header", [V4 / TCP(), V4 / UDP(), V4 / ICMP(), V6 / UDP()], ids=str)
def test_nothing_depends_on_a_cut_payload(rewrite, header):
    first, second = rewrite(wire() / header / b"pin 1234", wire() / header / b"pin 9876")
    assert first == second
    assert len(first) == len(wire() / header)


def test_kept_payload_excludes_trailers_and_frames_without_ip(rewrite):
    frames = (
        bytes(wire() / V4 / UDP() / b"words") + b"FCS!",
        Ether(src=MAC, dst=MAC, type=0x88CC) / b"switch",
    )
    with_ip, without = rewrite(*frames, keep_payload=True)
    assert with_ip.endswith(b"words")
    assert len(without) == 14


def test_truncated_headers_keep_their_whole_fields(release):
    frame = wire() / V4 / TCP()
    lengths = {5: 0, 13: 12, 29: 26, 33: 30, 34: 34, 37: 36, 42: 42, 53: 52}
    for snap, expected in lengths.items():
        assert [*map(len, read_frames(release(pcap([frame], snap=snap)).output))] == [expected]


def test_eight_byte_quote_keeps_ports_and_sequence_number(rewrite):
    quote = bytes(V4 / TCP(sport=7, dport=9, seq=11))[:28]
    (frame,) = rewrite(bytes(wire() / V4 / ICMP(type=3) / quote) + planted.BAIT)
    assert frame[62:] == quote[20:]


def test_fragments_and_offloaded_lengths(rewrite):
    later, later6, offloaded = rewrite(
        wire() / IP(src=A, dst=B, proto=6, frag=10) / planted.BAIT,
        wire() / V6 / inet6.IPv6ExtHdrFragment(nh=6, offset=10) / planted.BAIT,
        wire() / IP(src=A, dst=B, len=0) / TCP() / planted.BAIT,
    )
    assert (len(later), len(later6), len(offloaded)) == (34, 62, 54)
    assert Ether(later)[IP].src == pseudonym(A)


def test_one_interface_id_under_two_prefixes_is_unrelated(rewrite):
    (frame,) = rewrite(wire() / IPv6(src="2001:db8:1::aa:bb:cc", dst="2001:db8:9::aa:bb:cc"))
    difference = int.from_bytes(frame[30:38]) ^ int.from_bytes(frame[46:54])
    assert difference.bit_count() > 12


def test_deep_nesting_is_cut_at_64_headers(release):
    nested = bytes(IP(src=planted.IPV4, dst=B, proto=4, len=0)) * 3000
    result = release(pcap([nested], 101), keep_payload=True)
    assert [*map(len, read_frames(result.output))] == [64 * 20]
    assert result.summary.too_deep == 1
    assert not planted.leaks(result.output.read_bytes())


def test_host_that_would_merge_with_a_special_address_is_refused(tmp_path, rewrite):
    unlucky = wire() / IP(src=real_host_behind("224.0.0.251"), dst=B)
    assert Ether(rewrite(unlucky)[0])[IP].src == "224.0.0.251"
    (tmp_path / "out.pcap").unlink()
    with pytest.raises(InputError, match="collide"):
        rewrite(unlucky, wire() / IP(src=A, dst="224.0.0.251"))
    assert not (tmp_path / "out.pcap").exists()


def test_reverse_restores_lookalikes_by_its_record_and_never_guesses(
    tmp_path, monkeypatch, release
):
    behind = {name: real_host_behind(name) for name in ("230.1.2.3", "127.8.9.10")}
    real = [*behind.values(), "239.1.1.1", "127.9.9.9", B]
    released = release(pcap([wire() / IP(src=a, dst=a) for a in real])).output.read_bytes()

    def reverse():
        result = release(released, reverse=True)
        assert result.output.stat().st_mode & 0o777 == 0o600
        return [Ether(frame)[IP].src for frame in read_frames(result.output)], result.ambiguities

    assert reverse() == (real, ())
    monkeypatch.setenv("SHAREKIT_HOME", str(tmp_path / "another machine"))
    sources, left = reverse()
    assert sources == [*(ambiguity.pseudonym for ambiguity in left), B]
    assert [a.host for a in left[:2]] + [a.special for a in left[2:]] == real[:4]


def test_a_release_is_made_where_no_record_can_be_kept(tmp_path, monkeypatch, run, key):
    monkeypatch.setenv("SHAREKIT_HOME", str(key))
    (tmp_path / "a.pcap").write_bytes(pcap([wire() / IP(src=A, dst="239.1.1.1")]))
    done = run("anonymize", "a.pcap", "--key", key)
    assert (done.returncode, "SHAREKIT_HOME" in done.stderr) == (0, True)
    assert "or 239.1.1.1)" in run("anonymize", "a.anon.pcap", "--key", key, "--reverse").stderr
