"""A capture's flows as series, and back: a table of the flows, and three fields for each packet."""

import numpy as np
import pandas as pd

from sharekit.encoding.domain import WELL_KNOWN_PORTS, Domain, Ints, NumberField
from sharekit.encoding.numbers import spell_ticks
from sharekit.encoding.rules import Values
from sharekit.encoding.series import GAP, CodedSeries, gap_cells, gap_column, positions_in
from sharekit.ingest.capture.tuples import ACK, FIN, ICMP, ICMPV6, PSH, RST, SYN, TCP, UDP
from sharekit.ingest.columns import Category, Column, Number, Timestamp
from sharekit.ingest.flows.columns import PROTOCOL_NAMES
from sharekit.ingest.schema import Schema
from sharekit.ingest.traffic.handshakes import mend_openings
from sharekit.ingest.traffic.packets import PROTOCOLS_WITH_PORTS
from sharekit.ingest.traffic.series import Series
from sharekit.privacy.records import Chunk, Records, records_of

UNIT = "all packets of one 5-tuple (in a tunnel, the inner one), in both directions"
CLOCK = "start"

_FLAG_VALUES, _PORTS = 256, 1 << 16
# A protocol and a well-known port are one value, so they cannot be mismatched. Port 0 is any other.
_SERVICES = np.array(
    sorted(
        [(protocol, 0) for protocol in range(256)]
        + [(protocol, port) for protocol in (TCP, UDP) for port in WELL_KNOWN_PORTS]
    )
)
_SERVICE_NAMES = tuple(
    PROTOCOL_NAMES[protocol] + (f"/{port or 'other'}" if protocol in (TCP, UDP) else "")
    for protocol, port in _SERVICES
)
_VERSIONS = (4, 6)
_CHUNK_PACKETS = 1 << 18
# Directions and flags that nearly any capture has, so that less evidence keeps them.
_USUAL_KINDS = tuple(
    str(direction * _FLAG_VALUES + flags)
    for direction, opening in enumerate((SYN, SYN | ACK))
    for flags in (0, opening, ACK, PSH | ACK, FIN | ACK, RST | ACK)
)

FLOWS = Schema(
    version=1,
    name="flows of a capture",
    label="service",
    columns={
        "service": Category(type="category", values=_SERVICE_NAMES),
        "other_port": Number(type="port"),
        "ip_version": Category(type="category", values=tuple(map(str, _VERSIONS))),
        "src_port": Number(type="port"),
        CLOCK: Timestamp(type="timestamp"),
    },
)
_PACKETS: dict[str, Column] = {
    "kind": Category(
        type="category", values=tuple(map(str, range(2 * _FLAG_VALUES))), learned=_USUAL_KINDS
    ),
    "size": Number(type="number", high=65_535, grid="fine"),
    GAP: gap_column(1),
}


def is_of_flows(schema: Schema) -> bool:
    """Whether it is `FLOWS`, with what that leaves open filled in."""
    return list(schema.columns) == list(FLOWS.columns) and all(
        own.type == column.type if column.is_open else own == column
        for own, column in zip(schema.columns.values(), FLOWS.columns.values(), strict=True)
    )


def with_packets(schema: Schema) -> Domain:
    return Domain(schema.with_columns(schema.columns | _PACKETS))


def flow_table(series: Series) -> pd.DataFrame:
    """A row for each flow, from that flow alone."""
    is_known = np.isin(series.protocol, (TCP, UDP)) & np.isin(series.dst_port, WELL_KNOWN_PORTS)
    keys = series.protocol * _PORTS + series.dst_port * is_known
    columns = (
        np.array(_SERVICE_NAMES)[np.searchsorted(_SERVICES @ [_PORTS, 1], keys)],
        series.dst_port * ~is_known,
        series.ip_version,
        series.src_port,
        spell_ticks(series.start_ns // 1_000, 6, "1.00").to_pandas(),
    )
    return pd.DataFrame(dict(zip(FLOWS.columns, columns, strict=True)))


def as_series(series: Series, domain: Domain, flow_cells: Records) -> CodedSeries:
    """`flow_cells` are those of `flow_table(series)`."""
    wide = with_packets(domain.schema)
    size, gap = wide.fields[-2:]
    assert isinstance(size, NumberField)
    flows = np.concatenate([chunk.codes for chunk in flow_cells])
    packets = (
        series.directions * _FLAG_VALUES + series.flags,
        size.cells_of(series.sizes.clip(0, size.column.span_ticks)),
        gap_cells(gap, series.gaps_ns // 1_000, positions_in(series.lengths)),
    )
    own = np.array(packets, flows.dtype).T
    cells = np.hstack([np.repeat(flows, series.lengths, axis=0), own])
    chunk = Chunk(cells, np.repeat(np.arange(len(flows)), series.lengths))
    return CodedSeries(
        wide, records_of(chunk.blocks(_CHUNK_PACKETS)), tuple(FLOWS.columns), clock=CLOCK
    )


def as_packets(schema: Schema, values: Values, lengths: Ints, rng: np.random.Generator) -> Series:
    """From the decoded values of every packet."""
    firsts = np.cumsum(lengths) - lengths

    def ports(name: str) -> Ints:
        column = schema.columns[name]
        assert isinstance(column, Number)
        found = (values[name][firsts] + column.lowest_tick) // 10**column.decimals
        is_port = (found > 0) & (found < _PORTS)
        return np.where(is_port, found, rng.integers(1_024, _PORTS, len(found)))

    protocol, known_port = _SERVICES[values["service"][firsts]].T
    version = np.array(_VERSIONS)[values["ip_version"][firsts]]
    directions, flags = np.divmod(values["kind"], _FLAG_VALUES)
    has_ports = np.isin(protocol, PROTOCOLS_WITH_PORTS)
    series = Series(
        protocol=protocol,
        ip_version=np.select([protocol == ICMP, protocol == ICMPV6], _VERSIONS, version),
        src_port=ports("src_port") * has_ports,
        dst_port=np.where(known_port, known_port, ports("other_port")) * has_ports,
        start_ns=values[CLOCK][firsts].clip(0, 2**32 * 10**6) * 1_000,
        lengths=lengths,
        sizes=values["size"],
        gaps_ns=values[GAP] * 1_000,
        directions=directions,
        flags=flags * np.repeat(protocol == TCP, lengths),
    )
    return mend_openings(series)
