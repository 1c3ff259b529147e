"""Split a packet into the headers that are understood. Kernels call `dissect` on each packet."""

import numpy as np

from sharekit.ingest.capture import evidence, expect, headers, links, network, tunnels
from sharekit.ingest.capture.compiled import inlined
from sharekit.ingest.capture.expect import Step
from sharekit.ingest.capture.octets import Bytes, Integers, u16

MAX_HEADERS = 64
_MORE_FRAGMENTS = 0x2000

# The columns of a layer. START and STOP enclose the header's captured, whole fields. END is where
# the header says that its contents end, which may lie past the captured bytes.
HEADER, START, STOP, END = range(4)

# Why a walk ended, besides `expect.PAYLOAD`, `expect.UNKNOWN` and `expect.MALFORMED`.
CUT_SHORT, TOO_DEEP = 3, 4
ENDINGS = 5


def empty_layers() -> Integers:
    return np.empty((MAX_HEADERS, 4), np.int64)


@inlined
def dissect(packet: Bytes, wire_length: int, expected: int, layers: Integers) -> tuple[int, int]:
    """Fill `layers`, outermost first, and return their number and why the walk ended.

    Layers follow each other without gaps from the packet's first byte. `expected` is the link
    type's entry in `expect.LINK_TYPES`.
    """
    at, count = 0, 0
    available, end = len(packet), max(wire_length, len(packet))
    while expected > expect.MALFORMED:
        if at >= available:
            return count, CUT_SHORT if at < end else expect.PAYLOAD
        if count == MAX_HEADERS:
            return count, TOO_DEEP
        header, size, expected, length = _read(packet[at:available], expected, end - at)
        if header == headers.NONE:
            if expected >= expect.AFTER_MPLS:
                expected = _infer(packet[:available], at, end - at, expected, layers[:count])
            continue
        if length:
            end = at + length
            available = min(available, end)
        whole = at + size <= available
        if not whole:
            size = available - at
            if size < headers.SIZES[header]:
                size = int(headers.WHOLE_FIELDS[header, size])
        layers[count, HEADER], layers[count, START] = header, at
        layers[count, STOP], layers[count, END] = at + size, end
        if not whole:
            return count + (size > 0), CUT_SHORT
        at += size
        count += 1
    return count, expected


@inlined
def _infer(packet: Bytes, at: int, room: int, expected: int, layers: Integers) -> int:
    """Settle what starts at `at` from its bytes and from the IP header around it."""
    destination, width, in_fragment = 0, 0, False
    for layer in range(len(layers)):
        header, start = layers[layer, HEADER], layers[layer, START]
        if header == headers.IPV4:
            destination, width = start + 16, 4
            in_fragment = in_fragment or u16(packet, start + 6) & _MORE_FRAGMENTS != 0
        elif header == headers.IPV6:
            destination, width = start + 24, 16
        elif header == headers.IPV6_FRAGMENT:
            in_fragment = True
    if expected <= expect.AFTER_GTP:
        return evidence.carried(packet[at:], room, expected == expect.AFTER_MPLS, in_fragment)
    recipient = packet[destination : destination + width]
    return evidence.quoted(packet[at:], room, expected == expect.QUOTED_IPV6, recipient)


@inlined
def _read(data: Bytes, expected: int, room: int) -> Step:
    """Read one header. `room` is how long the enclosing header says that `data` was."""
    if expected == expect.ETHERNET:
        return links.ethernet(data, headers.ETHERNET)
    if expected == expect.IP:
        return network.ip(data, room)
    if expected == expect.TCP:
        return network.tcp(data)
    if expected == expect.UDP:
        return network.udp(data, room)
    if expected <= expect.ARP:
        return _read_link(data, expected)
    if expected <= expect.ND_OPTION:
        return _read_above_ip(data, expected)
    if expected <= expect.TEREDO:
        return _read_tunnel(data, expected)
    return headers.NONE, 0, expected, 0


@inlined
def _read_link(data: Bytes, expected: int) -> Step:
    if expected == expect.VLAN:
        return links.vlan(data)
    if expected == expect.LOOPBACK:
        return links.loopback(data)
    if expected == expect.SLL:
        return links.sll(data)
    if expected == expect.SLL2:
        return links.sll2(data)
    if expected == expect.RADIOTAP:
        return links.radiotap(data)
    if expected in (expect.WLAN, expect.WLAN_PADDED):
        return links.wlan(data, expected == expect.WLAN_PADDED)
    if expected in (expect.LLC, expect.SNAP):
        return links.llc(data, expected == expect.SNAP)
    if expected == expect.MPLS:
        return links.mpls(data)
    if expected == expect.PSEUDOWIRE:
        return headers.PSEUDOWIRE, 4, expect.ETHERNET, 0
    if expected == expect.BARE_ETHERNET:
        return links.ethernet(data, headers.BARE_ETHERNET)
    if expected == expect.PPPOE:
        return links.pppoe(data)
    if expected == expect.PPP:
        return links.ppp(data)
    return links.arp(data)


@inlined
def _read_above_ip(data: Bytes, expected: int) -> Step:
    if expected <= expect.AH:
        return network.extension(data, expected)
    if expected == expect.ESP:
        return headers.ESP, 8, expect.PAYLOAD, 0
    if expected == expect.UDP_LITE:
        return headers.UDP_LITE, 8, expect.PAYLOAD, 0
    if expected == expect.SCTP:
        return headers.SCTP, 12, expect.PAYLOAD, 0
    if expected == expect.IGMP:
        return network.igmp(data)
    if expected == expect.ICMP:
        return network.icmp(data)
    if expected == expect.ICMPV6:
        return network.icmpv6(data)
    return network.nd_option(data)


@inlined
def _read_tunnel(data: Bytes, expected: int) -> Step:
    if expected == expect.GRE:
        return tunnels.gre(data)
    if expected == expect.ERSPAN:
        return tunnels.erspan(data)
    if expected == expect.VXLAN:
        return headers.VXLAN, 8, expect.ETHERNET, 0
    if expected == expect.VXLAN_GPE:
        return tunnels.vxlan_gpe(data)
    if expected == expect.GENEVE:
        return tunnels.geneve(data)
    if expected == expect.L2TP:
        return tunnels.l2tp(data)
    if expected == expect.TEREDO:
        return tunnels.teredo(data)
    return tunnels.gtp(data, expected)
