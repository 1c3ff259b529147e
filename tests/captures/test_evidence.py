"""Where no type field announces IP, real packets are read and their look-alikes are not."""

import struct
from random import Random

import pytest
from scapy.layers import inet6
from scapy.layers.dot11 import Dot11, RadioTap
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_RR, fragment
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import ARP, GRE, LLC, SNAP, Dot1Q, Ether

import sharekit
from tests.captures import planted, properties
from tests.captures.files import packed, pcap, pseudonym, read_frames

A, B, A6, B6 = "192.0.2.1", "198.51.100.2", "2001:db8:800::a1", "2001:db8:5::9"
V4, V6 = IP(src=A, dst=B), IPv6(src=A6, dst=B6)
WIRE = {"src": "00:1b:21:00:00:01", "dst": "00:1b:21:00:00:02"}
OUTER4, OUTER6 = IP(src="203.0.113.1", dst="203.0.113.2"), IPv6(src="3fff::1", dst="3fff::2")
LABEL = b"\0\x06\x41\x40"


def mpls(inner):
    return bytes(Ether(**WIRE, type=0x8847)) + LABEL + bytes(inner)


def gtp(inner):
    header = struct.pack(">BBHI", 0x30, 255, len(inner), 7)
    return bytes(Ether(**WIRE) / OUTER4 / UDP(sport=2152, dport=2152) / (header + bytes(inner)))


def icmp(inner):
    return bytes(Ether(**WIRE) / OUTER4 / ICMP(type=3, code=3) / bytes(inner))


def icmpv6(inner):
    return bytes(Ether(**WIRE) / OUTER6 / inet6.ICMPv6DestUnreach() / bytes(inner))


