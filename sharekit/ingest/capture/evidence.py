"""What follows an MPLS label, a GTP-U header or an ICMP error, where no type field says.

The first bytes of an IP header are released, so a MAC or text must not pass for one. A release is
dissected again for views and for `--reverse`. So whatever counts in favour here is still true after
rewriting, and bytes that the rewriter cuts count only against.
"""

from sharekit.ingest.capture import expect
from sharekit.ingest.capture.compiled import inlined
from sharekit.ingest.capture.octets import Bytes, load_be32, u8, u16

_MOST_TRAILER_BYTES, _MOST_PADDING_BYTES = 64, 8
_ETHERNET_MTU, _JUMBO_MTU = 1500, 9216
_MOST_TAGS = 8
# Version 4 without options. As a MAC's first byte it would mark a group, and no protocol uses one.
_USUAL_IPV4 = 0x45
_TCP, _UDP, _ICMPV6 = 6, 17, 58
_UNREAD_PROTOCOLS = (88, 89, 103, 112, 115, 135)  # EIGRP, OSPF, PIM, VRRP, L2TP, mobility.


@inlined
def carried(data: Bytes, room: int, after_mpls: bool, in_fragment: bool) -> int:
    """What MPLS or GTP-U carries. `room` is its length, unless it is `in_fragment`."""
    slack = _MOST_TRAILER_BYTES if after_mpls else 0
    if _is_ipv4(data, room, slack):
        return expect.IP
    has_control_word = (
        after_mpls and u8(data, 0) == 0 and expect.by_ethertype(u16(data, 16)) != expect.UNKNOWN
    )
    if has_control_word and u16(data, 0) == 0 and u16(data, 2) == 0:
        return expect.PSEUDOWIRE
    if _is_ethernet(data, room):
        return expect.BARE_ETHERNET
    if has_control_word:
        return expect.PSEUDOWIRE
    return expect.IP if _is_ipv6(data, room, slack, in_fragment) else expect.UNKNOWN


@inlined
def quoted(data: Bytes, room: int, is_ipv6: bool, recipient: Bytes) -> int:
    """What follows an ICMP or ICMPv6 error that was sent to the address `recipient`."""
    version, source, width = (6, 8, 16) if is_ipv6 else (4, 12, 4)
    if u8(data, 0) >> 4 != version:
        return expect.MALFORMED
    returned = len(recipient) == width and source + width <= len(data)
    for at in range(len(recipient)):
        returned = returned and u8(data, source + at) == u8(recipient, at)
    if returned:
        return expect.IP
    # Address translation can leave another source in the quote, and a stale checksum.
    if is_ipv6:
        return expect.IP if _is_ipv6(data, room, _MOST_PADDING_BYTES, True) else expect.MALFORMED
    # Errors are about first fragments only (RFC 1122, 3.2.2). Some stacks swap this field's bytes.
    first_fragment = u16(data, 6) in (0, 0x2000, 0x4000, 0x0040)
    known = len(data) >= 10 and _is_protocol(u8(data, 9))
    usual = u8(data, 0) == _USUAL_IPV4 and first_fragment and known
    sound = _checksum_holds(data) and (first_fragment or u8(data, 0) == _USUAL_IPV4)
    return expect.IP if usual or sound else expect.MALFORMED


@inlined
def _is_protocol(number: int) -> bool:
    return expect.by_ip_protocol(number) != expect.UNKNOWN or number in _UNREAD_PROTOCOLS


@inlined
def _checksum_holds(data: Bytes) -> bool:
    size, total = (u8(data, 0) & 15) * 4, 0
    for at in range(0, size, 2):
        total += u16(data, at)
    return min(size, len(data)) >= 20 and total % 0xFFFF == 0


