"""The 28 features of NSL-KDD that headers can give.

Where the published descriptions leave room, the published records decide: a window includes its
own connection, the error rates follow the flags below, and a `diff` rate counts distinct values.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from sharekit.ingest.capture import tuples
from sharekit.ingest.capture.octets import Integers
from sharekit.ingest.flows import services, states, windows
from sharekit.ingest.flows.columns import Block, Names, Numbers
from sharekit.ingest.flows.features import Flows, identity

PROTOCOLS = (tuples.TCP, tuples.UDP, tuples.ICMP, tuples.ICMPV6)
_PROTOCOL_NAMES = ("tcp", "udp", "icmp")
_SPAN_NS = 2 * tuples.SECOND
_HIGHEST_COUNT = 511

# The data has no RSTRH or SHR, which need a capture that missed the request.
_NEAREST_FLAGS = {"RSTRH": "RSTR", "SHR": "OTH"}
_FLAGS = np.array([states.NAMES.index(_NEAREST_FLAGS.get(name, name)) for name in states.NAMES])
_IS_SYN_ERROR = np.isin(states.NAMES, ("S0", "S1", "S2", "S3", "SH"))
_IS_REJECTION = np.isin(states.NAMES, ("REJ", "RSTO", "RSTOS0", "RSTR"))


def features(blocks: Iterable[Flows], window_size: int) -> Iterator[tuple[Flows, Block]]:
    """The connections of each block that have one of PROTOCOLS, with their columns."""
    past = np.empty((0, windows.COLUMNS), np.int64)
    held: list[tuple[Flows, Integers, Integers]] = []

    def release() -> Iterator[tuple[Flows, Block]]:
        nonlocal past
        connections = np.vstack([past, *(_connections(*part) for part in held)])
        recent, last, visible = windows.count(connections, _SPAN_NS, window_size)
        stop, past = len(past), connections[len(connections) - visible :]
        for flows, service, flag in held:
            start, stop = stop, stop + len(flows)
            traffic = _traffic(recent[:, start:stop], last[:, start:stop])
            yield flows, {**identity(flows), **_basic(flows, service, flag), **traffic}
        held.clear()

    for flows in blocks:
        if not (wanted := np.isin(flows.protocol, PROTOCOLS)).all():
            flows = flows.take(np.flatnonzero(wanted))
        flag = np.where(flows.protocol == tuples.TCP, _FLAGS[flows.state], states.NAMES.index("SF"))
        held.append((flows, services.identify(flows), flag))
        # The past is counted again each time, so in a flood it must not outweigh what is new.
        if sum(len(part[0]) for part in held) >= 2 * len(past):
            yield from release()
    yield from release()


def _connections(flows: Flows, service: Integers, flag: Integers) -> Integers:
    errors = (_IS_SYN_ERROR[flag], _IS_REJECTION[flag])
    host = (flows.version, flows.upper[1], flows.lower[1])
    return np.column_stack([flows.first_ns, *errors, service, flows.ports[0], *host])


def _basic(flows: Flows, service: Integers, flag: Integers) -> Block:
    protocol = np.select([flows.protocol == tuples.TCP, flows.protocol == tuples.UDP], [0, 1], 2)
    same = [pair[0] == pair[1] for pair in (flows.upper, flows.lower, flows.ports)]
    return {
        "duration": Numbers((flows.last_ns - flows.first_ns) // tuples.SECOND),
        "protocol_type": Names(protocol, _PROTOCOL_NAMES),
        "service": Names(service, services.NAMES),
        "flag": Names(flag, states.NAMES),
        "src_bytes": Numbers(flows.payload_bytes[0]),
        "dst_bytes": Numbers(flows.payload_bytes[1]),
        "land": Numbers(np.logical_and.reduce([*same, flows.ports[0] != 0]).astype(np.int64)),
        "wrong_fragment": Numbers(flows.wrong_fragments),
        "urgent": Numbers(flows.urgent),
    }


def _traffic(recent: Integers, last: Integers) -> Block:
    def rate(counts: Integers, part: int, whole: int) -> Numbers:
        share = counts[part]
        if part in (windows.HOST_SERVICES, windows.SERVICE_HOSTS):
            share = np.where(share > 1, share, 0)
        return Numbers(np.rint(100.0 * share / counts[whole]).astype(np.int64), 2)

    host, service = windows.SAME_HOST, windows.SAME_SERVICE
    return {
        "count": Numbers(np.minimum(recent[host], _HIGHEST_COUNT)),
        "srv_count": Numbers(np.minimum(recent[service], _HIGHEST_COUNT)),
        "serror_rate": rate(recent, windows.HOST_SYN_ERRORS, host),
        "srv_serror_rate": rate(recent, windows.SERVICE_SYN_ERRORS, service),
        "rerror_rate": rate(recent, windows.HOST_REJECTIONS, host),
        "srv_rerror_rate": rate(recent, windows.SERVICE_REJECTIONS, service),
        "same_srv_rate": rate(recent, windows.SAME_HOST_AND_SERVICE, host),
        "diff_srv_rate": rate(recent, windows.HOST_SERVICES, host),
        "srv_diff_host_rate": rate(recent, windows.SERVICE_HOSTS, service),
        "dst_host_count": Numbers(last[host]),
        "dst_host_srv_count": Numbers(last[service]),
        "dst_host_same_srv_rate": rate(last, windows.SAME_HOST_AND_SERVICE, host),
        "dst_host_diff_srv_rate": rate(last, windows.HOST_SERVICES, host),
        "dst_host_same_src_port_rate": rate(last, windows.SAME_HOST_AND_PORT, host),
        "dst_host_srv_diff_host_rate": rate(last, windows.SERVICE_HOSTS, service),
        "dst_host_serror_rate": rate(last, windows.HOST_SYN_ERRORS, host),
        "dst_host_srv_serror_rate": rate(last, windows.SERVICE_SYN_ERRORS, service),
        "dst_host_rerror_rate": rate(last, windows.HOST_REJECTIONS, host),
        "dst_host_srv_rerror_rate": rate(last, windows.SERVICE_REJECTIONS, service),
    }
