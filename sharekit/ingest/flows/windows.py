"""What KDD's traffic features count among the connections that came just before each one."""

import numpy as np

from sharekit.ingest.capture.compiled import inlined, kernel
from sharekit.ingest.capture.octets import Integers
from sharekit.ingest.flows.keys import Numbering

# The columns of a connection. HOST is three words: an IP version and the address's halves.
TIME, SYN_ERROR, REJECTED, SERVICE, SOURCE_PORT, HOST = range(6)
COLUMNS = HOST + 3

# What is counted for each connection, itself included. SERVICES and HOSTS count distinct values.
SAME_HOST, HOST_SYN_ERRORS, HOST_REJECTIONS, HOST_SERVICES = range(4)
SAME_SERVICE, SERVICE_SYN_ERRORS, SERVICE_REJECTIONS, SERVICE_HOSTS = range(4, 8)
SAME_HOST_AND_SERVICE, SAME_HOST_AND_PORT = 8, 9

_HOST, _SERVICE, _HOST_AND_SERVICE, _HOST_AND_PORT = _GROUPS = range(4)
_TALLIES = 4
_NO_LIMIT = 2**63 - 1


def count(connections: Integers, span_ns: int, size: int) -> tuple[Integers, Integers, int]:
    """Counts over the past `span_ns`, and over the last `size` connections.

    Also how many of these connections later ones can still see.
    """
    hosts = Numbering(3).number(connections[:, HOST:].copy())
    groups = np.empty((len(connections), len(_GROUPS)), np.int64)
    groups[:, _HOST], groups[:, _SERVICE] = hosts, connections[:, SERVICE]
    for group, column in ((_HOST_AND_SERVICE, SERVICE), (_HOST_AND_PORT, SOURCE_PORT)):
        groups[:, group] = Numbering(1).number((hosts << 16 | connections[:, column])[:, None])
    results, oldest = [], len(connections)
    for limits in ((span_ns, _NO_LIMIT), (_NO_LIMIT, size)):
        tallies = np.zeros((len(_GROUPS), groups.max(initial=0) + 1, _TALLIES), np.int32)
        counts = np.empty((len(connections), SAME_HOST_AND_PORT + 1), np.int32)
        oldest = min(oldest, _slide(connections, groups, *limits, tallies, counts))
        results.append(counts.T)
    return results[0], results[1], len(connections) - oldest


@kernel
def _slide(
    connections: Integers,
    groups: Integers,
    span_ns: int,
    size: int,
    tallies: Integers,
    counts: Integers,
) -> int:
    oldest = 0
    for row in range(len(connections)):
        now = connections[row, TIME]
        while row - oldest >= size or abs(now - connections[oldest, TIME]) > span_ns:
            _tally(tallies, connections[oldest], groups[oldest], -1)
            oldest += 1
        _tally(tallies, connections[row], groups[row], 1)
        for tally in range(_TALLIES):
            counts[row, SAME_HOST + tally] = tallies[_HOST, groups[row, _HOST], tally]
            counts[row, SAME_SERVICE + tally] = tallies[_SERVICE, groups[row, _SERVICE], tally]
        for pair in range(2):
            group = _HOST_AND_SERVICE + pair
            counts[row, SAME_HOST_AND_SERVICE + pair] = tallies[group, groups[row, group], 0]
    return oldest


@inlined
def _tally(tallies: Integers, connection: Integers, groups: Integers, step: int) -> None:
    before = tallies[_HOST_AND_SERVICE, groups[_HOST_AND_SERVICE], 0]
    distinct = step if before == 0 or before + step == 0 else 0
    tallies[_HOST_AND_SERVICE, groups[_HOST_AND_SERVICE], 0] += step
    tallies[_HOST_AND_PORT, groups[_HOST_AND_PORT], 0] += step
    for group in (_HOST, _SERVICE):
        own = tallies[group, groups[group]]
        own[SAME_HOST] += step
        own[HOST_SYN_ERRORS] += step * connection[SYN_ERROR]
        own[HOST_REJECTIONS] += step * connection[REJECTED]
        own[HOST_SERVICES] += distinct