@inlined
def _is_ipv4(data: Bytes, room: int, slack: int) -> bool:
    """Any two of three signs, since offload, fragments and snap lengths each take one away."""
    if u8(data, 0) >> 4 != 4:
        return False
    length = u16(data, 2)
    fits = 0 <= room - length <= slack and length >= 20
    if u8(data, 0) == _USUAL_IPV4:
        return fits or (length == 0 and u8(data, 9) == _TCP) or _checksum_holds(data)
    return fits and _checksum_holds(data)


@inlined
def _is_ipv6(data: Bytes, room: int, slack: int, may_be_longer: bool) -> bool:
    """IPv6 has no checksum, so its length and the header after it have to bear it out."""
    if len(data) < 8 or u8(data, 0) >> 4 != 6 or _belies_ipv6(data):
        return False
    length, following = u16(data, 4), u8(data, 6)
    spare = room - 40 - length
    if spare == 0:
        return _is_protocol(following)
    if _is_protocol(following) and 0 < spare <= slack:
        # In a frame this byte starts the source MAC, and vendors' start with a multiple of four.
        checked = following in (0, 4, 44, 60) and len(data) >= 42 and length >= 8
        return spare <= _MOST_PADDING_BYTES or following % 4 != 0 or checked
    if following != _TCP and following != _UDP and following != _ICMPV6:
        return False
    if may_be_longer and spare < 0 and length <= _ETHERNET_MTU:
        return True
    # The length is no help, so a whole transport header must be there.
    if following == _UDP:
        return len(data) >= 48 and length >= 8
    whole = following == _TCP and len(data) >= 60 and u16(data, 58) == 0
    return whole and (length == 0 or 20 <= length <= _JUMBO_MTU)


@inlined
def _belies_ipv6(data: Bytes) -> bool:
    """Whether the bytes after 40 were captured, and cannot be the header that byte 6 names."""
    following, first = u8(data, 6), u8(data, 40)
    if len(data) <= 40:
        return False
    if following == _TCP:
        return len(data) > 52 and (u8(data, 52) < 0x50 or u8(data, 52) & 0x0E != 0)
    if following == _UDP:
        return len(data) >= 46 and u16(data, 44) != u16(data, 4)
    if following == _ICMPV6:
        return not (1 <= first <= 4 or 128 <= first <= 161)
    if following == 0 or following == 60:
        # Hop-by-hop options come first or not at all (RFC 8200, 4.1).
        return first == 0 or not _is_protocol(first) or 8 + 8 * u8(data, 41) > u16(data, 4)
    if following == 44:
        return not _is_protocol(first)
    return following == 4 and not _USUAL_IPV4 <= first <= 0x4F


@inlined
def _is_ethernet(data: Bytes, room: int) -> bool:
    """A frame that was rewritten as `headers.BARE_ETHERNET`, or holds what its type announces."""
    if (
        len(data) >= 14
        and load_be32(data, 0) in (0x000000FF, 0x010000FF)
        and load_be32(data, 4) == 0xFFFF0000
        and load_be32(data, 8) == 0x00FFFFFF
    ):
        return True
    at, following = 14, expect.by_ethertype(u16(data, 12))
    for _ in range(_MOST_TAGS):
        if following == expect.VLAN:
            following = expect.by_ethertype(u16(data, at + 2))
        elif following == expect.MPLS:
            following = expect.IP if u8(data, at + 2) & 1 else expect.MPLS
        else:
            break
        at += 4
    if following == expect.ARP:
        return u16(data, at + 2) == 0x0800 and u16(data, at + 4) == 0x0604
    if following == expect.PPPOE:
        spare = room - at - 6 - u16(data, at + 4)
        return u8(data, at) == 0x11 and 0 <= spare <= _MOST_TRAILER_BYTES
    if following != expect.IP:
        return False
    if u8(data, at) >> 4 == 6:
        return _is_ipv6(data[at:], room - at, _MOST_TRAILER_BYTES, False)
    return _is_ipv4(data[at:], room - at, _MOST_TRAILER_BYTES)
