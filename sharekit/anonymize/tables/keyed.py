"""A table under a key, and back again."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from sharekit.anonymize import outputs
from sharekit.anonymize.pseudonyms import Ambiguity, KeyedMap, ReverseMap, are_hosts
from sharekit.anonymize.tables.aliases import Aliases
from sharekit.anonymize.tables.options import TableOptions
from sharekit.anonymize.tables.plan import (
    MAPPED,
    Plan,
    Source,
    Treatment,
    plan_columns,
    require_owners_word,
)
from sharekit.anonymize.tables.rewriter import TableRewriter, TableSummary
from sharekit.ingest import patterns
from sharekit.ingest.hosts.addresses import IPV4, IPV6, Addresses, within
from sharekit.ingest.hosts.cells import read_addresses
from sharekit.ingest.hosts.numbering import AddressTable
from sharekit.ingest.patterns import Mask
from sharekit.ingest.schema import name_key
from sharekit.progress import Progress

Evidence = dict[int, Addresses]

# Common as special addresses, and so few that a host's pseudonym all but never is one.
_SURELY_SPECIAL = {
    IPV4: "0.0.0.0/32 127.0.0.1/32 255.255.255.255/32 224.0.0.0/23 239.255.255.250/32",
    IPV6: "::/127 ff02::/16 ff05::/16",
}
_SENDER = re.compile(r".*(src|source|orig|client).*|sa|sip|saddr")
# Cells that only a flow between two hosts has, since a group neither speaks TCP nor replies.
_TWO_HOSTS = {
    re.compile(r"pr|proto|protocol|protocoltype"): r"(?i:tcp)|6(?:\.0)?",
    re.compile(r"(resp|out|dst|d|o)pkts?|totalbackwardpackets"): r"[1-9][0-9.]*",
}


class KeyedTables:
    """The tables of one run. All are planned first, so that a question comes before any output."""

    def __init__(
        self,
        paths: Iterable[Path],
        options: TableOptions,
        key: bytes,
        keyed_map: KeyedMap,
        progress: Progress,
        *,
        reverse: bool,
    ) -> None:
        self._options, self._key, self._map, self._progress = options, key, keyed_map, progress
        self._reverse, self._plans = reverse, {}
        for source in (Source(path, options) for path in paths):
            plan = plan_columns(source, progress)
            if reverse:
                plan = {n: own if own in MAPPED else Treatment.AS_IT_IS for n, own in plan.items()}
            require_owners_word(source, plan)
            self._plans[source.path] = plan

    def write(self, path: Path, target: Path) -> tuple[TableSummary, tuple[Ambiguity, ...]]:
        source, plan, aliases = Source(path, self._options), self._plans[path], Aliases(self._key)
        way_back = None
        if self._reverse:
            way_back = ReverseMap(self._key, *_hosts_and_groups(source, plan, self._progress))
        with source.open() as table, outputs.table_file(target, owner_only=self._reverse) as file:
            summary = TableRewriter(table, plan, self._progress).rewrite(
                file,
                None if target == outputs.STANDARD_OUTPUT else target,
                way_back or self._map,
                alias=aliases.restore if way_back else aliases.hide,
                token=aliases.token,
            )
        ambiguities = dict.fromkeys(way_back.ambiguities if way_back else ())
        return summary, tuple(a for a in ambiguities if a.restored != a.pseudonym)


def _hosts_and_groups(source: Source, plan: Plan, progress: Progress) -> tuple[Evidence, Evidence]:
    """Of the pseudonyms that look special, those that are used as hosts, and those that are not."""
    hosts, special = ({width: AddressTable(width) for width in _SURELY_SPECIAL} for _ in range(2))
    with source.open() as table:
        for columns in TableRewriter(table, plan, progress).chunks("Reading addresses"):
            between_hosts = _between_hosts(columns)
            for name, cells in columns.items():
                if plan[name] is not Treatment.ADDRESS:
                    continue
                used = np.zeros(len(cells.dictionary), bool)
                rows = between_hosts | bool(_SENDER.fullmatch(name_key(name)))
                used[cells.indices.to_numpy()[rows]] = True
                for found in read_addresses(patterns.stripped(cells.dictionary), integers=True):
                    if (width := found.addresses.shape[1]) in hosts:
                        sure = within(found.addresses, _SURELY_SPECIAL[width])
                        contested = used[found.chosen] & ~are_hosts(found.addresses)
                        special[width].add(found.addresses[sure])
                        hosts[width].add(found.addresses[contested & ~sure])
    return {w: t.addresses for w, t in hosts.items()}, {w: t.addresses for w, t in special.items()}


def _between_hosts(columns: Mapping[str, pa.DictionaryArray]) -> Mask:
    rows = np.zeros(len(next(iter(columns.values()))), bool)
    for name, cells in columns.items():
        for heading, cell in _TWO_HOSTS.items():
            if heading.fullmatch(name_key(name)):
                shown = patterns.matches(patterns.stripped(cells.dictionary), cell)
                rows |= shown[cells.indices.to_numpy()]
    return rows
