import gzip
import struct

import pytest
from scapy.layers.inet import IP, TCP
from scapy.layers.l2 import Ether

from sharekit import InputError
from sharekit.ingest.capture import reader
from tests.captures import files
from tests.captures.files import block, interface, option, packet_block, pcap, read_frames, section

PACKET = IP(src="192.0.2.1", dst="198.51.100.2") / TCP() / b"private words"
FRAME = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02") / PACKET
NANOSECOND_MAGIC = 0xA1B23C4D
TIMES = ("-Tfields", "-eframe.time_epoch", "-eframe.len", "-eframe.encap_type", "-etcp.dstport")


def many_sections():
    content = b""
    for order in "<>":
        nanoseconds = option(9, b"\x09", order) + option(2, b"private name", order)
        binary = option(9, b"\x8a", order) + option(14, struct.pack(order + "q", 10**9), order)
        comment = option(1, b"private comment", order)
        raw = bytes(PACKET)
        obsolete = struct.pack(order + "HH4I", 1, 0, 0, 7, len(raw), len(raw))
        content += section(order, comment) + interface(1, order, nanoseconds)
        content += packet_block(FRAME, 0, 1_700_000_000_123_456_789, order, comment)
        content += interface(101, order, binary) + packet_block(PACKET, 1, 4096 + 256, order)
        content += block(2, obsolete + raw, order)
        content += block(
            4, option(1, files.packed("192.0.2.1") + b"private\0", order) + bytes(4), order
        )
        content += block(5, bytes(12) + comment, order)
        content += block(10, struct.pack(order + "II", 0x544C534B, 8) + b"private\n", order)
    return content


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("magic", "fraction"), [(0xA1B2C3D4, 999_999), (NANOSECOND_MAGIC, 123_456_789)]
)
def test_pcap_keeps_times_and_wire_lengths(release, order, magic, fraction):
    out = release(pcap([FRAME], 1, order, magic, fraction)).output.read_bytes()
    assert struct.unpack_from("<I4xq", out) == (magic, 0)
    assert struct.unpack_from("<4I", out, 24) == (1_700_000_000, fraction, 54, len(FRAME))


def test_pcapng_keeps_each_interface_clock_and_nothing_else(release, tshark):
    result = release(many_sections())
    assert tshark(result.output, *TIMES) == tshark(result.source, *TIMES)
    assert result.summary.packets == 6
    assert b"private" not in result.output.read_bytes()
    assert files.packed("192.0.2.1") not in result.output.read_bytes()


def test_simple_packet_blocks_and_custom_blocks(release):
    simple = block(3, struct.pack("<I", len(FRAME)) + bytes(FRAME)[:38])
    result = release(section() + interface(1, snap=38) + block(0xBAD, b"....private") + simple)
    assert [len(frame) for frame in read_frames(result.output)] == [38]
    assert b"private" not in result.output.read_bytes()


@pytest.mark.parametrize("content", [pcap([FRAME] * 40), many_sections()], ids=["pcap", "pcapng"])
def test_gzip_and_batch_size_change_nothing(release, monkeypatch, content):
    expected = release(content).output.read_bytes()
    two_members = gzip.compress(content[:99]) + gzip.compress(content[99:])
    for size in (1 << 20, 101, 7):
        monkeypatch.setattr(reader, "BATCH_BYTES", size)
        assert release(content).output.read_bytes() == expected
        assert release(two_members).output.read_bytes() == expected


@pytest.mark.parametrize("lost", [1, 20, len(FRAME) + 15])
def test_killed_capture_releases_its_whole_packets(release, lost):
    for content in (pcap([FRAME] * 3), section() + interface(1) + packet_block(FRAME) * 3):
        result = release(content[:-lost])
        assert len(read_frames(result.output)) == 2
        assert result.summary.ends_mid_packet


def test_unfinished_gzip_releases_its_whole_packets(release):
    result = release(gzip.compress(pcap([FRAME] * 500), compresslevel=0)[:-200])
    assert len(read_frames(result.output)) == 497
    assert result.summary.ends_mid_packet


def test_capture_without_packets(release):
    assert len(release(pcap([])).output.read_bytes()) == 24
    assert release(section()).summary.packets == 0


def test_unknown_link_type_is_cut_to_nothing_and_counted(release):
    blocks = interface(1) + interface(147) + packet_block(FRAME, 1) + packet_block(FRAME, 0)
    result = release(section() + blocks, keep_payload=True)
    assert [len(frame) for frame in read_frames(result.output)] == [0, len(FRAME)]
    assert (result.summary.unknown_link, result.summary.unknown_link_types) == (1, ("147",))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"time,source,destination\n" * 9, "not a pcap or pcapng"),
        (gzip.compress(b"text" * 99, mtime=0), "not a pcap or pcapng"),
        (gzip.compress(pcap([FRAME]), mtime=0)[:-8] + bytes(8), "damaged gzip"),
        (pcap([FRAME], 253), r"link type is 253 \(netlink\)"),
        (section() + interface(239) + packet_block(FRAME), r"239 \(NFLOG\)"),
        (pcap([FRAME]) + struct.pack("<4I", 0, 0, 2**32 - 1, 60), "damaged after 1 packets"),
        (section() + struct.pack("<3I", 6, 2**32 - 4, 0), "damaged"),
        (section() + struct.pack("<3I", 1, 2**32 - 4, 0), "damaged"),
        (section() + struct.pack("<3I", 6, 0, 0), "damaged"),
        (section() + packet_block(FRAME), "damaged"),
        (section() + interface(1) + packet_block(FRAME)[:-4] + bytes(4), "damaged"),
        (section() + interface(1) * 65_537, "more than 65,536 interfaces"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused_and_leave_nothing(tmp_path, release, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        release(content)
    assert str(tmp_path / "in") in str(refusal.value)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "site.key"]
