"""How TCP flows that start with a SYN go on."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sharekit.ingest.capture.octets import Integers
from sharekit.ingest.capture.tuples import ACK, FIN, RST, SYN, TCP
from sharekit.ingest.traffic.series import Series

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Openings:
    """For each series. One that is not TCP, or does not start with a SYN, is none of the three."""

    completed: Mask
    """The three-way handshake, with any repeats of its first two packets."""
    failed: Mask
    """An attempt that ends in silence or resets before anything else is sent."""
    invalid: Mask


def find_openings(series: Series) -> Openings:
    flags, is_out = series.flags & (SYN | ACK | RST), series.directions == 0
    is_request, is_accept = (flags == SYN) & is_out, (flags == SYN | ACK) & ~is_out
    is_reset = flags & RST != 0

    def first(chosen: Mask) -> Integers:
        places = np.where(chosen, np.arange(len(flags)), len(flags))
        return np.asarray(np.minimum.reduceat(places, series.firsts))

    asked = is_request[series.firsts] & (series.protocol == TCP)
    other = first(~(is_request | is_accept | is_reset))
    completed = (other == first((flags == ACK) & is_out)) & (first(is_accept) < other)
    completed &= first(is_reset) > other
    failed = other == len(flags)
    return Openings(asked & completed, asked & failed, asked & ~completed & ~failed)


def mend_openings(series: Series) -> Series:
    """A connection that goes on without a handshake gets one, after its requests.

    Requests come from the source, and no SYN has a payload. A request amid a connection that was
    never closed becomes an ACK.
    """
    flags = series.flags.copy()
    flags[_late_requests(flags, series) & ~_follows(flags & (FIN | RST) != 0, series)] = ACK
    opens = _is_request(flags) & np.roll(flags & SYN == 0, 1)
    opens[series.firsts] = True
    firsts = np.flatnonzero(opens)
    lengths, protocol = np.diff(firsts, append=len(opens)), series.protocol[series.owners[firsts]]
    directions, sizes = series.directions * ~_is_request(flags), series.sizes.copy()
    connections = replace(
        series, protocol=protocol, lengths=lengths, directions=directions, flags=flags
    )
    flags[_late_requests(flags, connections)] = ACK

    invalid, is_other = find_openings(connections).invalid, ~_is_request(flags)
    requests = np.add.reduceat(~is_other & ~_follows(is_other, connections), firsts, dtype=np.int64)
    for step, (direction, own) in enumerate(((1, SYN | ACK), (0, ACK))):
        packets = (firsts + requests + step)[invalid & (lengths > requests + step)]
        sizes[packets], directions[packets], flags[packets] = 0, direction, own
    flags[_late_requests(flags, connections)] = ACK
    return replace(series, sizes=sizes * (flags & SYN == 0), directions=directions, flags=flags)


def _is_request(flags: Integers) -> Mask:
    return np.asarray(flags & (SYN | ACK | RST) == SYN)


def _late_requests(flags: Integers, series: Series) -> Mask:
    is_request = _is_request(flags)
    was_open = ~is_request[series.firsts][series.owners]
    return np.asarray(is_request & (was_open | _follows(flags & SYN == 0, series)))


def _follows(chosen: Mask, series: Series) -> Mask:
    """Whether an earlier packet of the same series is chosen."""
    earlier: Integers = np.cumsum(chosen) - chosen
    return np.asarray(earlier > earlier[series.firsts][series.owners])
