"""Stream a table through its plan. Each distinct text of a chunk is judged once."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sharekit.anonymize.tables import rules
from sharekit.anonymize.tables.plan import MAPPED, Plan, Treatment
from sharekit.errors import InputError
from sharekit.ingest import patterns
from sharekit.ingest.hosts.addresses import IPV4, IPV6, MAC, Addresses, AddressMap, Class, classify
from sharekit.ingest.hosts.cells import echo_addresses, ipv4_numbers, read_addresses
from sharekit.ingest.hosts.numbering import AddressTable
from sharekit.ingest.layout import compression_of
from sharekit.ingest.patterns import Mask
from sharekit.ingest.schema import value_key
from sharekit.ingest.table import Table
from sharekit.ingest.writer import OutputColumn, layout_for, write_table
from sharekit.progress import Progress, silent

Rule = Callable[[pa.StringArray], Mask]
TextMap = Callable[[str], str]

_RULES: dict[Treatment, Rule] = {
    Treatment.NUMBER: rules.are_numbers,
    Treatment.PORT: rules.are_ports,
    Treatment.TIME: rules.are_times,
    Treatment.FLAGS: rules.are_flags,
    Treatment.PUBLIC_WORD: rules.are_public_words,
    Treatment.LABEL: rules.are_plain_words,
    Treatment.ON_REQUEST: rules.hold_no_address,
}
_LARGE_NUMBERS = (Treatment.NUMBER, Treatment.TIME, Treatment.ON_REQUEST)
_NO_VALUE = f"{patterns.BLANK}|-1|---"


@dataclass(frozen=True)
class TableSummary:
    """What a pass did. Addresses are counted once each, and columns go by their headings."""

    rows: int
    schema: str
    ipv4_addresses: int
    ipv6_addresses: int
    mac_addresses: int
    fixed_addresses: int  # Left unchanged, and not among those above.
    mapped: tuple[str, ...]
    integers: tuple[str, ...]  # Those of the mapped that hold addresses as whole numbers.
    aliased: tuple[str, ...]  # Those of the mapped that hold names too.
    tokens: tuple[str, ...]
    blanked: tuple[str, ...]
    kept_text: tuple[str, ...]  # Released with words that no list has.
    kept: int
    blanked_cells: Mapping[str, int]  # Of kept and mapped columns: cells that did not parse.
    damaged_rows: int  # Left out.
    notes: tuple[str, ...]


class TableRewriter:
    """One pass over a table: either `survey` or `rewrite`."""

    def __init__(self, table: Table, plan: Plan, progress: Progress = silent) -> None:
        self._table, self._plan, self._progress = table, plan, progress
        self._seen = {width: AddressTable(width) for width in (IPV4, IPV6, MAC)}
        self._rows = self._damaged = 0
        self._integers: set[str] = set()
        self._aliased: set[str] = set()
        self._blanked: Counter[str] = Counter()

    @property
    def addresses(self) -> dict[int, Addresses]:
        """The distinct IP addresses met so far, by family."""
        return {width: self._seen[width].addresses for width in (IPV4, IPV6)}

    def survey(self) -> None:
        for columns in self.chunks("Reading addresses"):
            for name, cells in columns.items():
                if self._plan[name] is Treatment.ADDRESS:
                    for found in read_addresses(patterns.stripped(cells.dictionary), integers=True):
                        self._seen[found.addresses.shape[1]].add(found.addresses)

    def rewrite(
        self,
        file: BinaryIO,
        target: Path | None,
        pseudonyms: AddressMap,
        *,
        alias: TextMap = str,
        token: TextMap = str,
    ) -> TableSummary:
        """`target` is a name that may ask for another format, or for compression."""
        table = self._table
        blocks = (
            self._block(columns, pseudonyms, alias, token)
            for columns in self.chunks("Rewriting rows")
        )
        # An ARFF relation's title is free text; a Zeek log's says which log it is.
        is_kind = table.layout.format == "zeek" and re.fullmatch("[a-z0-9_]{1,30}", table.title)
        write_table(
            file,
            blocks,
            columns=list(map(_widened, table.output_columns, self._plan.values())),
            layout=layout_for(target, table.layout) if target else table.layout,
            title=table.title if is_kind else "table",
            compress=compression_of(target) if target else False,
        )
        return self._summary()

    def chunks(self, stage: str) -> Iterator[dict[str, pa.DictionaryArray]]:
        """Without damaged rows, since which column a cell of theirs is in cannot be told."""
        for chunk in self._table.chunks:
            damaged = int(chunk.damaged.sum())
            self._damaged += damaged
            self._rows += len(chunk.damaged) - damaged
            columns = (
                [c.filter(~chunk.damaged) for c in chunk.columns] if damaged else chunk.columns
            )
            if len(chunk.damaged) > damaged:
                yield dict(zip(self._plan, columns, strict=True))
            self._progress(stage, self._rows, None)
        if self._damaged > self._rows:
            raise InputError(
                f"most rows of {self._table.name} do not fit its columns; check its separator "
                "and quotes"
            )

    def _block(
        self,
        columns: Mapping[str, pa.DictionaryArray],
        pseudonyms: AddressMap,
        alias: TextMap,
        token: TextMap,
    ) -> list[pa.StringArray]:
        @functools.cache
        def addresses(name: str) -> NDArray[np.int64]:
            return ipv4_numbers(columns[name].dictionary).take(np.asarray(columns[name].indices))

        mapped = [name for name in columns if self._plan[name] is Treatment.ADDRESS]
        block = []
        for name, cells in columns.items():
            new = self._cells(name, cells, pseudonyms, alias, token)
            if mapped and self._plan[name] in _LARGE_NUMBERS:
                rows = cells.indices.to_numpy()
                if (echoes := echo_addresses(cells.dictionary, rows, map(addresses, mapped))).any():
                    self._blanked[name] += int(echoes.sum())
                    new = pc.if_else(echoes, "", new)
            block.append(new)
        return block

    def _cells(
        self,
        name: str,
        cells: pa.DictionaryArray,
        pseudonyms: AddressMap,
        alias: TextMap,
        token: TextMap,
    ) -> pa.StringArray:
        treatment, raw = self._plan[name], cells.dictionary
        if treatment is Treatment.AS_IT_IS:
            return raw.take(cells.indices)
        texts = patterns.stripped(raw)
        left = np.ones(len(raw), bool)
        if treatment in MAPPED:
            for found in read_addresses(texts, integers=treatment is Treatment.ADDRESS):
                self._seen[found.addresses.shape[1]].add(found.addresses)
                if found.are_integers and found.addresses.any():
                    self._integers.add(name)
                raw = pc.replace_with_mask(
                    raw, found.chosen, found.spell(pseudonyms(found.addresses))
                )
                left &= ~found.chosen
        elif rule := self._rule(name):
            left = ~rule(texts)
        if left.any():
            left[left] = ~patterns.matches(texts.filter(left), _NO_VALUE)
        if not left.any():
            return raw.take(cells.indices)

        if treatment is Treatment.ADDRESS:
            self._aliased.add(name)
        if treatment in (Treatment.ADDRESS, Treatment.TOKEN):
            change = alias if treatment is Treatment.ADDRESS else token
            new = pa.array(list(map(change, texts.filter(left).to_pylist())), pa.string())
            return pc.replace_with_mask(raw, left, new).take(cells.indices)
        if treatment not in (Treatment.EMPTY, Treatment.ZERO):
            self._blanked[name] += int(left[cells.indices.to_numpy()].sum())
        blank = "0" if treatment is Treatment.ZERO else ""
        if blank and self._table.schema.columns[name].type == "address":
            blank = "0.0.0.0"
        return pc.if_else(left, blank, raw).take(cells.indices)

    def _rule(self, name: str) -> Rule | None:
        if self._plan[name] is not Treatment.LISTED_WORD:
            return _RULES.get(self._plan[name])
        keys = set(map(value_key, self._table.schema.vocabulary(name)))
        return functools.partial(rules.are_listed, keys=keys)

    def _summary(self) -> TableSummary:
        columns = self._table.output_columns
        headings = {n: c.heading.strip() or n for n, c in zip(self._plan, columns, strict=True)}

        def treated(*treatments: Treatment) -> tuple[str, ...]:
            return tuple(headings[name] for name, own in self._plan.items() if own in treatments)

        fixed = {
            w: int((classify(t.addresses) == Class.FIXED).sum()) for w, t in self._seen.items()
        }
        changed = treated(*MAPPED, Treatment.TOKEN, Treatment.EMPTY, Treatment.ZERO)
        return TableSummary(
            rows=self._rows,
            schema=self._table.schema.name,
            ipv4_addresses=len(self._seen[IPV4]) - fixed[IPV4],
            ipv6_addresses=len(self._seen[IPV6]) - fixed[IPV6],
            mac_addresses=len(self._seen[MAC]) - fixed[MAC],
            fixed_addresses=sum(fixed.values()),
            mapped=treated(*MAPPED),
            integers=tuple(headings[name] for name in headings if name in self._integers),
            aliased=tuple(headings[name] for name in headings if name in self._aliased),
            tokens=treated(Treatment.TOKEN),
            blanked=treated(Treatment.EMPTY, Treatment.ZERO),
            kept_text=treated(Treatment.LABEL, Treatment.ON_REQUEST, Treatment.AS_IT_IS),
            kept=len(headings) - len(changed),
            blanked_cells={headings[name]: count for name, count in self._blanked.items() if count},
            damaged_rows=self._damaged,
            notes=self._table.notes,
        )


def _widened(column: OutputColumn, treatment: Treatment) -> OutputColumn:
    """A pseudonym or a token may not fit the type that the real numbers had."""
    kind = column.arrow_type
    if kind is None or treatment not in (Treatment.ADDRESS, Treatment.TOKEN):
        return column
    wider = pa.float64() if pa.types.is_floating(kind) else None
    return replace(column, arrow_type=pa.int64() if pa.types.is_integer(kind) else wider)
