"""Series of packets as plain arrays, and how a capture becomes them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sharekit.errors import InputError
from sharekit.ingest.capture import tuples
from sharekit.ingest.capture.compiled import kernel
from sharekit.ingest.capture.octets import Integers
from sharekit.ingest.capture.reader import open_capture
from sharekit.ingest.flows.keys import Numbering
from sharekit.progress import Progress, silent

KEPT_COLUMNS = [tuples.TIME, tuples.KIND, tuples.SIDE, tuples.OPENER, tuples.PAYLOAD, tuples.FLAGS]
# What is held in memory. At either, synthesis takes about 3 GB.
MAX_PACKETS, MAX_FLOWS = 10_000_000, 3_000_000


@dataclass(frozen=True)
class Series:
    """Six arrays with a value for each series, then four with the packets of all, end to end."""

    protocol: Integers  # IP's protocol number.
    ip_version: Integers
    src_port: Integers  # Zero where the protocol has no ports.
    dst_port: Integers
    start_ns: Integers  # Since 1970.
    lengths: Integers  # One or more.

    sizes: Integers  # Bytes after the transport header.
    gaps_ns: Integers  # Since the series' previous packet; zero for its first.
    directions: Integers  # 0 from the source, 1 from the destination.
    flags: Integers  # TCP's eight; zero for other protocols.

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def firsts(self) -> Integers:
        """Where each series starts in the packets' arrays."""
        return np.cumsum(self.lengths) - self.lengths

    @property
    def owners(self) -> Integers:
        """Each packet's series."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def where(self, chosen: NDArray[np.bool_]) -> "Series":
        """The chosen series, with their packets."""
        arrays, packets = list(vars(self).values()), chosen[self.owners]
        return Series(*(a[chosen] for a in arrays[:6]), *(a[packets] for a in arrays[6:]))


def read_series(
    sources: Path | Sequence[Path],
    max_length: int,
    *,
    progress: Progress = silent,
    tell_owner: Callable[[str], None] = lambda _: None,
) -> Series:
    """One series for each bidirectional 5-tuple: its first `max_length` packets, in time order.

    No timeout splits a series, and each depends on its own 5-tuple's packets alone. So adding or
    removing all packets of one 5-tuple adds or removes one series and changes no other. The order
    of the series does depend on the whole capture.

    Later fragments name no 5-tuple and are left out: together they would make a series out of
    many units' packets. Protocols without ports have one series for each pair of addresses.
    """
    numbering, packets_read, held = Numbering(tuples.KEY_WORDS), 0, 0
    parts = [np.empty((0, 1 + len(KEPT_COLUMNS)), np.int64)]
    for source in [sources] if isinstance(sources, Path) else sources:
        # Each file is cut by itself. Sorting the files would let one tuple's times affect another.
        taken, usable = np.zeros(0, np.int64), 0
        with open_capture(source) as capture:
            for rows in map(with_5_tuples, tuples.read_tuples(capture)):
                usable += len(rows)
                numbers = numbering.number(rows)
                if len(taken) < len(numbering):
                    taken = np.pad(taken, (0, len(numbering)))
                chosen = np.empty(len(rows), np.int64)
                chosen = chosen[: _choose(numbers, taken, max_length, chosen)]
                held += len(chosen)
                if held > MAX_PACKETS or len(numbering) > MAX_FLOWS:
                    raise InputError(
                        f"cannot use {capture.name}: it passes the limit of {MAX_FLOWS:,} flows, "
                        f"or {MAX_PACKETS:,} packets within --max-length; give a shorter period "
                        "or a lower --max-length, or synthesize the table from `sharekit flows`"
                    )
                parts.append(np.column_stack([numbers[chosen], rows[chosen][:, KEPT_COLUMNS]]))
                progress("Reading packets", packets_read + capture.packets_read, None)
        packets_read += capture.packets_read
        if left_out := capture.packets_read - usable:
            tell_owner(f"{capture.name}: {left_out:,} packet(s) with no 5-tuple were left out.")
        if capture.ends_mid_packet:
            tell_owner(f"{capture.name} ends in mid-packet; its whole packets were read.")
    return assemble(np.vstack(parts), max_length)


def with_5_tuples(rows: Integers) -> Integers:
    """The packets that name one, with nothing else in their key."""
    kept: Integers = rows[rows[:, tuples.KIND] & tuples.HEADLESS == 0]
    kept[:, tuples.KIND] &= (1 << tuples.EXCHANGE_SHIFT) - 1
    return kept


def shared_addresses(first: Path, second: Path) -> list[str]:
    """The sources and destinations of IP packets that both captures have."""

    def addresses(source: Path) -> set[tuple[int, ...]]:
        found: set[tuple[int, ...]] = set()
        with open_capture(source) as capture:
            for rows in tuples.read_tuples(capture):
                versions = (rows[:, tuples.KIND] >> tuples.VERSION_SHIFT & 7).tolist()
                halves = rows[:, tuples.ADDRESSES : tuples.KIND].astype(np.uint64).T.tolist()
                found.update(
                    *(zip(versions, *end, strict=True) for end in (halves[:2], halves[2:]))
                )
        return found

    return [
        str(IPv4Address(lower) if version == 4 else IPv6Address(upper << 64 | lower))
        for version, upper, lower in sorted(addresses(first) & addresses(second))
    ]


@kernel
def _choose(numbers: Integers, taken: Integers, max_length: int, chosen: Integers) -> int:
    count = 0
    for row in range(len(numbers)):
        if taken[numbers[row]] < max_length:
            taken[numbers[row]] += 1
            chosen[count] = row
            count += 1
    return count


def assemble(packets: Integers, max_length: int) -> Series:
    """Each row is the number of a packet's series, and then its `KEPT_COLUMNS`."""
    order = np.lexsort((packets[:, 1], packets[:, 0]))
    counts = np.bincount(packets[:, 0])
    positions = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
    kept = positions < max_length
    owners, times, kinds, sides, openers, sizes, flags = packets.T[:, order[kept]].copy()
    is_first = positions[kept] == 0
    kind, opener = kinds[is_first], openers[is_first]
    return Series(
        protocol=kind >> tuples.PROTOCOL_SHIFT & 0xFF,
        ip_version=kind >> tuples.VERSION_SHIFT & 7,
        src_port=kind >> 16 * opener & 0xFFFF,
        dst_port=kind >> 16 * (1 - opener) & 0xFFFF,
        start_ns=times[is_first],
        lengths=np.minimum(counts, max_length),
        sizes=sizes,
        gaps_ns=np.where(is_first, 0, np.diff(times, prepend=0)),
        directions=sides ^ opener[owners],
        flags=flags,
    )
