"""Each IP packet as a row of integers: its 5-tuple, time, sizes and flags.

A row is made from its own packet alone. Series rest their privacy unit on that.
"""

from collections.abc import Iterator

import numpy as np

from sharekit.errors import InputError
from sharekit.ingest.capture import dissector, expect, headers, records
from sharekit.ingest.capture.compiled import inlined, kernel
from sharekit.ingest.capture.dissector import END, HEADER, START, STOP
from sharekit.ingest.capture.envelope import Interface
from sharekit.ingest.capture.network import route_length
from sharekit.ingest.capture.octets import Bytes, Integers, load8, load_be32, u8, u16
from sharekit.ingest.capture.overlap import overlapped
from sharekit.ingest.capture.reader import Batch, Capture

ICMP, TCP, UDP, ICMPV6, SCTP, UDP_LITE = 1, 6, 17, 58, 132, 136
FIN, SYN, RST, PSH, ACK, URG = 1, 2, 4, 8, 16, 32
SECOND = 10**9
LAST_SECOND = 2**32 - 1

# The columns of a row. The first KEY_WORDS are the same in both directions: the halves of side
# 0's address and of side 1's, and KIND. SIDE sent the packet, and OPENER is the side that opened
# the flow, were this its first packet. MESSAGE is ICMP's type and code. Times are in nanoseconds.
ADDRESSES, KIND, KEY_WORDS = 0, 4, 5
TIME, SIDE, OPENER, WIRE, PAYLOAD, FLAGS, SEQUENCE, MESSAGE, WRONG_FRAGMENT = range(5, 14)
COLUMNS = 14

# KIND holds side 0's port, then side 1's, then these. An exchange is an ICMP type and code, with
# a reply counted as its request.
PROTOCOL_SHIFT, VERSION_SHIFT, EXCHANGE_SHIFT = 32, 40, 44
HEADLESS = 1 << 43  # A later fragment, or a packet cut before its ports.

_FIRST_UNPRIVILEGED_PORT = 1024
_LARGEST_DATAGRAM = 65_535
_LOOSE_ROUTE, _STRICT_ROUTE = 131, 137


def read_tuples(capture: Capture, *, outer: bool = False) -> Iterator[Integers]:
    """Batches of rows. A tunnel's contents count, unless `outer`."""

    def summarize(described: tuple[Batch, Integers]) -> Integers:
        batch, interfaces = described
        rows = np.empty((len(batch.packets), COLUMNS), np.int64)
        rest = (interfaces, capture.is_pcapng, outer, dissector.empty_layers(), rows)
        return rows[: _summarize(batch.data, batch.packets, *rest)]

    yield from overlapped(summarize, _with_interfaces(capture))
    if capture.packets_read and all(i.first_header == expect.UNKNOWN for i in capture.interfaces):
        raise InputError(
            f"no packet in {capture.name} is understood: its link type is "
            f"{capture.interfaces[0].link_name}; capture or convert it as Ethernet, raw IP, "
            "loopback, Linux SLL or SLL2, or 802.11"
        )


def _with_interfaces(capture: Capture) -> Iterator[tuple[Batch, Integers]]:
    interfaces = np.empty((0, 4), np.int64)
    for batch in capture.batches():
        if new := capture.interfaces[len(interfaces) :]:
            interfaces = np.vstack([interfaces, [*map(_describe, new)]])
        yield batch, interfaces


def _describe(interface: Interface) -> tuple[int, int, int, int]:
    ticks_per_second = min(interface.ticks_per_second, 2**62)
    whole_tick_ns = 0 if SECOND % ticks_per_second else SECOND // ticks_per_second
    offset_s = max(-LAST_SECOND, min(interface.offset_s, LAST_SECOND))
    return interface.first_header, ticks_per_second, whole_tick_ns, offset_s


@kernel
def _summarize(
    data: Bytes,
    packets: Integers,
    interfaces: Integers,
    pcapng: bool,
    outer: bool,
    layers: Integers,
    rows: Integers,
) -> int:
    count = 0
    for number in range(len(packets)):
        record, row = packets[number], rows[count]
        interface = interfaces[record[records.INTERFACE]]
        packet = data[record[records.OFFSET] : record[records.OFFSET] + record[records.CAPTURED]]
        depth, _ = dissector.dissect(packet, record[records.WIRE], interface[0], layers)
        if _fill(row, packet, layers[:depth], outer):
            row[TIME] = _time(record, interface[1], interface[2], interface[3], pcapng)
            row[WIRE] = record[records.WIRE]
            count += 1
    return count


@inlined
def _time(
    record: Integers, ticks_per_second: int, whole_tick_ns: int, offset_s: int, pcapng: bool
) -> int:
    seconds, ticks = int(record[records.TIME_HIGH]), int(record[records.TIME_LOW])
    if pcapng:
        seconds, ticks = divmod((seconds & 0x7FFFFFFF) << 32 | ticks, ticks_per_second)
        seconds = max(0, min(min(seconds, 2 * LAST_SECOND) + offset_s, LAST_SECOND))
    if whole_tick_ns:
        return seconds * SECOND + ticks * whole_tick_ns
    return seconds * SECOND + int(ticks * (SECOND / ticks_per_second))


