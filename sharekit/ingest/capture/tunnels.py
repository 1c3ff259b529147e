"""Headers that carry another packet."""

from sharekit.ingest.capture import expect, headers
from sharekit.ingest.capture.compiled import inlined
from sharekit.ingest.capture.expect import Step
from sharekit.ingest.capture.octets import Bytes, u8, u16

L2TP_PORT, GTP_PORT, TEREDO_PORT, VXLAN_PORT, VXLAN_GPE_PORT = 1701, 2152, 3544, 4789, 4790
GENEVE_PORT, MPLS_PORT, LINUX_VXLAN_PORT = 6081, 6635, 8472
PORTS = (
    L2TP_PORT,
    GTP_PORT,
    TEREDO_PORT,
    VXLAN_PORT,
    VXLAN_GPE_PORT,
    GENEVE_PORT,
    MPLS_PORT,
    LINUX_VXLAN_PORT,
)
_GTP_USER_DATA = 255


@inlined
def over_udp(source: int, destination: int, data: Bytes, length: int) -> int:
    """The tunnel in a UDP payload of the declared `length`, if there is one.

    Any client may happen to use a tunnel's port. Its payload must not be released as headers, so
    the bytes have to look like that tunnel too.
    """
    first = u8(data, 0)
    if len(data) < 8:
        return expect.PAYLOAD
    for port in (destination, source):
        if L2TP_PORT <= port <= LINUX_VXLAN_PORT:
            tunnel = _on_port(port, port == destination, data, length)
            if tunnel != expect.PAYLOAD:
                return tunnel
    # Teredo peers talk on any port. Random bytes pass these tests once in 2 ** 44 packets.
    unlabelled = u8(data, 1) & 15 == 0 and u16(data, 2) == 0
    is_ipv6 = first >> 4 == 6 and unlabelled and u16(data, 4) + 40 == length
    if is_ipv6 and expect.by_ip_protocol(u8(data, 6)) != expect.UNKNOWN:
        return expect.IP
    return expect.PAYLOAD


@inlined
def _on_port(port: int, is_destination: bool, data: Bytes, length: int) -> int:
    first, second = u8(data, 0), u8(data, 1)
    if port in (VXLAN_PORT, LINUX_VXLAN_PORT):
        plain = first == 0x08 and second == 0 and u16(data, 2) == 0 and u8(data, 7) == 0
        # Extensions use the reserved bits, so then the inner frame has to make sense.
        if plain or (first & 0x08 and expect.by_ethertype(u16(data, 20)) != expect.UNKNOWN):
            return expect.VXLAN
    elif port == VXLAN_GPE_PORT:
        if first & 0xFC == 0x0C and u16(data, 1) == 0 and 1 <= u8(data, 3) <= 3:
            return expect.VXLAN_GPE
    elif port == GENEVE_PORT:
        known = expect.by_ethertype(u16(data, 2)) != expect.UNKNOWN
        if first >> 6 == 0 and second & 0x3F == 0 and known:
            return expect.GENEVE
    elif port == GTP_PORT:
        fits = u16(data, 2) + 8 == length
        if first >> 4 == 3 and (fits or (is_destination and second == _GTP_USER_DATA)):
            return expect.GTP
    elif port == TEREDO_PORT:
        if _is_teredo(data, length):
            return expect.TEREDO
    elif port == L2TP_PORT:
        size = _l2tp_size(data)
        framed = u16(data, size) == 0xFF03 or u16(data, size) in (0x21, 0x57)
        if first & 0xB4 == 0 and second == 2 and framed:
            return expect.L2TP
    elif port == MPLS_PORT:
        # One label, and an IP packet that fills the rest.
        version = u8(data, 4) >> 4
        fills = u16(data, 6) + 4 == length if version == 4 else u16(data, 8) + 44 == length
        if u8(data, 2) & 1 and version in (4, 6) and fills:
            return expect.MPLS
    return expect.PAYLOAD


