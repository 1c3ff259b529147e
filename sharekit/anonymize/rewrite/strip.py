"""Copy a batch's understood fields into new records, and list the places that need patching.

The output starts from nothing: a byte reaches it only through a header's mask, the readers of TCP
options, radiotap and routes here, or `keep_payload`.
"""

from sharekit.anonymize.rewrite import policy
from sharekit.anonymize.rewrite.policy import MASK_BYTES
from sharekit.ingest.capture import dissector, expect, headers, links, network, records
from sharekit.ingest.capture.compiled import inlined, kernel
from sharekit.ingest.capture.dissector import END, HEADER, START, STOP
from sharekit.ingest.capture.octets import (
    Bytes,
    Integers,
    copy,
    load8,
    load_be16,
    load_be32,
    load_le64,
    store8,
    store_be16,
    store_le64,
    u8,
)

# The columns of the lists that hold rows. A width is 4 or 16, and tells the address family.
# CHECKSUMS: field, start, stop, then the pseudo-header's protocol, source, destination and width.
#   Protocol 0 has no pseudo-header.
# GROUP_MACS: a multicast MAC, the IP group that it serves, and that group's width.
# SOLICITATIONS: a neighbour message's destination and target.
# TRANSPORTS: header, start, stop, source address and width.
# ECHOES: a TCP number that was made from an IPv4 address, that address, and what was added to it.
# SCAN_IDS: an IPv4 header whose id was made from its destination, and its TCP header.
ECHO_COLUMNS, SCAN_ID_COLUMNS = 3, 2
CHECKSUM_COLUMNS, GROUP_MAC_COLUMNS, SOLICITATION_COLUMNS, TRANSPORT_COLUMNS = 7, 3, 2, 5

# The tally counts packets by their ending, then these, then headers by their layout.
UNREAD_LINKS, BYTES_IN, BYTES_OUT, HEADERS_SEEN = range(dissector.ENDINGS, dissector.ENDINGS + 4)

TCP_SACK = 5
_TCP_URGENT = 0x20
_TCP_END, _TCP_PADDING, _TCP_MSS, _TCP_WINDOW_SCALE, _TCP_SACK_PERMITTED = range(5)
_RADIOTAP_RADIO_FIELDS = 0b1101110  # Flags, rate, channel, signal and noise.


@kernel
def strip(
    data: Bytes,
    packets: Integers,
    interfaces: Integers,
    pcapng: bool,
    keep_payload: bool,
    strict: bool,
    hide_radio: bool,
    masks: Bytes,
    sites: Integers,
    layers: Integers,
    out: Bytes,
    lists: Integers,
    lengths: Integers,
    tally: Integers,
) -> int:
    """Return the size of the output. `interfaces` has rows of (first header, number to write)."""
    at = 0
    for row in range(len(packets)):
        record = packets[row]
        offset, interface = record[records.OFFSET], record[records.INTERFACE]
        packet = data[offset : offset + record[records.CAPTURED]]
        first_header = interfaces[interface, 0]
        count, ending = dissector.dissect(packet, record[records.WIRE], first_header, layers)
        size = layers[count - 1, STOP] if count else 0
        base = at + (records.PCAPNG_RECORD_BYTES if pcapng else records.PCAP_RECORD_BYTES)
        if keep_payload and ending <= expect.UNKNOWN:
            stop = max(
                size, min(len(packet), records.SNAP_LENGTH, _outermost_ip_end(layers, count))
            )
            copy(packet, size, out, base + size, stop - size)
            size = stop

        for layer in range(count):
            header, start = layers[layer, HEADER], layers[layer, START]
            fields = packet[start : layers[layer, STOP]]
            _copy_fields(fields, masks, header, out, base + start)
            if header == headers.TCP:
                _copy_tcp_options(fields, out, base + start)
                # An unused urgent pointer can hold a mark, or a scrap of its sender's memory.
                if len(fields) >= 20 and not load8(fields, 13) & _TCP_URGENT:
                    store_be16(out, base + start + 18, 0)
            elif header == headers.RADIOTAP:
                _copy_radiotap(fields, hide_radio, out, base + start)
            elif header == headers.IPV6_ROUTE or header == headers.IPV6_SEGMENTS:
                copy(fields, 8, out, base + start + 8, 16 * _whole_hops(fields, header))
            tally[HEADERS_SEEN + header] += 1
        _list_sites(out[: base + size], base, layers[:count], sites, strict, lists, lengths)

        at = records.frame(out, at, record, size, interfaces[interface, 1], pcapng)
        tally[UNREAD_LINKS if first_header == expect.UNKNOWN else ending] += 1
        tally[BYTES_IN] += len(packet)
        tally[BYTES_OUT] += size
    return at