def redirect(inner):
    option = bytes([4, 1 + len(inner) // 8]) + bytes(6) + bytes(inner)
    return bytes(Ether(**WIRE) / OUTER6 / inet6.ICMPv6ND_Redirect() / option)


@pytest.mark.parametrize("wrap", [mpls, gtp, icmp, icmpv6, redirect])
def test_text_and_noise_are_cut(rewrite, wrap):
    random = Random(0)
    bodies = [b"Employee salary list for March follows", b"failed: no route to the payroll host"]
    bodies += [bytes([first]) + b"itchen meter 4711 reading=1234" * 2 for first in range(256)]
    bodies += [bytes([first]) + random.randbytes(79) for first in range(0x40, 0x70)]
    assert {len(frame) for frame in rewrite(*map(wrap, bodies))} == {len(wrap(b""))}


@pytest.mark.parametrize("wrap", [mpls, gtp])
@pytest.mark.parametrize("source", ["00:1b:21:5e:c2:e7", "06:1b:21:06:c2:e7"])
def test_macs_that_spell_a_fitting_ip_header_are_not_released(rewrite, wrap, source):
    # Read as IP, each of these gives the length of a 54-byte frame.
    for destination in ("64:00:6a:9d:00:0e", "4c:5e:00:36:9d:17", "46:5e:00:36:40:00"):
        link = Ether(dst=destination, src=source)
        other = Ether(dst=destination, src=source, type=0x88B5) / (b"x" * 40)
        with_ip, without = rewrite(wrap(link / V4 / TCP()), wrap(other))
        assert bytes(link)[:4] not in with_ip
        assert Ether(with_ip[len(wrap(b"")) :])[IP].src == pseudonym(A)
        assert len(without) == len(wrap(b""))


@pytest.mark.parametrize("wrap", [mpls, gtp])
def test_real_packets_are_read_at_any_snap_length(release, wrap):
    link, data = Ether(**WIRE), b"x" * 99
    packets = [
        (V4 / TCP() / data, A),
        (IP(src=A, dst=B, chksum=0) / UDP() / data, A),
        (IP(src=A, dst=B, len=0, chksum=0) / TCP() / data, A),
        (V6 / TCP() / data, A6),
        (V6 / UDP() / data, A6),
        (V6 / inet6.IPv6ExtHdrHopByHop() / inet6.ICMPv6MLReport(), A6),
        (IPv6(src=A6, dst=B6, nh=89) / data, A6),
        (link / Dot1Q() / V6 / TCP(), A6),
        (link / ARP(hwsrc=WIRE["src"], psrc=A, pdst=B), A),
    ]
    content, sources = pcap([]), []
    for packet, source in packets:
        frame = wrap(packet)
        for snap in range(frame.index(packed(source)) + len(packed(source)), len(frame) + 1):
            content += pcap([frame], snap=snap)[24:]
            sources.append(source)
    released = release(content).output
    shown = {source: packed(pseudonym(source)) for source in (A, A6)}
    assert all(shown[s] in f for s, f in zip(sources, read_frames(released), strict=True))
    restored = read_frames(release(released.read_bytes(), reverse=True).output)
    assert all(packed(s) in f for s, f in zip(sources, restored, strict=True))


def test_trailers_options_and_fragmented_tunnels(rewrite):
    data = b"x" * 900
    for inner in (V4 / TCP(), V6 / TCP(), V6 / inet6.ICMPv6EchoRequest()):
        in_gre = Ether(**WIRE) / OUTER4 / GRE(proto=0x8847) / (LABEL + bytes(inner / data))
        firsts = [fragment(whole, 400)[0] for whole in (in_gre, Ether(gtp(inner / data)))]
        for frame in rewrite(*firsts, mpls(inner) + bytes(20)):
            assert packed(pseudonym(inner.src)) in frame
    recorded = IP(src=A, dst=B, options=[IPOption_RR(routers=[B])]) / UDP()
    assert all(packed(pseudonym(A)) in frame for frame in rewrite(mpls(recorded), gtp(recorded)))


def test_quotes_are_read_when_translated_or_truncated(rewrite):
    stale = bytes(IP(src=A, dst=B, chksum=1) / UDP() / (b"x" * 99))
    returned = bytes(IP(src=OUTER4.dst, dst=B, proto=89, frag=3, chksum=1))
    long = bytes(V6 / UDP() / (b"x" * 1400))
    frames = [icmp(stale[:28]), icmp(stale[:16]), icmp(returned), icmpv6(long[:48])]
    assert [*map(len, rewrite(*frames))] == [*map(len, frames)]
    other_family = rewrite(icmp(V6 / UDP()), icmpv6(V4 / UDP()))
    assert [*map(len, other_family)] == [len(icmp(b"")), len(icmpv6(b""))]


@pytest.mark.parametrize("control_word", [b"", bytes(4), b"\0\0\0\x07"])
def test_tshark_reads_released_pseudowires(tmp_path, release, tshark, control_word):
    links = [Ether(dst=f"00:1b:21:11:22:{n:02x}", src=planted.MAC) for n in range(16)]
    frames = [mpls(control_word + bytes(link / V4 / TCP(dport=81))) for link in links]
    released = release(pcap(frames)).output
    bundle = sharekit.multiview(tmp_path / "in", tmp_path / "bundle", views=2).bundle
    for path in (released, sharekit.views(bundle, tmp_path / "views").files[0]):
        assert tshark(path, "-Tfields", "-etcp.dstport").split() == ["81"] * 16


@pytest.mark.parametrize("addresses", [0, 1, 2])
def test_mesh_frames_keep_their_ip_layer(rewrite, addresses):
    wlan = bytes(RadioTap() / Dot11(type=2, subtype=8, FCfield=3)) + b"\0\1"
    mesh = bytes([addresses, 31, 1, 0, 0, 0]) + planted.MAC_BYTES * addresses
    original = wlan + mesh + bytes(LLC() / SNAP() / V4 / TCP())
    (frame,) = rewrite(original, link=127)
    assert IP(frame[-40:]).src == pseudonym(A)
    assert not planted.leaks(frame)
    properties.check_any_file(pcap([original], 127), 0)
