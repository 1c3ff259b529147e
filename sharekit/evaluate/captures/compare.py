"""Lay each released packet beside its original, and sort its bytes into three kinds.

Address fields are listed with what they replaced. Other understood fields are only compared. The
rest is the residue: payloads, options and padding, of which a safe release has none.
"""

import numpy as np

from sharekit.ingest.capture import headers, network
from sharekit.ingest.capture.compiled import inlined, kernel
from sharekit.ingest.capture.dissector import HEADER, START, STOP, dissect
from sharekit.ingest.capture.headers import Role
from sharekit.ingest.capture.octets import (
    Bytes,
    Integers,
    copy,
    load8,
    load_be32,
    store8,
    u8,
    u16,
)
from sharekit.ingest.capture.records import CAPTURED, OFFSET, WIRE

# The rows of `fields`, whose entries are a real address, its replacement and the header's number.
WIDTHS = (4, 6, 16)

# The tally has two columns for each of these: packets that have it, and packets that keep it.
PORTS, TCP_FLAGS, SEQUENCE, HOPS = range(4)
# These have one: packets with a residue, and TCP packets whose sequence numbers, or whose IP ids,
# were made from a real address.
RESIDUES, ECHOES, SCAN_IDS = 4, 5, 6
TALLIES = 7

_WIDTH_OF = {
    Role.MAC: 6,
    Role.IPV4: 4,
    Role.INVERTED_IPV4: -4,
    Role.IPV6: 16,
}
_MOST_ADDRESSES = 4
_RADIO_FIELD_BYTES = 16
_TCP_PADDING, _TCP_SACK, _TCP_TIMESTAMPS = 1, 5, 8
_TCP_OPTION_SIZES = np.array([0, 1, 4, 3, 2, 0, 0, 0, 10])