@inlined
def _list_sites(
    out: Bytes,
    base: int,
    layers: Integers,
    sites: Integers,
    strict: bool,
    lists: Integers,
    lengths: Integers,
) -> None:
    """Add to the lists for the packet that starts at `base` and ends `out`."""
    source = destination = width = 0  # The addresses of the innermost IP header so far.
    first_mac = lengths[policy.MAC_SITES]
    for layer in range(len(layers)):
        header = layers[layer, HEADER]
        start, stop = base + layers[layer, START], base + layers[layer, STOP]
        own = sites[header]
        for site in range(len(own)):
            if own[site, 0] < 0 or start + own[site, 2] > stop:
                break
            _append(lists, lengths, own[site, 0], start + own[site, 1])

        if header == headers.IPV4 or header == headers.IPV6:
            source, width = (start + 12, 4) if header == headers.IPV4 else (start + 8, 16)
            destination = source + width
            if destination + width <= stop:
                if header == headers.IPV4:
                    _append(lists, lengths, policy.IPV4_HEADERS, start)
                _list_group_macs(out, destination, width, first_mac, lists, lengths)
            first_mac = lengths[policy.MAC_SITES]
        elif header == headers.IPV6_ROUTE or header == headers.IPV6_SEGMENTS:
            hops = _whole_hops(out[start:stop], header)
            for hop in range(hops):
                _append(lists, lengths, policy.IPV6_SITES, start + 8 + 16 * hop)
            # While hops are left, checksums use the final one, which a segment list puts first.
            if hops and load8(out, start + 3) and width == 16:
                destination = start + 8 + (0 if header == headers.IPV6_SEGMENTS else 16 * hops - 16)
        elif header == headers.ICMPV6_NEIGHBOUR and stop - start == 24 and width == 16:
            for value in (source + 16, start + 8):
                _append(lists, lengths, policy.SOLICITATIONS, value)
        elif strict and headers.TCP <= header <= headers.SCTP:
            for value in (header, start, stop, source, width):
                _append(lists, lengths, policy.TRANSPORTS, value)
        elif header == headers.TCP and width == 4:
            # Mirai numbers a probe with its target's address, and the reply adds one to that.
            for number, address in ((start + 4, destination), (start + 8, source)):
                if number + 4 <= stop:
                    added = (load_be32(out, number) - load_be32(out, address)) & 0xFFFFFFFF
                    if added <= 1:
                        for value in (number, address, added):
                            _append(lists, lengths, policy.ECHOES, value)
            ip = source - 12
            if start + 8 <= stop and network.has_scan_id(out[ip:], out[start:]):
                for value in (ip, start):
                    _append(lists, lengths, policy.SCAN_IDS, value)

        # Nobody can verify the checksum of a cut message, so it stays zero, unless IPv6 forbids it.
        end = base + layers[layer, END]
        if end > len(out) and not (header == headers.UDP and width == 16):
            continue
        field, protocol = _checksum_of(header)
        if field and start + field + 2 <= stop:
            end = min(end, len(out))
            for value in (start + field, start, end, protocol, source, destination, width):
                _append(lists, lengths, policy.CHECKSUMS, value)


@inlined
def _append(lists: Integers, lengths: Integers, which: int, value: int) -> None:
    lists[which, lengths[which]] = value
    lengths[which] += 1


@inlined
def _outermost_ip_end(layers: Integers, count: int) -> int:
    for layer in range(count):
        if headers.IPV4 <= layers[layer, HEADER] <= headers.IPV6:
            end: int = layers[layer, END]
            return end
    return 0


