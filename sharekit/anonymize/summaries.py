"""What a pass over a capture or a table did. Addresses are counted once each."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from sharekit.ingest.hosts.addresses import Addresses, count_addresses


@dataclass(frozen=True)
class CaptureSummary:
    """What was found in a capture, and what was cut from it."""

    packets: int
    ipv4_addresses: int
    ipv6_addresses: int
    mac_addresses: int
    fixed_addresses: int
    """Left unchanged, and not among those above."""
    bytes_kept: int
    bytes_cut: int
    protocols: tuple[str, ...]
    unknown_protocol: int
    """This and the next four count the packets that were cut before their payload, by cause."""
    malformed: int
    cut_short: int
    too_deep: int
    unknown_link: int
    unknown_link_types: tuple[str, ...]
    ends_mid_packet: bool


@dataclass(frozen=True)
class TableSummary:
    """What was done to a table. Columns go by their headings."""

    rows: int
    schema: str
    ipv4_addresses: int
    ipv6_addresses: int
    mac_addresses: int
    fixed_addresses: int
    """Left unchanged, and not among those above."""
    mapped: tuple[str, ...]
    integers: tuple[str, ...]
    """Those of the mapped that hold addresses as whole numbers."""
    aliased: tuple[str, ...]
    """Those of the mapped that hold names too."""
    tokens: tuple[str, ...]
    blanked: tuple[str, ...]
    kept_text: tuple[str, ...]
    """Released with words that no list has."""
    kept: tuple[str, ...]
    blanked_cells: Mapping[str, int]
    """Of kept and mapped columns: cells that did not parse."""
    damaged_rows: int
    """Left out."""
    notes: tuple[str, ...]


Summary = TypeVar("Summary", CaptureSummary, TableSummary)


def combined(parts: Sequence[Summary], addresses: Mapping[int, Addresses]) -> Summary:
    """The summary of several files as one trace, given the distinct addresses of them all."""
    return dataclasses.replace(summed(parts), **count_addresses(addresses))


def summed(parts: Sequence[Summary]) -> Summary:
    """An address counts once for each file that has it."""
    totals = {
        field.name: _total([getattr(part, field.name) for part in parts])
        for field in dataclasses.fields(parts[0])
    }
    return dataclasses.replace(parts[0], **totals)


def _total(values: list[Any]) -> Any:
    first = values[0]
    if isinstance(first, bool):
        return any(values)
    if isinstance(first, int):
        return sum(values)
    if isinstance(first, Mapping):
        return dict(sum(map(Counter, values), Counter[str]()))
    if isinstance(first, tuple) and len(set(values)) > 1:
        return tuple(dict.fromkeys(name for names in values for name in names))
    return first
