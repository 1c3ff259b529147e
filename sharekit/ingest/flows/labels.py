"""Label flows by rules about their addresses, ports, protocols and times."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network

import numpy as np

from sharekit.ingest.capture.compiled import kernel
from sharekit.ingest.capture.octets import Integers
from sharekit.ingest.flows.columns import Names
from sharekit.ingest.flows.features import Flows
from sharekit.ingest.flows.keys import Numbering

Network = IPv4Network | IPv6Network
_ALL_BITS = 2**64 - 1
_LATEST = 2**63 - 1


@dataclass(frozen=True)
class Rule:
    """None matches anything. A flow matches if any part of it falls within the times."""

    label: str
    row: int
    source: Network | None = None
    destination: Network | None = None
    src_port: int | None = None
    dst_port: int | None = None
    protocol: int | None = None
    start_ns: int | None = None
    end_ns: int | None = None


class Labeller:
    """The first rule that matches a flow labels it."""

    def __init__(self, rules: Sequence[Rule], default: str) -> None:
        labels = [*(rule.label for rule in rules), default]
        numbers = {name: number for number, name in enumerate(dict.fromkeys(labels))}
        self._names, self._codes = tuple(numbers), np.array([numbers[name] for name in labels])
        self._rows = np.array([rule.row for rule in rules], np.int64)
        self._hits = np.zeros(len(labels), np.int64)
        self._times = np.array([*map(_times, rules)], np.int64).reshape(-1, 2)
        # Rules that test the same bits share an index, so a long list costs no more than a short.
        alike: defaultdict[tuple[int, ...], list[tuple[int, ...]]] = defaultdict(list)
        for number, rule in enumerate(rules):
            values, masks = zip(*_conditions(rule), strict=True)
            alike[masks].append((*values, number))
        self._indexes = [_Index(masks, entries) for masks, entries in alike.items()]

    def label(self, flows: Flows) -> Names:
        ends = [(flows.version, flows.upper[end], flows.lower[end]) for end in (0, 1)]
        facts = np.column_stack([*ends[0], *ends[1], *flows.ports, flows.protocol])
        spans = np.column_stack([flows.first_ns, flows.last_ns])
        chosen = np.full(len(flows), len(self._times), np.int64)
        for index in self._indexes:
            keys = index.keys.look_up(facts & index.masks)
            _choose(keys, spans, index.starts, index.rules, self._times, chosen)
        np.add.at(self._hits, chosen, 1)
        return Names(self._codes[chosen], self._names)

    def counts(self) -> dict[str, int]:
        """How many flows have each label so far, most first."""
        totals = np.bincount(self._codes, self._hits)
        return {self._names[n]: int(totals[n]) for n in np.argsort(-totals, kind="stable")}

    def notes(self) -> tuple[str, ...]:
        unused = np.setdiff1d(self._rows, self._rows[self._hits[:-1] > 0])
        if not len(unused):
            return ()
        return (
            f"{len(unused):,} row(s) of the labels, first row {unused[0]:,}, labelled no flow. "
            "Check their addresses and time zone: times without one are UTC.",
        )


class _Index:
    def __init__(self, masks: tuple[int, ...], entries: list[tuple[int, ...]]) -> None:
        self.masks = np.array(masks, np.uint64).view(np.int64)
        rows = np.array(entries, np.uint64).view(np.int64)
        self.keys = Numbering(len(masks))
        keys = self.keys.number(rows)
        self.rules = rows[np.argsort(keys, kind="stable"), -1]
        self.starts = np.append(0, np.cumsum(np.bincount(keys)))


def _times(rule: Rule) -> tuple[int, int]:
    end = _LATEST if rule.end_ns is None else rule.end_ns
    return min(max(rule.start_ns or 0, 0), _LATEST), min(max(end, -1), _LATEST)


def _conditions(rule: Rule) -> list[tuple[int, int]]:
    """A value and a mask for each of a flow's facts."""
    conditions = []
    for network in (rule.source, rule.destination):
        if network is None:
            conditions += [(0, 0)] * 3
        else:
            halves = (divmod(int(bits), 2**64) for bits in (network[0], network.netmask))
            conditions += [(network.version, _ALL_BITS), *zip(*halves, strict=True)]
    numbers = (rule.src_port, rule.dst_port, rule.protocol)
    return conditions + [(0, 0) if n is None else (n, _ALL_BITS) for n in numbers]


@kernel
def _choose(
    keys: Integers,
    spans: Integers,
    starts: Integers,
    rules: Integers,
    times: Integers,
    chosen: Integers,
) -> None:
    for flow in range(len(keys)):
        if keys[flow] >= 0:
            for at in range(starts[keys[flow]], starts[keys[flow] + 1]):
                rule = rules[at]
                if spans[flow, 0] <= times[rule, 1] and spans[flow, 1] >= times[rule, 0]:
                    chosen[flow] = min(chosen[flow], rule)
                    break
