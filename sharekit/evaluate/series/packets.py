"""The flows of captures as series. A flow's label is its service, such as tcp/443."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
import pandas as pd

from sharekit.evaluate.series.sequences import GAP, Sequences
from sharekit.evaluate.tables.rows import Columns, Indices, Rows
from sharekit.ingest.capture.tuples import SECOND, TCP, UDP
from sharekit.ingest.flows.columns import PROTOCOL_NAMES
from sharekit.ingest.traffic.handshakes import find_openings
from sharekit.ingest.traffic.series import Series

_FLAG_NAMES = ("FIN", "SYN", "RST", "PSH", "ACK", "URG", "ECE", "CWR")
_BACK = 1 << len(_FLAG_NAMES)
_NAMED_SERVICE_SHARE = 0.005
_PORTS = 1 << 16


def from_captures(
    samples: Sequence[Series], later: Sequence[Iterable[Series]]
) -> list[Iterator[Sequences]]:
    """For each capture, its parts: a sample, which settles the codes, and then the later ones."""
    all_kinds = pd.Series(np.concatenate(list(map(_kinds, samples)))).value_counts().index
    shares = pd.Series(np.concatenate(list(map(_ports, samples)))).value_counts(normalize=True)
    named = shares.index[shares >= _NAMED_SERVICE_SHARE]

    def services(flows: Series) -> Indices:
        return np.where(np.isin(_ports(flows), named), _ports(flows), ~flows.protocol)

    all_services = pd.Series(np.concatenate(list(map(services, samples)))).value_counts().index
    columns = Columns(
        names=("direction and flags", "payload bytes", GAP),
        vocabularies=(tuple(map(_kind_name, all_kinds)), None, None),
        label="service",
        families=tuple(map(_service_name, all_services)),
        # No service is known to be harmless, so detectors tell the commonest from the others.
        is_attack=np.ones(len(all_services), bool),
    )

    def sequences(flows: Series) -> Sequences:
        gaps, kinds = flows.gaps_ns / SECOND, all_kinds.get_indexer(pd.Index(_kinds(flows)))
        gaps[flows.firsts] = np.nan
        values = np.array([np.where(kinds < 0, np.nan, kinds), flows.sizes, gaps], np.float32)
        families = all_services.get_indexer(pd.Index(services(flows))).astype(np.int64)
        times = flows.start_ns[flows.owners].astype(np.uint64)
        return Sequences(Rows(columns, values, families[flows.owners], times), flows.lengths)

    pairs = zip(samples, later, strict=True)
    return [map(sequences, chain([sample], rest)) for sample, rest in pairs]


def _kinds(flows: Series) -> Indices:
    return flows.directions * _BACK + flows.flags


def _ports(flows: Series) -> Indices:
    return flows.protocol * _PORTS + flows.dst_port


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
