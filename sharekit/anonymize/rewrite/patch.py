"""Write pseudonyms into a stripped batch, and compute its checksums from released bytes alone."""

from sharekit.ingest.capture.compiled import inlined, kernel
from sharekit.ingest.capture.network import scan_id
from sharekit.ingest.capture.octets import (
    Bytes,
    Integers,
    copy,
    load8,
    load_be16,
    load_be32,
    load_le16,
    load_le32,
    load_le64,
    store8,
    store_be16,
    store_be32,
    store_le16,
    store_le32,
    store_le64,
)

_UDP = 17


@kernel
def write_addresses(
    out: Bytes, sites: Integers, numbers: Integers, pseudonyms: Bytes, width: int
) -> None:
    """`pseudonyms` is flat, and `numbers` says which of them belongs at each site."""
    for site in range(len(sites)):
        at, start = int(sites[site]), int(numbers[site]) * width
        if width == 16:
            store_le64(out, at, load_le64(pseudonyms, start))
            store_le64(out, at + 8, load_le64(pseudonyms, start + 8))
        else:
            store_le32(out, at, load_le32(pseudonyms, start))
            if width == 6:
                store_le16(out, at + 4, load_le16(pseudonyms, start + 4))


@kernel
def derive_fields(
    out: Bytes,
    echoes: Integers,
    scan_ids: Integers,
    group_macs: Integers,
    ipv4_headers: Integers,
    checksums: Integers,
) -> None:
    """Set what depends on the addresses, ending with checksums from the inside out."""
    for row in range(len(echoes)):
        store_be32(out, int(echoes[row, 0]), load_be32(out, int(echoes[row, 1])) + echoes[row, 2])

    for row in range(len(scan_ids)):
        ip, tcp = int(scan_ids[row, 0]), int(scan_ids[row, 1])
        store_be16(out, ip + 4, scan_id(out[ip:], out[tcp:]))

    for row in range(len(group_macs)):
        mac, group = int(group_macs[row, 0]), int(group_macs[row, 1])
        if group_macs[row, 2] == 4:
            store_le32(out, mac, 0x5E0001 | (load8(out, group + 1) & 0x7F) << 24)
            copy(out, group + 2, out, mac + 4, 2)
        else:
            store_le16(out, mac, 0x3333)
            copy(out, group + 12, out, mac + 2, 4)

    # The Internet checksum comes out the same in either byte order (RFC 1071).
    for row in range(len(ipv4_headers)):
        at = int(ipv4_headers[row])  # Its options are zeros, which add nothing.
        total = load_le32(out, at) + load_le32(out, at + 4) + load_le16(out, at + 8)
        total += load_le32(out, at + 12) + load_le32(out, at + 16)
        store_le16(out, at + 10, _complement(total))

    for row in range(len(checksums) - 1, -1, -1):
        field, start, stop = int(checksums[row, 0]), int(checksums[row, 1]), int(checksums[row, 2])
        protocol, width = int(checksums[row, 3]), int(checksums[row, 6])
        store8(out, field, 0)
        store8(out, field + 1, 0)
        total = _sum(out, start, stop - start)
        if protocol:
            length = load_be16(out, start + 4) if protocol == _UDP else stop - start
            total += (protocol + length) << 8  # Swaps the bytes, once the carries are folded.
            total += _sum(out, int(checksums[row, 4]), width)
            total += _sum(out, int(checksums[row, 5]), width)
        checksum = _complement(total)
        store_le16(out, field, 0xFFFF if checksum == 0 and protocol == _UDP else checksum)


@inlined
def _sum(data: Bytes, start: int, size: int) -> int:
    total = 0
    for word in range(size >> 2):
        total += load_le32(data, start + 4 * word)
    for offset in range(size & ~3, size):
        total += load8(data, start + offset) << 8 * (offset & 1)
    return total


@inlined
def _complement(total: int) -> int:
    total = (total & 0xFFFFFFFF) + (total >> 32)
    for _ in range(3):
        total = (total & 0xFFFF) + (total >> 16)
    return total ^ 0xFFFF
