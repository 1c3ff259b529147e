"""The packet records of pcap and pcapng: finding them in a buffer, and framing new ones."""

from sharekit.ingest.capture.compiled import inlined, kernel
from sharekit.ingest.capture.octets import (
    Bytes,
    Integers,
    load_be16,
    load_be32,
    load_le16,
    load_le32,
    store8,
    store_le32,
)

# The limits of libpcap and Wireshark.
MAX_PACKET_BYTES = 262_144
MAX_BLOCK_BYTES = 16 * 1024 * 1024
# What written captures declare. Capturing tools default to rounder numbers, so this also tells an
# earlier output, which may be replaced, from a capture that may be the only copy.
SNAP_LENGTH = MAX_PACKET_BYTES - 5

# The columns of a packet. In pcap the time is seconds and a fraction; in pcapng it is the two
# halves of one count of ticks.
OFFSET, CAPTURED, WIRE, TIME_HIGH, TIME_LOW, INTERFACE = range(6)
COLUMNS = 6

# Why a search for packets stopped.
NEEDS_MORE, DAMAGED, DESCRIPTION = range(3)

SECTION_BLOCK, INTERFACE_BLOCK = 0x0A0D0D0A, 1
_OBSOLETE_PACKET_BLOCK, _SIMPLE_PACKET_BLOCK, _ENHANCED_PACKET_BLOCK = 2, 3, 6
PCAP_RECORD_BYTES, PCAPNG_RECORD_BYTES = 16, 28
SMALLEST_RECORD_BYTES = 16
MOST_FRAMING_BYTES = PCAPNG_RECORD_BYTES + 3 + 4


@inlined
def _word(data: Bytes, at: int, big_endian: bool) -> int:
    return load_be32(data, at) if big_endian else load_le32(data, at)


@kernel
def find_pcap_packets(data: Bytes, big_endian: bool, packets: Integers) -> tuple[int, int, int]:
    """Fill `packets`; return their number, the bytes used, and why the search stopped."""
    at = count = 0
    while at + PCAP_RECORD_BYTES <= len(data):
        captured = _word(data, at + 8, big_endian)
        if captured > MAX_PACKET_BYTES:
            return count, at, DAMAGED
        if at + PCAP_RECORD_BYTES + captured > len(data):
            break
        packets[count, OFFSET], packets[count, CAPTURED] = at + PCAP_RECORD_BYTES, captured
        packets[count, WIRE], packets[count, INTERFACE] = _word(data, at + 12, big_endian), 0
        packets[count, TIME_HIGH] = _word(data, at, big_endian)
        packets[count, TIME_LOW] = _word(data, at + 4, big_endian)
        at += PCAP_RECORD_BYTES + captured
        count += 1
    return count, at, NEEDS_MORE


@kernel
def find_pcapng_packets(
    data: Bytes,
    big_endian: bool,
    first_interface: int,
    interfaces: int,
    snap_length: int,
    packets: Integers,
) -> tuple[int, int, int]:
    """As for pcap, within one section. Stops at a section or interface block; skips the others."""
    at = count = 0
    while at + 12 <= len(data):
        block, size = _word(data, at, big_endian), _word(data, at + 4, big_endian)
        if block in (SECTION_BLOCK, INTERFACE_BLOCK):
            return count, at, DESCRIPTION
        if size < 12 or size % 4 or size > MAX_BLOCK_BYTES:
            return count, at, DAMAGED
        if at + size > len(data):
            break
        if _word(data, at + size - 4, big_endian) != size:
            return count, at, DAMAGED
        if block in (_ENHANCED_PACKET_BLOCK, _OBSOLETE_PACKET_BLOCK, _SIMPLE_PACKET_BLOCK):
            start = 12 if block == _SIMPLE_PACKET_BLOCK else PCAPNG_RECORD_BYTES
            if size < start + 4:
                return count, at, DAMAGED
            wire = _word(data, at + start - 4, big_endian)
            interface = high = low = 0
            if block == _SIMPLE_PACKET_BLOCK:
                captured = min(wire, snap_length or wire)
            else:
                if block == _ENHANCED_PACKET_BLOCK:
                    interface = _word(data, at + 8, big_endian)
                else:
                    interface = load_be16(data, at + 8) if big_endian else load_le16(data, at + 8)
                high, low = _word(data, at + 12, big_endian), _word(data, at + 16, big_endian)
                captured = _word(data, at + 20, big_endian)
            if start + captured + 4 > size or interface >= interfaces:
                return count, at, DAMAGED
            packets[count, OFFSET] = at + start
            packets[count, CAPTURED], packets[count, WIRE] = min(captured, MAX_PACKET_BYTES), wire
            packets[count, TIME_HIGH], packets[count, TIME_LOW] = high, low
            packets[count, INTERFACE] = first_interface + interface
            count += 1
        at += size
    return count, at, NEEDS_MORE


@inlined
def frame(out: Bytes, at: int, packet: Integers, size: int, interface: int, pcapng: bool) -> int:
    """Write the record at `at` around a packet's `size` bytes, and return where it ends."""
    times = at + 12 if pcapng else at
    store_le32(out, times, packet[TIME_HIGH])
    store_le32(out, times + 4, packet[TIME_LOW])
    store_le32(out, times + 8, size)
    store_le32(out, times + 12, packet[WIRE])
    end = times + 16 + size
    if not pcapng:
        return end
    for _ in range(-size & 3):
        store8(out, end, 0)
        end += 1
    store_le32(out, at, _ENHANCED_PACKET_BLOCK)
    store_le32(out, at + 4, end + 4 - at)
    store_le32(out, at + 8, interface)
    store_le32(out, end, end + 4 - at)
    return end + 4
