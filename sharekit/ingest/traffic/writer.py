"""Series as a header-only capture, or as a table with a row for each packet."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np

from sharekit.ingest.capture import envelope, tuples
from sharekit.ingest.capture.octets import Bytes, Integers
from sharekit.ingest.capture.records import PCAP_RECORD_BYTES
from sharekit.ingest.flows.columns import PROTOCOL_NAMES, Block, Names, Numbers, microseconds
from sharekit.ingest.traffic.packets import HEADER_BYTES, IP_BYTES, Packets

_ETHERNET_LINK, _ETHERNET_BYTES = 1, 14
_ETHERTYPES = {4: 0x0800, 6: 0x86DD}
_LOCAL_MAC = 0x0200
_HOP_LIMIT, _DONT_FRAGMENT, _WINDOW = 64, 0x4000, 65_535
# Series do not say which message an ICMP packet held. A request's type, then a reply's.
_ECHOES = {tuples.ICMP: np.array([8, 0]), tuples.ICMPV6: np.array([128, 129])}
_LONGEST_HEADER = int(HEADER_BYTES.max())


def write_pcap(file: BinaryIO, blocks: Iterable[Packets]) -> int:
    """Write Ethernet frames cut after the transport header, and return their number.

    Checksums are right for a payload of zeros, except SCTP's, which is left zero.
    """
    file.write(envelope.pcap_header(envelope.Interface(_ETHERNET_LINK)))
    count = 0
    for packets in blocks:
        file.write(_records(packets).data)
        count += len(packets.size)
    return count


def packet_table(blocks: Iterable[Packets]) -> Iterator[Block]:
    """For the writers in `flows.output`."""
    for packets in blocks:
        yield {
            "time": microseconds(packets.time_ns),
            "flow": Numbers(packets.series),
            "src_addr": packets.addresses(0),
            "src_port": Numbers(packets.ports[0]),
            "dst_addr": packets.addresses(1),
            "dst_port": Numbers(packets.ports[1]),
            "protocol": Names(packets.protocol, PROTOCOL_NAMES),
            "direction": Numbers(packets.direction),
            "payload_bytes": Numbers(packets.size),
            "tcp_flags": Numbers(packets.flags),
            "tcp_seq": Numbers(packets.sequence),
            "tcp_ack": Numbers(packets.acknowledgment),
        }


def _records(packets: Packets) -> Bytes:
    """Every header here is whole 16-bit words, so each is built as a list of them."""
    length = HEADER_BYTES[packets.protocol] + packets.size
    before_ip = PCAP_RECORD_BYTES + _ETHERNET_BYTES
    rows = np.zeros((len(length), (before_ip + IP_BYTES[6] + _LONGEST_HEADER) // 2), ">u2")
    transport = _transport(packets, length)
    for version in IP_BYTES:
        chosen = np.flatnonzero(packets.ip_version == version)
        ip, pseudo_header = _ip(packets, chosen, length[chosen], version)
        own = _checksummed(transport[:, chosen], packets.protocol[chosen], pseudo_header)
        words = np.vstack([_ethernet(packets.direction[chosen], version), ip, own])
        rows[chosen, PCAP_RECORD_BYTES // 2 : PCAP_RECORD_BYTES // 2 + len(words)] = words.T
    wire = _ETHERNET_BYTES + np.where(packets.ip_version == 4, IP_BYTES[4], IP_BYTES[6]) + length
    captured, data = wire - packets.size, rows.view(np.uint8)
    framing = np.column_stack([*np.divmod(packets.time_ns // 1_000, 10**6), captured, wire])
    data[:, :PCAP_RECORD_BYTES] = framing.astype("<u4").view(np.uint8)
    kept: Bytes = data[np.arange(data.shape[1]) < PCAP_RECORD_BYTES + captured[:, None]]
    return kept


def _words(*fields: Integers | int) -> Integers:
    words: Integers = np.stack(np.broadcast_arrays(*fields)) & 0xFFFF
    return words


def _ethernet(direction: Integers, version: int) -> Integers:
    return _words(_LOCAL_MAC, 0, 2 - direction, _LOCAL_MAC, 0, 1 + direction, _ETHERTYPES[version])


def _ip(
    packets: Packets, chosen: Integers, length: Integers, version: int
) -> tuple[Integers, Integers]:
    """The header, and the sum of the pseudo-header."""
    protocol, addresses = packets.protocol[chosen], []
    for end in (packets.addresses(0), packets.addresses(1)):
        halves = (end.upper[chosen], end.lower[chosen])
        words = [half >> shift for half in halves for shift in (48, 32, 16, 0)]
        addresses += words[-2:] if version == 4 else words
    pseudo_header = _words(*addresses).sum(axis=0) + protocol + length
    if version == 6:
        return _words(0x6000, 0, length, protocol << 8 | _HOP_LIMIT, *addresses), pseudo_header
    fields = (IP_BYTES[4] + length, packets.position[chosen], _DONT_FRAGMENT)
    header = _words(0x4500, *fields, _HOP_LIMIT << 8 | protocol, 0, *addresses)
    header[5] = _checksum(header.sum(axis=0))
    return header, pseudo_header


def _transport(packets: Packets, length: Integers) -> Integers:
    sequence, acknowledgment = packets.sequence, packets.acknowledgment
    numbers = (sequence >> 16, sequence, acknowledgment >> 16, acknowledgment)
    words = _words(*packets.ports, *numbers, 0x5000 | packets.flags, _WINDOW, 0, 0)
    words[2:] *= packets.protocol == tuples.TCP
    words[2] += length * (packets.protocol == tuples.UDP)
    for protocol, types in _ECHOES.items():
        chosen = np.flatnonzero(packets.protocol == protocol)
        message = types[packets.direction[chosen]] << 8
        words[:4, chosen] = _words(
            message, 0, packets.series[chosen], packets.position[chosen] // 2
        )
    return words


def _checksummed(words: Integers, protocol: Integers, pseudo_header: Integers) -> Integers:
    checksum = _checksum(words.sum(axis=0) + pseudo_header * (protocol != tuples.ICMP))
    words[8] += checksum * (protocol == tuples.TCP)
    words[1] += checksum * np.isin(protocol, [*_ECHOES])
    # In UDP, zero would mean that there is no checksum.
    is_udp = np.isin(protocol, (tuples.UDP, tuples.UDP_LITE))
    words[3] += np.where(checksum == 0, 0xFFFF, checksum) * is_udp
    return words


def _checksum(total: Integers) -> Integers:
    """Folding the carries (RFC 1071) is the same as taking the remainder by 0xFFFF."""
    return np.where(total == 0, 0xFFFF, -total % 0xFFFF)
