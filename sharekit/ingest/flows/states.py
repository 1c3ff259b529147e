"""A connection's state, under the names that Zeek and the KDD data use."""

import numpy as np

from sharekit.ingest.capture.compiled import inlined
from sharekit.ingest.capture.tuples import ACK, FIN, RST, SYN

NAMES = ("S0", "S1", "SF", "REJ", "S2", "S3", "RSTO", "RSTR", "RSTOS0", "RSTRH", "SH", "SHR", "OTH")

# A history holds, for the source and then the destination, which of these it has sent.
_SPOKE = 8
_CONTROL = FIN | SYN | RST
_SIDE_BITS = 4
_BOTH = 1 | 1 << _SIDE_BITS


@inlined
def is_closed(history: int) -> bool:
    return history & RST * _BOTH != 0 or history & FIN * _BOTH == FIN * _BOTH


@inlined
def is_request(flags: int) -> bool:
    return flags & (_CONTROL | ACK) == SYN


@inlined
def opens_anew(history: int, direction: int, same_sequence: bool) -> bool:
    """Whether a request starts another connection, and does not repeat or cross this one's."""
    own = history >> _SIDE_BITS * direction
    if own & SYN:
        return not same_sequence
    return own & _SPOKE != 0 or is_closed(history)


@inlined
def advance(history: int, direction: int, flags: int) -> int:
    if is_closed(history):
        if not is_request(flags):
            return history
        history = 0  # A refused request is being tried again.
    return history | (flags & _CONTROL | _SPOKE) << _SIDE_BITS * direction


def _of_tcp(source: int, destination: int) -> str:
    unanswered = source & SYN and not destination & SYN
    unasked = destination & SYN and not source & SYN
    if destination & RST:
        return "REJ" if unanswered else "RSTRH" if unasked else "RSTR"
    if source & RST:
        return "RSTOS0" if unanswered else "RSTO"
    if source & destination & FIN:
        return "SF"
    if source & FIN:
        return "SH" if unanswered or not destination else "S2"
    if destination & FIN:
        return "SHR" if unasked or not source else "S3"
    if source & destination & SYN:
        return "S1"
    return "S0" if source & SYN and not destination else "OTH"


def _of_datagrams(source: int, destination: int) -> str:
    return "SF" if source and destination else "S0" if source else "SHR"


# BY_HISTORY[is TCP, history] is an index into NAMES.
BY_HISTORY = np.array(
    [
        [NAMES.index(name(history & 15, history >> _SIDE_BITS)) for history in range(256)]
        for name in (_of_datagrams, _of_tcp)
    ]
)
