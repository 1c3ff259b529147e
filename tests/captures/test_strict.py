import struct
from decimal import Decimal

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP, TCPerror
from scapy.layers.inet6 import IPv6, IPv6ExtHdrFragment
from scapy.utils import RawPcapReader

import sharekit
from sharekit.anonymize.rewrite.strict import Disguise
from tests.captures import files

A, B = "192.0.2.1", "198.51.100.2"


def test_a_connection_is_renumbered_but_still_adds_up(rewrite):
    out, back = IP(src=A, dst=B, id=7, ttl=57), IP(src=B, dst=A, id=8, ttl=120)
    syn = out / TCP(sport=40000, dport=443, seq=2**32 - 1, flags="S")
    reply = TCP(sport=443, dport=40000, seq=500, ack=0, flags="SA", options=[("SAck", (9, 19))])
    other = out / TCP(sport=40001, dport=443, seq=2**32 - 1)
    error = back / ICMP(type=11) / bytes(syn)[:28]
    syn, reply, other, error = map(
        IP, rewrite(syn, back / reply, other, error, link=101, strict=True)
    )

    assert (syn.ttl, reply.ttl) == (64, 128)
    assert 7 != syn.id != reply.id != 8
    assert 32768 <= syn.sport == reply.dport == error[TCPerror].sport != 40000
    assert syn.dport == reply.sport == 443
    assert 2**32 - 1 != syn.seq == error[TCPerror].seq != other.seq
    assert (syn.ack, reply.ack) == (0, (syn.seq + 1) % 2**32)
    assert reply[TCP].options[0] == ("SAck", (reply.ack + 9, reply.ack + 19))
    assert reply.seq != 500


def test_low_client_ports_change_and_services_do_not(rewrite):
    pairs = [(1030, 53), (53, 1030), (50000, 3306)]
    frames = [IP(src=A, dst=B) / UDP(sport=s, dport=d) for s, d in pairs]
    query, answer, database = map(IP, rewrite(*frames, link=101, strict=True))
    assert query.sport == answer.dport != 1030
    assert database.dport == 3306


def test_other_marks_go(rewrite):
    six = IPv6(src="2001:db8::1", dst="2001:db8::2", fl=0xABCDE, hlim=250)
    frames = [six / IPv6ExtHdrFragment(id=77, offset=n) for n in (0, 9)]
    first, second, echo = rewrite(
        *frames, IP(src=A, dst=B) / ICMP(id=5, seq=6), link=101, strict=True
    )
    assert (IPv6(first).fl, IPv6(first).hlim) == (0, 255)
    assert IPv6(first).id == IPv6(second).id != 77
    assert IP(echo)[ICMP].id != 5
    assert IP(echo)[ICMP].seq != 6


@pytest.mark.parametrize("pcapng", [False, True])
def test_times_shift_by_the_stated_amount(tmp_path, key, tshark, pcapng):
    frame = IP(src=A, dst=B)
    since = files.option(9, b"\x09") + files.option(14, struct.pack("<q", 1_700_000_000))
    blocks = files.interface(101) + files.interface(101, options=since)
    blocks += files.packet_block(frame) + files.packet_block(frame, 1, 123_456_789)
    (tmp_path / "in").write_bytes(
        files.section() + blocks if pcapng else files.pcap([frame] * 2, 101, fraction=999_999)
    )
    result = sharekit.anonymize(tmp_path / "in", tmp_path / "out", key=key, strict=True)
    before, after = (
        tshark(tmp_path / n, "-Tfields", "-eframe.time_epoch").split() for n in ("in", "out")
    )
    shifts = [(Decimal(b) - Decimal(a)) * 10**6 for a, b in zip(before, after, strict=True)]
    assert shifts == [result.time_shift_us] * 2
    assert result.time_shift_us > 86_400 * 10**6
    assert struct.pack("<q", 1_700_000_000) not in (tmp_path / "out").read_bytes()


def test_views_are_strict_too_and_tcp_analysis_is_unharmed(tmp_path, office, tshark):
    made = sharekit.multiview(office, tmp_path / "bundle", views=2, strict=True)
    view = sharekit.views(made.bundle, tmp_path / "views").files[0]
    relative = ("-Tfields", "-eframe.time_delta", "-etcp.stream", "-etcp.analysis.acks_frame")
    assert tshark(view, *relative) == tshark(office, *relative)
    marks = ("-Ytcp", "-Tfields", "-eframe.time_epoch", "-etcp.seq_raw")
    assert not set(tshark(view, *marks).split()) & set(tshark(office, *marks).split())
    assert sharekit.reveal(made.secret, view.parent, tmp_path / "real.pcap").time_shift_us > 0


@pytest.mark.parametrize("offset_s", [0, 3600])
def test_times_that_are_no_dates_do_not_publish_the_shift(release, offset_s):
    frame = bytes(IP(src=A, dst=B))
    clock = files.interface(101, options=files.option(14, struct.pack("<q", offset_s)))
    times = (0, 90 * 10**6, 1_700_000_000 * 10**6)
    simple = files.block(3, struct.pack("<I", len(frame)) + frame)
    blocks = simple + b"".join(files.packet_block(frame, 0, ticks) for ticks in times)
    released = release(files.section() + clock + blocks, strict=True).output
    with RawPcapReader(str(released)) as reader:
        shown = [record.tshigh << 32 | record.tslow for _, record in reader]
    assert shown == [0, 0, times[1], times[2] + Disguise(files.KEY).shift_us]
    assert (struct.pack("<HHq", 14, 8, offset_s) in released.read_bytes()) == bool(offset_s)


@pytest.mark.parametrize("strict", [False, True])
def test_unused_urgent_pointer_is_zeroed(rewrite, strict):
    frames = [IP(src=A, dst=B) / TCP(flags=flags, urgptr=0xBEEF) for flags in ("A", "AU")]
    assert [IP(frame).urgptr for frame in rewrite(*frames, link=101, strict=strict)] == [0, 0xBEEF]