def _declared() -> tuple[Bytes, Integers]:
    """For each header, a mask of its opaque bits, and rows of (start, width) of its addresses."""
    opaque = np.zeros((len(headers.LAYOUTS), 8 * headers.LARGEST_LAYOUT), np.uint8)
    sites = np.zeros((len(headers.LAYOUTS), _MOST_ADDRESSES, 2), np.int64)
    for header, layout in enumerate(headers.LAYOUTS):
        fields = layout.fields
        if header == headers.BARE_ETHERNET:
            fields = headers.LAYOUTS[headers.ETHERNET].fields
        for field in fields:
            opaque[header, field.first_bit :][: field.bits] = field.role is Role.OPAQUE
        found = [(f.first_bit // 8, _WIDTH_OF[f.role]) for f in fields if f.role in _WIDTH_OF]
        sites[header, : len(found)] = np.reshape(found, (-1, 2))
    return np.packbits(opaque, axis=1), sites


OPAQUE, SITES = _declared()


@kernel
def compare(
    real_data: Bytes,
    real_packets: Integers,
    real_links: Integers,
    released_data: Bytes,
    released_packets: Integers,
    released_links: Integers,
    opaque: Bytes,
    sites: Integers,
    layers: Integers,
    fields: Bytes,
    lengths: Integers,
    residue: Bytes,
    shapes: Integers,
    tally: Integers,
) -> int:
    """Return the residue's size. Its second row has the original's bytes from the same places.

    `links` holds each packet's first header. `shapes` gets a number for each kind of packet.
    """
    size = 0
    for row in range(len(real_packets)):
        record, copied = real_packets[row], released_packets[row]
        real = real_data[record[OFFSET] : record[OFFSET] + record[CAPTURED]]
        released = released_data[copied[OFFSET] : copied[OFFSET] + copied[CAPTURED]]
        count, ending = dissect(real, record[WIRE], real_links[row], layers[0])
        old = layers[0, :count]
        new = layers[1, : dissect(released, copied[WIRE], released_links[row], layers[1])[0]]
        # Some contents are recognized only by bytes that a release cuts or blanks.
        if real_links[row] == released_links[row] and _laid_out_alike(old, new, len(released)):
            new = old
        shapes[row] = _shape(real, old, ending)

        left, source = residue[0, size : size + len(released)], residue[1, size:]
        copy(released, 0, left, 0, len(released))
        twin = shift = done = 0
        real_ip, released_ip = real[:0], released[:0]
        for layer in range(len(old)):
            header, start = old[layer, HEADER], old[layer, START]
            before, after = real[start : old[layer, STOP]], released[:0]
            for other in range(twin, len(new)):
                if new[other, HEADER] == header:
                    twin, shift = other + 1, start - new[other, START]
                    after = released[new[other, START] : new[other, STOP]]
                    _blank(left[new[other, START] : new[other, STOP]], header, opaque)
                    break
            _list_addresses(before, after, header, sites[header], fields, lengths)
            done = _tally(before, after, header, done, tally)
            if header == headers.IPV4 or header == headers.IPV6:
                real_ip, released_ip = before, after
            elif header == headers.TCP and u8(real_ip, 0) >> 4 == 4:
                echo = _echoes(real_ip[16:], released_ip[16:], after[4:])
                tally[ECHOES, 0] += echo or _echoes(real_ip[12:], released_ip[12:], after[8:])
                tally[SCAN_IDS, 0] += _keeps_scan_id(real_ip, released_ip, before, after)

        if _any(left):
            for at in range(len(left)):
                store8(source, at, u8(real, at + shift) if at + shift >= 0 else 0)
            size += len(left) + 1
            residue[0, size - 1] = 0  # Keeps one packet's text from running into the next's.
            tally[RESIDUES, 0] += 1
    return size


@inlined
def _laid_out_alike(old: Integers, new: Integers, size: int) -> bool:
    if len(old) and size == old[len(old) - 1, STOP]:
        return True
    if len(new) > len(old):
        return False
    for layer in range(len(new)):
        if old[layer, HEADER] != new[layer, HEADER] or old[layer, STOP] != new[layer, STOP]:
            return False
    return True


@inlined
def _shape(packet: Bytes, layers: Integers, ending: int) -> int:
    shape, service = ending, 0
    for layer in range(len(layers)):
        header, start = layers[layer, HEADER], layers[layer, START]
        shape = (shape * 131 + header) & 0xFFFFFFFF
        if header == headers.TCP or header == headers.UDP:
            service = min(u16(packet, start), u16(packet, start + 2))
            service = service if service < 1024 or 5353 <= service <= 5355 else 0
            service += 0x8000 * (len(packet) > layers[layer, STOP])
    return shape << 16 | service


@inlined
def _blank(data: Bytes, header: int, opaque: Bytes) -> None:
    """Zero a header's understood fields."""
    for at in range(min(len(data), headers.SIZES[header])):
        store8(data, at, load8(data, at) & opaque[header, at])
    if header == headers.RADIOTAP:
        _zero(data[:_RADIO_FIELD_BYTES])
    elif header == headers.IPV6_ROUTE or header == headers.IPV6_SEGMENTS:
        _zero(data[8 : 8 + (len(data) - 8) // 16 * 16])
    elif header == headers.TCP:
        at = 20
        while at < len(data) and load8(data, at):
            option = load8(data, at)
            size = 1 if option == _TCP_PADDING else max(u8(data, at + 1), 2)
            usual = option <= _TCP_TIMESTAMPS and size == _TCP_OPTION_SIZES[option]
            if usual or (option == _TCP_SACK and size % 8 == 2):
                _zero(data[at : at + size])
            at += size


@inlined
def _zero(data: Bytes) -> None:
    for at in range(len(data)):
        store8(data, at, 0)


@inlined
def _any(data: Bytes) -> bool:
    """Zeros and all ones are what anonymizers blank with."""
    found = 0
    for at in range(len(data)):
        found |= (load8(data, at) + 1) & 0xFE
    return found != 0


@inlined
def _list_addresses(
    before: Bytes, after: Bytes, header: int, sites: Integers, fields: Bytes, lengths: Integers
) -> None:
    hops = 0
    if header == headers.IPV6_ROUTE or header == headers.IPV6_SEGMENTS:
        hops = network.route_length(before, header)
    for site in range(hops or len(sites)):
        start, width = (8 + 16 * site, 16) if hops else (sites[site, 0], sites[site, 1])
        flip, width = (0xFF, -width) if width < 0 else (0, width)
        if width == 0 or start + width > len(before):
            break
        family = 0 if width == 4 else 1 if width == 6 else 2
        entry, kept = fields[family, lengths[family] :], start + width <= len(after)
        for at in range(width):
            store8(entry, at, load8(before, start + at) ^ flip)
            store8(entry, width + at, load8(after, start + at) ^ flip if kept else 0)
        store8(entry, 2 * width, header)
        lengths[family] += 2 * width + 1


@inlined
def _tally(before: Bytes, after: Bytes, header: int, done: int, tally: Integers) -> int:
    """Count each field in its outermost header only. `done` has a bit for those counted."""
    if header == headers.IPV4 or header == headers.IPV6:
        return _count(before, after, 8 if header == headers.IPV4 else 7, 1, HOPS, done, tally)
    if headers.TCP <= header <= headers.SCTP:
        done = _count(before, after, 0, 4, PORTS, done, tally)
    if header == headers.TCP:
        done = _count(before, after, 4, 4, SEQUENCE, done, tally)
        done = _count(before, after, 13, 1, TCP_FLAGS, done, tally)
    return done


@inlined
def _count(
    before: Bytes, after: Bytes, start: int, size: int, field: int, done: int, tally: Integers
) -> int:
    if done >> field & 1 or start + size > len(before):
        return done
    same = start + size <= len(after)
    for at in range(start, start + size):
        same = same and load8(before, at) == load8(after, at)
    tally[field, 0] += 1
    tally[field, 1] += same
    return done | 1 << field


@inlined
def _echoes(real: Bytes, pseudonym: Bytes, number: Bytes) -> bool:
    """Mirai numbers a probe with its target's address, and the reply adds one to that."""
    if min(len(real), len(pseudonym), len(number)) < 4:
        return False
    value = load_be32(number, 0)
    return 0 <= value - load_be32(real, 0) <= 1 and not 0 <= value - load_be32(pseudonym, 0) <= 1


@inlined
def _keeps_scan_id(real_ip: Bytes, released_ip: Bytes, real: Bytes, released: Bytes) -> bool:
    """Whether masscan's formula gives the real target's last two bytes from the release."""
    if len(released) < 8 or not network.has_scan_id(real_ip, real):
        return False
    told = u16(released_ip, 4) ^ u16(released, 2) ^ u16(released, 6)
    return told == u16(real_ip, 18) and told != u16(released_ip, 18)