@inlined
def _is_teredo(data: Bytes, length: int) -> bool:
    at = 13 + u8(data, 2) + u8(data, 3) if u16(data, 0) == 1 else 0
    if u16(data, at) == 0:
        at += 8
    trailer = length - (at + 40 + u16(data, at + 4))  # RFC 6081 allows one.
    fits = trailer == 0 or (trailer > 0 and u8(data, at + 6) in (6, 17, 58, 59))
    return at + 8 <= len(data) and u8(data, at) >> 4 == 6 and fits


@inlined
def teredo(data: Bytes) -> Step:
    if u16(data, 0) == 1:
        return headers.TEREDO_AUTHENTICATION, 13 + u8(data, 2) + u8(data, 3), expect.TEREDO, 0
    if u16(data, 0) == 0:
        return headers.TEREDO_ORIGIN, 8, expect.IP, 0
    return headers.NONE, 0, expect.IP, 0


@inlined
def gre(data: Bytes) -> Step:
    flags, version, carried = u8(data, 0), u8(data, 1) & 7, u16(data, 2)
    has_checksum, has_key, has_sequence = flags >> 7, flags >> 5 & 1, flags >> 4 & 1
    size = 4 + 4 * (has_checksum + has_key + has_sequence)
    if version == 1 and carried == 0x880B and has_key and not has_checksum:
        return headers.GRE_PPTP, size + 4 * (u8(data, 1) >> 7), expect.PPP, 0
    if version != 0 or flags & 0x40:  # RFC 1701's source routes are not read.
        return headers.GRE, 4, expect.MALFORMED, 0
    if carried == 0x88BE:  # ERSPAN type I has no header of its own, and no sequence number.
        following = expect.ERSPAN if has_sequence else expect.ETHERNET
    elif carried == 0x22EB:
        following = expect.ERSPAN
    elif carried == 0x880B:
        following = expect.PPP
    else:
        following = expect.by_ethertype(carried)
    return headers.GRE + 4 * has_checksum + 2 * has_key + has_sequence, size, following, 0


@inlined
def erspan(data: Bytes) -> Step:
    version = u8(data, 0) >> 4
    if version == 1:
        return headers.ERSPAN_II, 8, expect.ETHERNET, 0
    if version != 2:
        return headers.NONE, 0, expect.MALFORMED, 0
    frame_type = u8(data, 10) >> 2 & 31
    following = expect.ETHERNET if frame_type == 0 else expect.IP
    size = 20 if u8(data, 11) & 1 else 12
    return headers.ERSPAN_III, size, following if frame_type in (0, 2) else expect.UNKNOWN, 0


@inlined
def vxlan_gpe(data: Bytes) -> Step:
    return headers.VXLAN_GPE, 8, expect.ETHERNET if u8(data, 3) == 3 else expect.IP, 0


@inlined
def geneve(data: Bytes) -> Step:
    return headers.GENEVE, 8 + 4 * (u8(data, 0) & 63), expect.by_ethertype(u16(data, 2)), 0


@inlined
def gtp(data: Bytes, expected: int) -> Step:
    if expected == expect.GTP_NEXT:
        return headers.GTP_NEXT, 1, expect.GTP_EXTENSION if u8(data, 0) else expect.AFTER_GTP, 0
    if expected == expect.GTP_EXTENSION:
        if u8(data, 0) == 0:
            return headers.NONE, 0, expect.MALFORMED, 0
        return headers.GTP_EXTENSION, 4 * u8(data, 0) - 1, expect.GTP_NEXT, 0
    flags = u8(data, 0)
    following = expect.AFTER_GTP if u8(data, 1) == _GTP_USER_DATA else expect.PAYLOAD
    if flags & 4 and following == expect.AFTER_GTP:
        return headers.GTP_NUMBERED, 11, expect.GTP_NEXT, 0
    return (headers.GTP_NUMBERED, 12, following, 0) if flags & 7 else (headers.GTP, 8, following, 0)


@inlined
def _l2tp_size(data: Bytes) -> int:
    flags = u8(data, 0)
    return 6 + (2 if flags & 0x40 else 0) + (4 if flags & 0x08 else 0) + (2 if flags & 0x02 else 0)


@inlined
def l2tp(data: Bytes) -> Step:
    header = headers.L2TP_SIZED if u8(data, 0) & 0x40 else headers.L2TP
    return header, _l2tp_size(data), expect.PPP, 0
