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
    """A connection that goes on without a handshake gets one, in place of its next two packets.

    Requests come from the source, and no SYN has a payload. A request amid a connection that was
    never closed becomes an ACK.
    """

    def follows(chosen: Mask) -> Mask:
        earlier: Integers = np.cumsum(chosen) - chosen
        return np.asarray(earlier > earlier[series.firsts][series.owners])

    is_request = series.flags & (SYN | ACK | RST) == SYN
    is_amid = follows(series.flags & SYN == 0) & ~follows(series.flags & (FIN | RST) != 0)
    flags = np.where(is_request & is_amid, ACK, series.flags)
    is_request &= ~is_amid
    directions, sizes = series.directions * ~is_request, series.sizes * (flags & SYN == 0)

    opens = is_request & np.roll(flags & SYN == 0, 1)
    opens[series.firsts] = True
    firsts = np.flatnonzero(opens)
    lengths, protocol = np.diff(firsts, append=len(opens)), series.protocol[series.owners[firsts]]
    connections = replace(
        series, protocol=protocol, lengths=lengths, directions=directions, flags=flags
    )
    invalid = find_openings(connections).invalid
    for position, direction, own in ((1, 1, SYN | ACK), (2, 0, ACK)):
        packets = firsts[invalid & (lengths > position)] + position
        sizes[packets], directions[packets], flags[packets] = 0, direction, own
    return replace(series, sizes=sizes, directions=directions, flags=flags)