@inlined
def _copy_fields(fields: Bytes, masks: Bytes, header: int, out: Bytes, at: int) -> None:
    copied = 2 * MASK_BYTES * header
    constant = copied + MASK_BYTES
    size = min(len(fields), MASK_BYTES)
    if size >= 8:
        done = 0
        while done < size:
            offset = min(done, size - 8)  # The last word overlaps the one before it.
            word = load_le64(fields, offset) & load_le64(masks, copied + offset)
            store_le64(out, at + offset, word | load_le64(masks, constant + offset))
            done += 8
    else:
        for offset in range(size):
            byte = load8(fields, offset) & load8(masks, copied + offset)
            store8(out, at + offset, byte | load8(masks, constant + offset))
    for offset in range(size, len(fields)):
        store8(out, at + offset, 0)


@inlined
def _copy_tcp_options(fields: Bytes, out: Bytes, at: int) -> None:
    """Move the harmless options to the front. The zeros left behind them end the list."""
    read = written = 20
    while read < len(fields) and load8(fields, read) != _TCP_END:
        option, size = load8(fields, read), u8(fields, read + 1)
        if option == _TCP_PADDING:
            read += 1
            continue
        if size < 2 or read + size > len(fields):
            return
        if (
            (option == _TCP_MSS and size == 4)
            or (option == _TCP_WINDOW_SCALE and size == 3)
            or (option == _TCP_SACK_PERMITTED and size == 2)
            or (option == TCP_SACK and size % 8 == 2)
        ):
            copy(fields, read, out, at + written, size)
            written += size
        read += size


@inlined
def _copy_radiotap(fields: Bytes, hide_radio: bool, out: Bytes, at: int) -> None:
    """Rebuild the header from a few fields. Signal strength can tell one station from another."""
    wanted = 1 << links.RADIOTAP_FLAGS if hide_radio else _RADIOTAP_RADIO_FIELDS
    written = 8
    for field in range(len(links.RADIOTAP_SIZES)):
        start = links.radiotap_field(fields, field)
        if start and wanted >> field & 1:
            written += -written & (links.RADIOTAP_ALIGNMENTS[field] - 1)
            copy(fields, start, out, at + written, links.RADIOTAP_SIZES[field])
            store8(out, at + 4, load8(out, at + 4) | 1 << field)
            written += links.RADIOTAP_SIZES[field]


@inlined
def _whole_hops(fields: Bytes, header: int) -> int:
    return max(0, min(network.route_length(fields, header), (len(fields) - 8) // 16))


@inlined
def _list_group_macs(
    out: Bytes, group: int, width: int, first_mac: int, lists: Integers, lengths: Integers
) -> None:
    """List the frame's MACs that are made from its IP group (RFC 1112, 6.4; RFC 2464, 7)."""
    if not (load8(out, group) >> 4 == 0xE if width == 4 else load8(out, group) == 0xFF):
        return
    for site in range(first_mac, lengths[policy.MAC_SITES]):
        mac = int(lists[policy.MAC_SITES, site])
        for_ipv4 = load_be16(out, mac) == 0x0100 and load8(out, mac + 2) == 0x5E
        if for_ipv4 if width == 4 else load_be16(out, mac) == 0x3333:
            _append(lists, lengths, policy.GROUP_MACS, mac)
            _append(lists, lengths, policy.GROUP_MACS, group)
            _append(lists, lengths, policy.GROUP_MACS, width)


@inlined
def _checksum_of(header: int) -> tuple[int, int]:
    """Where a header's Internet checksum is, and its protocol if a pseudo-header counts."""
    if header == headers.TCP:
        return 16, 6
    if header == headers.UDP:
        return 6, 17
    if headers.IGMP <= header <= headers.ICMP_OTHER:
        return 2, 0
    if headers.ICMPV6_ECHO <= header <= headers.ICMPV6_OTHER:
        return 2, 58
    if headers.GRE + 4 <= header < headers.GRE + 8:
        return 4, 0
    return 0, 0