@inlined
def _fill(row: Integers, packet: Bytes, layers: Integers, outer: bool) -> bool:
    """False if the packet has no IP header that reaches both addresses."""
    network = transport = -1
    protocol = body = offset = more = target = 0
    for layer in range(len(layers)):
        header, start, stop = layers[layer, HEADER], layers[layer, START], layers[layer, STOP]
        if header == headers.IPV4 or header == headers.IPV6:
            if stop - start < headers.SIZES[header] or (outer and network >= 0):
                break
            network, transport, body, offset, more = layer, -1, stop, 0, 0
            protocol, target = load8(packet, start + 6), 24
            if header == headers.IPV4:
                protocol, target = load8(packet, start + 9), _ipv4_target(packet[start:stop])
                offset, more = 8 * (u16(packet, start + 6) & 0x1FFF), u8(packet, start + 6) & 0x20
        elif network >= 0 and transport < 0:
            if headers.IPV6_OPTIONS <= header <= headers.AH:
                protocol, body = u8(packet, start), stop
                if header == headers.IPV6_FRAGMENT:
                    offset, more = u16(packet, start + 2) & 0xFFF8, u8(packet, start + 3) & 1
                hop = _last_hop(packet[start:stop], header)
                if hop:
                    target = start + hop - layers[network, START]
            else:
                transport = layer
                if protocol in (ICMP, ICMPV6):  # The packet that an error quotes is no traffic.
                    break
    if network < 0:
        return False
    size = max(int(layers[network, END]) - body, 0)
    row[WRONG_FRAGMENT] = (more != 0 and size & 7 != 0) or (
        offset != 0 and offset + size > _LARGEST_DATAGRAM
    )
    segment = packet[body : layers[transport, STOP] if transport >= 0 else body]
    kind, source_port, destination_port = _transport(row, segment, protocol, size)
    kind |= HEADLESS if offset else 0
    ip = packet[layers[network, START] :]
    _place_sides(row, ip, target, kind | protocol << PROTOCOL_SHIFT, source_port, destination_port)
    return True


@inlined
def _ipv4_target(header: Bytes) -> int:
    """Where the final destination stands. Until a source route is used up, that is at its end."""
    at = 20
    while u8(header, at):
        size = 1 if u8(header, at) == 1 else max(u8(header, at + 1), 2)
        is_route = u8(header, at) in (_LOOSE_ROUTE, _STRICT_ROUTE) and size >= 7
        if is_route and u8(header, at + 2) <= size <= len(header) - at:
            return at + size - 4
        at += size
    return 16


@inlined
def _last_hop(extension: Bytes, header: int) -> int:
    """The same for an IPv6 extension header, or 0 if it names no further hop."""
    if header not in (headers.IPV6_ROUTE, headers.IPV6_SEGMENTS) or u8(extension, 3) == 0:
        return 0
    hops = route_length(extension, header)
    at = 8 if header == headers.IPV6_SEGMENTS else 16 * hops - 8  # Segments are listed backwards.
    return at if hops and at + 16 <= len(extension) else 0


@inlined
def _transport(row: Integers, segment: Bytes, protocol: int, size: int) -> tuple[int, int, int]:
    """Read the header after IP. Return what it adds to KIND, and the two ports."""
    row[FLAGS] = row[SEQUENCE] = row[MESSAGE] = 0
    row[PAYLOAD] = size
    if protocol in (ICMP, ICMPV6):
        if len(segment) < 2:
            return HEADLESS, 0, 0
        row[PAYLOAD], row[MESSAGE] = max(size - 8, 0), u16(segment, 0)
        return (_request(protocol, u8(segment, 0)) << 8 | u8(segment, 1)) << EXCHANGE_SHIFT, 0, 0
    if protocol not in (TCP, UDP, SCTP, UDP_LITE):
        return 0, 0, 0
    if len(segment) < 4:
        return HEADLESS, 0, 0
    header_size = 12 if protocol == SCTP else 8
    if protocol == TCP:
        header_size = max(4 * (u8(segment, 12) >> 4), 20)
        row[FLAGS], row[SEQUENCE] = u8(segment, 13), u16(segment, 4) << 16 | u16(segment, 6)
    row[PAYLOAD] = max(size - header_size, 0)
    return 0, u16(segment, 0), u16(segment, 2)


@inlined
def _request(protocol: int, message: int) -> int:
    if protocol == ICMPV6:
        return message - 1 if message == 129 else message
    return 8 if message == 0 else message - 1 if message in (14, 16, 18) else message


@inlined
def _place_sides(
    row: Integers, ip: Bytes, target: int, kind: int, source_port: int, destination_port: int
) -> None:
    version = load8(ip, 0) >> 4
    if version == 4:
        source, destination = (0, load_be32(ip, 12)), (0, load_be32(ip, target))
    else:
        source = _half(ip, 8), _half(ip, 16)
        destination = _half(ip, target), _half(ip, target + 8)
    side = int(source_port > destination_port if source == destination else source > destination)
    row[ADDRESSES + 2 * side], row[ADDRESSES + 2 * side + 1] = source
    row[ADDRESSES + 2 - 2 * side], row[ADDRESSES + 3 - 2 * side] = destination
    ports = source_port << 16 * side | destination_port << 16 * (1 - side)
    row[KIND] = kind | version << VERSION_SHIFT | ports
    if row[FLAGS] & SYN:
        answers = row[FLAGS] & ACK != 0
    else:
        answers = source_port < _FIRST_UNPRIVILEGED_PORT <= destination_port
    row[SIDE], row[OPENER] = side, side ^ int(answers)


@inlined
def _half(ip: Bytes, at: int) -> int:
    return load_be32(ip, at) << 32 | load_be32(ip, at + 4)
