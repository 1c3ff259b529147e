"""IP, its extension headers, and the transport and control messages above it."""

from sharekit.ingest.capture import expect, headers, tunnels
from sharekit.ingest.capture.compiled import inlined
from sharekit.ingest.capture.expect import Step
from sharekit.ingest.capture.octets import Bytes, u8, u16


@inlined
def ip(data: Bytes, room: int) -> Step:
    """Segmentation offload and jumbograms leave the length zero; the frame's then stands in."""
    version = u8(data, 0) >> 4
    if version == 4:
        size = (u8(data, 0) & 15) * 4
        length = u16(data, 2) or max(room, size)
        if size < 20:
            return headers.NONE, 0, expect.MALFORMED, 0
        if length < size:
            return headers.IPV4, 20, expect.MALFORMED, 0
        later_fragment = u16(data, 6) & 0x1FFF
        following = expect.PAYLOAD if later_fragment else expect.by_ip_protocol(u8(data, 9))
        return headers.IPV4, size, following, length
    if version == 6:
        length = 40 + u16(data, 4)
        if length == 40 and u8(data, 6) != 59:
            length = max(room, 40)
        return headers.IPV6, 40, expect.by_ip_protocol(u8(data, 6)), length
    return headers.NONE, 0, expect.MALFORMED, 0


@inlined
def extension(data: Bytes, expected: int) -> Step:
    """IPv6's extension headers, and AH, which all start with the next header's number."""
    following, size = expect.by_ip_protocol(u8(data, 0)), 8 + 8 * u8(data, 1)
    if expected == expect.IPV6_FRAGMENT:
        return headers.IPV6_FRAGMENT, 8, expect.PAYLOAD if u16(data, 2) >> 3 else following, 0
    if expected == expect.AH:
        return headers.AH, 8 + 4 * u8(data, 1), following, 0
    if expected == expect.IPV6_OPTIONS:
        jumbo = u16(data, 2) == 0xC204
        return headers.IPV6_JUMBO if jumbo else headers.IPV6_OPTIONS, size, following, 0
    route_type = u8(data, 2)
    if route_type in (0, 2):
        return headers.IPV6_ROUTE, size, following, 0
    header = headers.IPV6_SEGMENTS if route_type == 4 else headers.IPV6_ROUTE_OTHER
    return header, size, following, 0


@inlined
def route_length(data: Bytes, header: int) -> int:
    """How many addresses follow the first eight bytes of a routing header."""
    count = u8(data, 1) // 2
    return min(count, u8(data, 4) + 1) if header == headers.IPV6_SEGMENTS else count


@inlined
def tcp(data: Bytes) -> Step:
    size = (u8(data, 12) >> 4) * 4
    if size < 20:
        return headers.TCP, 20, expect.MALFORMED, 0
    return headers.TCP, size, expect.PAYLOAD, 0


@inlined
def udp(data: Bytes, room: int) -> Step:
    length = u16(data, 4)
    if length < 8:
        length = max(room, 8)
    return (
        headers.UDP,
        8,
        tunnels.over_udp(u16(data, 0), u16(data, 2), data[8:], length - 8),
        length,
    )


@inlined
def igmp(data: Bytes) -> Step:
    if u8(data, 0) in (0x11, 0x12, 0x16, 0x17):
        return headers.IGMP, 8, expect.PAYLOAD, 0
    if u8(data, 0) == 0x22:
        return headers.IGMP_OTHER, 8, expect.PAYLOAD, 0
    return headers.NONE, 0, expect.UNKNOWN, 0


@inlined
def icmp(data: Bytes) -> Step:
    message = u8(data, 0)
    if message == 0 or message == 8 or 13 <= message <= 18:
        return headers.ICMP_ECHO, 8, expect.PAYLOAD, 0
    if message == 5:
        return headers.ICMP_REDIRECT, 8, expect.QUOTED_IPV4, 0
    if message == 12:
        return headers.ICMP_POINTER, 8, expect.QUOTED_IPV4, 0
    if message == 3 and u8(data, 1) == 4:
        return headers.ICMP_TOO_BIG, 8, expect.QUOTED_IPV4, 0
    is_error = message in (3, 4, 11)
    return headers.ICMP_OTHER, 8, expect.QUOTED_IPV4 if is_error else expect.PAYLOAD, 0


@inlined
def icmpv6(data: Bytes) -> Step:
    message = u8(data, 0)
    if message in (128, 129):
        return headers.ICMPV6_ECHO, 8, expect.PAYLOAD, 0
    if message in (1, 3):
        return headers.ICMPV6_OTHER, 8, expect.QUOTED_IPV6, 0
    if message in (2, 4):
        return headers.ICMPV6_NUMBER, 8, expect.QUOTED_IPV6, 0
    if 130 <= message <= 132:
        return headers.ICMPV6_LISTENER, 24, expect.PAYLOAD, 0
    if message == 134:
        return headers.ICMPV6_ROUTER, 16, expect.ND_OPTION, 0
    if message in (135, 136):
        return headers.ICMPV6_NEIGHBOUR, 24, expect.ND_OPTION, 0
    if message == 137:
        return headers.ICMPV6_REDIRECT, 40, expect.ND_OPTION, 0
    return headers.ICMPV6_OTHER, 8, expect.ND_OPTION if message == 133 else expect.PAYLOAD, 0


@inlined
def nd_option(data: Bytes) -> Step:
    option, size = u8(data, 0), 8 * u8(data, 1)
    if size == 0:
        return headers.NONE, 0, expect.MALFORMED, 0
    if option == 4:  # Redirected Header, which quotes a packet. Options after it are not read.
        return headers.ND_OTHER, 8, expect.QUOTED_IPV6, size
    if size == 8 and option in (1, 2):
        return headers.ND_MAC, 8, expect.ND_OPTION, 0
    header = headers.ND_MTU if size == 8 and option == 5 else headers.ND_OTHER
    return header, size, expect.ND_OPTION, 0


@inlined
def scan_id(ipv4: Bytes, tcp: Bytes) -> int:
    """masscan's IP id: the low bits of its target's address, port and sequence number, XORed."""
    return u16(ipv4, 18) ^ u16(tcp, 2) ^ u16(tcp, 6)


@inlined
def has_scan_id(ipv4: Bytes, tcp: Bytes) -> bool:
    """A fragment that has one by chance still needs it to match the other fragments."""
    return u16(ipv4, 4) == scan_id(ipv4, tcp) and not u16(ipv4, 6) & 0x3FFF
