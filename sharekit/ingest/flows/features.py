"""Finished flows as named fields, and the standard set of columns."""

from dataclasses import dataclass, fields

import numpy as np

from sharekit.ingest.capture import tuples
from sharekit.ingest.capture.octets import Integers
from sharekit.ingest.flows import states, tracker
from sharekit.ingest.flows.columns import (
    PROTOCOL_NAMES,
    Addresses,
    Block,
    Names,
    Numbers,
    microseconds,
)


@dataclass(frozen=True)
class Flows:
    """The last axis runs over flows. A pair has the source's values, then the destination's."""

    first_ns: Integers
    last_ns: Integers
    protocol: Integers
    version: Integers
    upper: Integers  # This and the next six are pairs. An address has two halves.
    lower: Integers
    ports: Integers
    packets: Integers
    frame_bytes: Integers
    payload_bytes: Integers
    flags: Integers
    icmp_type: Integers
    icmp_code: Integers
    headless: Integers
    state: Integers
    ending: Integers
    urgent: Integers
    wrong_fragments: Integers

    def __len__(self) -> int:
        return len(self.protocol)

    def take(self, chosen: Integers) -> "Flows":
        return Flows(*(getattr(self, field.name)[..., chosen] for field in fields(self)))


def unpack(rows: Integers) -> Flows:
    words = rows.T.copy()
    kind, status = words[tuples.KIND], words[tracker.STATUS]

    def byte(which: int) -> Integers:
        values: Integers = status >> 8 * which & 0xFF
        return values

    def from_source(sides: Integers) -> Integers:
        return np.where(byte(tracker.SOURCE_SIDE) == 1, sides[::-1], sides)

    protocol = kind >> tuples.PROTOCOL_SHIFT & 0xFF
    return Flows(
        first_ns=words[tracker.FIRST],
        last_ns=words[tracker.LAST],
        protocol=protocol,
        version=kind >> tuples.VERSION_SHIFT & 7,
        upper=from_source(words[tuples.ADDRESSES : tuples.KIND : 2]),
        lower=from_source(words[tuples.ADDRESSES + 1 : tuples.KIND : 2]),
        ports=from_source(np.stack([kind, kind >> 16]) & 0xFFFF),
        packets=words[tracker.PACKETS : tracker.PACKETS + 2],
        frame_bytes=words[tracker.BYTES : tracker.BYTES + 2],
        payload_bytes=words[tracker.PAYLOAD : tracker.PAYLOAD + 2],
        flags=np.stack([byte(tracker.FLAGS), byte(tracker.FLAGS + 1)]),
        icmp_type=byte(tracker.MESSAGE + 1),
        icmp_code=byte(tracker.MESSAGE),
        headless=kind & tuples.HEADLESS,
        state=states.BY_HISTORY.take(256 * (protocol == tuples.TCP) + byte(tracker.HISTORY)),
        ending=byte(tracker.ENDING),
        urgent=words[tracker.ODDITIES] & 0xFFFFFFFF,
        wrong_fragments=words[tracker.ODDITIES] >> tracker.WRONG_FRAGMENT_SHIFT,
    )


def identity(flows: Flows) -> Block:
    return {
        "start": microseconds(flows.first_ns),
        "src_addr": Addresses(flows.version, flows.upper[0], flows.lower[0]),
        "src_port": Numbers(flows.ports[0]),
        "dst_addr": Addresses(flows.version, flows.upper[1], flows.lower[1]),
        "dst_port": Numbers(flows.ports[1]),
    }


def standard(flows: Flows) -> Block:
    pairs = {
        "packets": flows.packets,
        "bytes": flows.frame_bytes,
        "payload_bytes": flows.payload_bytes,
        "tcp_flags": flows.flags,
    }
    return {
        **identity(flows),
        "protocol": Names(flows.protocol, PROTOCOL_NAMES),
        "duration": microseconds(flows.last_ns - flows.first_ns),
        "state": Names(flows.state, states.NAMES),
        **{
            f"{side}_{name}": Numbers(values)
            for name, pair in pairs.items()
            for side, values in zip(("src", "dst"), pair, strict=True)
        },
        "icmp_type": Numbers(flows.icmp_type),
        "icmp_code": Numbers(flows.icmp_code),
        "end_reason": Names(flows.ending, tracker.ENDINGS),
    }
