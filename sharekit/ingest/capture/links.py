"""Headers below IP. Each function gets the captured bytes from its header's start onward."""

import numpy as np

from sharekit.ingest.capture import expect, headers
from sharekit.ingest.capture.compiled import inlined
from sharekit.ingest.capture.expect import Step
from sharekit.ingest.capture.octets import Bytes, u8, u16

RADIOTAP_FLAGS = 1
# Size and alignment of the first fields: clock, flags, rate, channel, hopping, signal, noise.
RADIOTAP_SIZES = np.array([8, 1, 1, 4, 2, 1, 1])
RADIOTAP_ALIGNMENTS = np.array([8, 1, 1, 2, 2, 1, 1])
_RADIOTAP_DATA_PAD = 0x20

_ARPHRD_FRAME_RELAY, _ARPHRD_RADIOTAP, _ARPHRD_NETLINK = 770, 803, 824


@inlined
def ethernet(data: Bytes, header: int) -> Step:
    return header, 14, expect.by_ethertype_or_length(u16(data, 12)), 0


@inlined
def vlan(data: Bytes) -> Step:
    return headers.VLAN, 4, expect.by_ethertype_or_length(u16(data, 2)), 0


@inlined
def loopback(data: Bytes) -> Step:
    if u16(data, 2) in (0x0800, 0x86DD):  # Some systems write an Ethernet type instead.
        return headers.LOOPBACK_TYPED, 4, expect.IP, 0
    # The family is in the byte order of the capturing host, and AF_INET6 differs between systems.
    if u16(data, 1) or (u8(data, 0) and u8(data, 3)):
        return headers.NONE, 0, expect.MALFORMED, 0
    family = u8(data, 0) | u8(data, 3)
    is_ip = family in (2, 10, 23, 24, 28, 30)
    return headers.LOOPBACK, 4, expect.IP if is_ip else expect.UNKNOWN, 0


@inlined
def _after_cooked(device: int, protocol: int) -> int:
    if device == _ARPHRD_RADIOTAP:
        return expect.RADIOTAP
    if device in (_ARPHRD_FRAME_RELAY, _ARPHRD_NETLINK):
        return expect.UNKNOWN
    if protocol == 3:
        return expect.ETHERNET
    return expect.LLC if protocol == 4 else expect.by_ethertype(protocol)


@inlined
def sll(data: Bytes) -> Step:
    header = headers.SLL if u16(data, 4) == 6 else headers.SLL_NO_MAC
    return header, 16, _after_cooked(u16(data, 2), u16(data, 14)), 0


@inlined
def sll2(data: Bytes) -> Step:
    header = headers.SLL2 if u8(data, 11) == 6 else headers.SLL2_NO_MAC
    return header, 20, _after_cooked(u16(data, 8), u16(data, 0)), 0


@inlined
def radiotap_field(header: Bytes, wanted: int) -> int:
    """Where one of radiotap's first seven fields starts, or 0 if it is not there."""
    present, at = u8(header, 4), 8
    while u8(header, at - 1) & 0x80:  # Another word of presence bits follows.
        at += 4
    for field in range(wanted + 1):
        if present >> field & 1:
            at += -at & (RADIOTAP_ALIGNMENTS[field] - 1)
            if field == wanted and at + RADIOTAP_SIZES[field] <= len(header):
                return int(at)
            at += RADIOTAP_SIZES[field]
    return 0


@inlined
def radiotap(data: Bytes) -> Step:
    size = u8(data, 2) | u8(data, 3) << 8
    if u8(data, 0) != 0 or size < 8:
        return headers.NONE, 0, expect.MALFORMED, 0
    flags_at = radiotap_field(data[:size], RADIOTAP_FLAGS)
    padded = flags_at > 0 and u8(data, flags_at) & _RADIOTAP_DATA_PAD != 0
    return headers.RADIOTAP, size, expect.WLAN_PADDED if padded else expect.WLAN, 0


@inlined
def wlan(data: Bytes, padded: bool) -> Step:
    control, flags = u8(data, 0), u8(data, 1)
    frame_type, subtype = control >> 2 & 3, control >> 4
    if control & 3 or frame_type == 3:
        return headers.NONE, 0, expect.UNKNOWN, 0
    if frame_type == 0:
        return headers.WLAN, 24, expect.PAYLOAD, 0
    if frame_type == 1:
        if subtype in (7, 12, 13):  # Control wrapper, CTS and ACK name only a receiver.
            return headers.WLAN_ONE_ADDRESS, 10, expect.PAYLOAD, 0
        return headers.WLAN_TWO_ADDRESSES, 16, expect.PAYLOAD, 0
    bridged, following = flags & 3 == 3, expect.SNAP
    header, size = (headers.WLAN_BRIDGED, 30) if bridged else (headers.WLAN, 24)
    if subtype & 8:
        if u8(data, size) & 0x80:  # An aggregate, whose first part starts like an 802.3 frame.
            following = expect.ETHERNET
        header = headers.WLAN_BRIDGED_QOS if bridged else headers.WLAN_QOS
        size += 6 if flags & 0x80 else 2
    encrypted, empty, later_fragment = flags & 0x40, subtype & 4, u8(data, 22) & 15
    if encrypted or empty or later_fragment:
        return header, size, expect.PAYLOAD, 0
    return header, size + (-size & 3 if padded else 0), following, 0


@inlined
def llc(data: Bytes, only_snap: bool) -> Step:
    if u16(data, 0) == 0xAAAA and u8(data, 2) == 3:
        holds_ethertype = u16(data, 3) == 0 and u8(data, 5) in (0, 0xF8)
        following = expect.by_ethertype(u16(data, 6)) if holds_ethertype else expect.UNKNOWN
        return headers.SNAP, 8, following, 0
    if not only_snap:
        return headers.LLC, 3, expect.UNKNOWN, 0
    # 802.11s puts a mesh control field first. Its flags count the addresses that it adds.
    addresses = u8(data, 0)
    size = 6 + 6 * addresses
    if addresses <= 2 and u16(data, size) == 0xAAAA and u8(data, size + 2) == 3:
        return headers.MESH + addresses, size, expect.SNAP, 0
    return headers.NONE, 0, expect.UNKNOWN, 0


@inlined
def mpls(data: Bytes) -> Step:
    return headers.MPLS, 4, expect.AFTER_MPLS if u8(data, 2) & 1 else expect.MPLS, 0


@inlined
def pppoe(data: Bytes) -> Step:
    if u8(data, 0) != 0x11:
        return headers.NONE, 0, expect.MALFORMED, 0
    return headers.PPPOE, 6, expect.PPP if u8(data, 1) == 0 else expect.PAYLOAD, 0


@inlined
def ppp(data: Bytes) -> Step:
    if u16(data, 0) == 0xFF03:
        return headers.PPP_FRAMING, 2, expect.PPP, 0
    short = u8(data, 0) & 1  # RFC 1661, 6.5: a leading zero byte may be left out.
    protocol = u8(data, 0) if short else u16(data, 0)
    following = expect.UNKNOWN
    if protocol in (0x21, 0x57):
        following = expect.IP
    elif protocol in (0x281, 0x283):
        following = expect.MPLS
    return (headers.PPP_SHORT, 1, following, 0) if short else (headers.PPP, 2, following, 0)


@inlined
def arp(data: Bytes) -> Step:
    if u16(data, 2) == 0x0800 and u16(data, 4) == 0x0604:
        return headers.ARP, 28, expect.PAYLOAD, 0
    return headers.ARP_OTHER, 8, expect.MALFORMED, 0
