"""Give series what packets need and they lack: addresses, times and TCP's numbers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sharekit.ingest.capture import tuples
from sharekit.ingest.capture.octets import Integers
from sharekit.ingest.capture.tuples import ACK, FIN, SYN, TCP
from sharekit.ingest.flows.columns import Addresses
from sharekit.ingest.flows.keys import Numbering
from sharekit.ingest.traffic.series import Series

# Hosts are numbered within 198.18.0.0/15 and 2001:db8::/32. Servers are in the upper half.
FIRST_SERVER, HOSTS = 1 << 16, 1 << 17
_IPV4_POOL, _IPV6_POOL = 198 << 24 | 18 << 16, 0x20010DB8 << 32

IP_BYTES = {4: 20, 6: 40}
HEADER_BYTES = np.zeros(256, np.int64)
HEADER_BYTES[[tuples.UDP, tuples.UDP_LITE, tuples.ICMP, tuples.ICMPV6]] = 8
HEADER_BYTES[[TCP, tuples.SCTP]] = 20, 12
PROTOCOLS_WITH_PORTS = (TCP, tuples.UDP, tuples.UDP_LITE, tuples.SCTP)
_PROTOCOLS_WRITTEN_WHOLE = (TCP, tuples.UDP, tuples.UDP_LITE, tuples.ICMP, tuples.ICMPV6)
# Any other protocol's header is in the payload. Too short a payload makes a malformed packet.
_ROOM_FOR_A_HEADER = 40
_LONGEST_IP_LENGTH = 65_535
_BLOCK_PACKETS = 1 << 14


@dataclass(frozen=True)
class Packets:
    """The last axis runs over packets. A pair has the sender's values, then the receiver's."""

    series: Integers
    position: Integers  # Within the series.
    time_ns: Integers
    protocol: Integers
    ip_version: Integers
    hosts: Integers  # A pair.
    ports: Integers  # A pair.
    direction: Integers
    size: Integers
    flags: Integers
    sequence: Integers
    acknowledgment: Integers

    def addresses(self, end: int) -> Addresses:
        return addresses(self.hosts[end], self.ip_version)


def addresses(hosts: Integers, versions: Integers) -> Addresses:
    upper = np.where(versions == 4, 0, _IPV6_POOL | hosts)
    return Addresses(versions, upper, np.where(versions == 4, _IPV4_POOL | hosts, 1))


def lay_out(
    series: Series, *, seed: int | None = None, hosts: Integers | None = None
) -> Iterator[Packets]:
    """All packets in time order, in blocks, of which there is at least one.

    Each series gets a pair of hosts of its own, drawn without a look at the series, unless `hosts`
    gives two rows of them. Sizes, gaps and times are clipped to what a capture can hold, and flags
    and ports are dropped where the protocol has none. Otherwise a series is written as it is, valid
    handshake or not.
    """
    _check(series)
    random = np.random.default_rng(seed)
    protocol, version, lengths = (
        np.asarray(values, np.int64)
        for values in (series.protocol, series.ip_version, series.lengths)
    )
    ports = np.array([series.src_port, series.dst_port], np.int64)
    ports *= np.isin(protocol, PROTOCOLS_WITH_PORTS)
    if hosts is None:
        usable = FIRST_SERVER - 2
        pairs = random.choice(usable**2, len(series), replace=False)
        hosts = np.stack([1 + pairs // usable, FIRST_SERVER + 1 + pairs % usable])
    _check_distinct(hosts, ports, protocol, version)

    owners = np.repeat(np.arange(len(series)), lengths)
    firsts = (np.cumsum(lengths) - lengths)[owners]
    positions = np.arange(len(owners)) - firsts
    room = _LONGEST_IP_LENGTH - IP_BYTES[4] * (version == 4) - HEADER_BYTES[protocol]
    least = np.where(np.isin(protocol, _PROTOCOLS_WRITTEN_WHOLE), 0, _ROOM_FOR_A_HEADER)
    sizes = np.clip(series.sizes, least[owners], room[owners]).astype(np.int64)
    directions = (series.directions != 0).astype(np.int64)
    is_tcp = protocol[owners] == TCP
    flags = series.flags.astype(np.int64) * is_tcp & 0xFF
    sequences, acknowledgments = _tcp_numbers(positions, sizes, directions, flags, random) * is_tcp
    times = _times(series, owners, firsts)

    order = np.argsort(times, kind="stable")
    for start in range(0, max(len(order), 1), _BLOCK_PACKETS):
        chosen = order[start : start + _BLOCK_PACKETS]
        owner, direction = owners[chosen], directions[chosen]
        ends = np.stack([direction, 1 - direction])
        yield Packets(
            series=owner,
            position=positions[chosen],
            time_ns=times[chosen],
            protocol=protocol[owner],
            ip_version=version[owner],
            hosts=hosts[ends, owner],
            ports=ports[ends, owner],
            direction=direction,
            size=sizes[chosen],
            flags=flags[chosen],
            sequence=sequences[chosen],
            acknowledgment=acknowledgments[chosen],
        )


def _check(series: Series) -> None:
    ports = np.concatenate([series.src_port, series.dst_port])
    per_packet = (series.sizes, series.gaps_ns, series.directions, series.flags)
    if (series.lengths < 1).any() or {*map(len, per_packet)} != {int(series.lengths.sum())}:
        raise ValueError("each series needs a length of one or more, and that many packets")
    if not np.isin(series.ip_version, [*IP_BYTES]).all():
        raise ValueError("an IP version is 4 or 6")
    for values, highest in ((series.protocol, 0xFF), (ports, 0xFFFF)):
        if ((values < 0) | (values > highest)).any():
            raise ValueError("a protocol has eight bits, and a port sixteen")


def _check_distinct(
    hosts: Integers, ports: Integers, protocol: Integers, version: Integers
) -> None:
    ends, numbering = np.sort(hosts << 16 | ports, axis=0), Numbering(4)
    numbering.number(np.column_stack([*ends, protocol, version]))
    if len(numbering) < len(protocol) or ((hosts < 0) | (hosts >= HOSTS)).any():
        raise ValueError("the hosts must be in the pool, and give each series its own 5-tuple")


def _times(series: Series, owners: Integers, firsts: Integers) -> Integers:
    latest = tuples.LAST_SECOND * tuples.SECOND
    longest_gaps = latest // series.lengths.astype(np.int64)[owners]
    # The running total may wrap around. Differences within one series are still right.
    elapsed = np.cumsum(np.clip(series.gaps_ns, 0, longest_gaps).astype(np.int64))
    starts = np.clip(series.start_ns, 0, latest).astype(np.int64)
    times: Integers = np.minimum(starts[owners] + (elapsed - elapsed[firsts]), latest)
    return times


def _tcp_numbers(
    positions: Integers,
    sizes: Integers,
    directions: Integers,
    flags: Integers,
    random: np.random.Generator,
) -> Integers:
    """Sequence and acknowledgment numbers, as if nothing were lost or sent twice but SYN and FIN.

    A request that does not follow a SYN opens a new connection, with new initial numbers.
    """
    syn, fin = flags & SYN != 0, flags & FIN != 0
    opens = (positions == 0) | ((flags & (SYN | ACK) == SYN) & ~np.roll(syn, 1))
    connections = np.cumsum(opens) - 1
    firsts = np.flatnonzero(opens)[connections]

    def earlier(values: Integers) -> Integers:
        totals = np.cumsum(values) - values
        return np.asarray(totals - totals[firsts])

    numbers = np.zeros((2, len(sizes)), np.int64)
    for side in (0, 1):
        sends = directions == side
        initial = random.integers(1 << 32, size=int(opens.sum()))[connections]
        finished = earlier((fin & sends).astype(np.int64)) > 0
        following = initial + 1 + earlier(sizes * sends) + finished
        numbers[0] += sends * np.where(syn, initial, following - (fin & finished))
        numbers[1] += (~sends & (flags & ACK != 0)) * following
    return numbers & 0xFFFFFFFF
