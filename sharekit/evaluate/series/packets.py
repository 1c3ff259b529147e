"""The flows of captures as series. A flow's label is its service, such as tcp/443."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sharekit.evaluate.series.sequences import GAP, Sequences
from sharekit.evaluate.tables.rows import Columns, Rows
from sharekit.ingest.capture.tuples import SECOND, TCP, UDP
from sharekit.ingest.flows.columns import PROTOCOL_NAMES
from sharekit.ingest.traffic.handshakes import find_openings
from sharekit.ingest.traffic.series import Series

_FLAG_NAMES = ("FIN", "SYN", "RST", "PSH", "ACK", "URG", "ECE", "CWR")
_BACK = 1 << len(_FLAG_NAMES)
_NAMED_SERVICE_SHARE = 0.005
_PORTS = 1 << 16


def from_captures(captures: Sequence[Series]) -> list[Sequences]:
    """The first is the real one."""
    kinds = [capture.directions * _BACK + capture.flags for capture in captures]
    all_kinds = pd.Series(np.concatenate(kinds)).value_counts().index
    ports = [capture.protocol * _PORTS + capture.dst_port for capture in captures]
    shares = pd.Series(np.concatenate(ports)).value_counts(normalize=True)
    named = shares.index[shares >= _NAMED_SERVICE_SHARE]
    services = [np.where(np.isin(port, named), port, ~(port // _PORTS)) for port in ports]
    all_services = pd.Series(np.concatenate(services)).value_counts().index
    columns = Columns(
        names=("direction and flags", "payload bytes", GAP),
        vocabularies=(tuple(map(_kind_name, all_kinds)), None, None),
        label="service",
        families=tuple(map(_service_name, all_services)),
        # No service is known to be harmless, so detectors tell the commonest from the others.
        is_attack=np.ones(len(all_services), bool),
    )
    found = []
    for capture, kind, service in zip(captures, kinds, services, strict=True):
        gaps = capture.gaps_ns / SECOND
        gaps[capture.firsts] = np.nan
        values = np.array([all_kinds.get_indexer(pd.Index(kind)), capture.sizes, gaps], np.float32)
        families = all_services.get_indexer(pd.Index(service)).astype(np.int64)[capture.owners]
        times = capture.start_ns[capture.owners].astype(np.uint64)
        found.append(Sequences(Rows(columns, values, families, times), capture.lengths))
    return found


def openings(capture: Series) -> dict[str, float] | None:
    """As shares of the TCP flows that start with a SYN. None if there are none."""
    counts = {name: int(flows.sum()) for name, flows in vars(find_openings(capture)).items()}
    total = sum(counts.values())
    return {name: count / total for name, count in counts.items()} if total else None


def _kind_name(kind: int) -> str:
    flags = "-".join(name for bit, name in enumerate(_FLAG_NAMES) if kind >> bit & 1)
    return f"{'back' if kind & _BACK else 'out'} {flags}".strip()


def _service_name(service: int) -> str:
    if service < 0:
        return PROTOCOL_NAMES[~service] + "/other" * (~service in (TCP, UDP))
    protocol, port = divmod(service, _PORTS)
    return f"{PROTOCOL_NAMES[protocol]}/{port}".removesuffix("/0")
