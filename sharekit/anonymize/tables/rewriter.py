"""Stream a table through its plan. Each distinct text of a chunk is judged once."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sharekit.anonymize.summaries import TableSummary
from sharekit.anonymize.tables import rules
from sharekit.anonymize.tables.plan import MAPPED, Plan, Treatment
from sharekit.anonymize.writing import STANDARD_OUTPUT
from sharekit.errors import InputError
from sharekit.ingest import patterns
from sharekit.ingest.hosts.addresses import IPV4, IPV6, MAC, Addresses, AddressMap, count_addresses
from sharekit.ingest.hosts.cells import AddressCells, echo_addresses, ipv4_numbers, read_addresses
from sharekit.ingest.hosts.numbering import AddressTable
from sharekit.ingest.layout import compression_of
from sharekit.ingest.patterns import Mask
from sharekit.ingest.schema import value_key
from sharekit.ingest.table import Table
from sharekit.ingest.writer import Block, OutputColumn, layout_for, write_table
from sharekit.progress import Progress, silent

Rule = Callable[[pa.StringArray], Mask]
TextMap = Callable[[str], str]
CellsMap = Callable[[pa.StringArray], pa.StringArray]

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


class TableRewriter:
    """One pass over a table: either `survey` or `blocks`."""

    def __init__(self, table: Table, plan: Plan, progress: Progress = silent) -> None:
        self.table, self.plan, self._progress = table, plan, progress
        self._seen = {width: AddressTable(width) for width in (IPV4, IPV6, MAC)}
        self._rows = self._damaged = 0
        self._integers: set[str] = set()
        self._aliased: set[str] = set()
        self._blanked: Counter[str] = Counter()

    @property
    def addresses(self) -> dict[int, Addresses]:
        """The distinct addresses met so far, by family."""
        return {width: table.addresses for width, table in self._seen.items()}

    def survey(self) -> dict[int, Addresses]:
        for columns in self.chunks("Reading addresses"):
            for name, cells in columns.items():
                if self.plan[name] in MAPPED:
                    self._addresses_in(name, patterns.stripped(cells.dictionary))
        return self.addresses

    def blocks(
        self, pseudonyms: AddressMap, alias: TextMap = str, tokens: CellsMap = lambda texts: texts
    ) -> Iterator[list[pa.StringArray]]:
        for columns in self.chunks("Rewriting rows"):
            yield self._block(columns, pseudonyms, alias, tokens)

    def write(self, file: BinaryIO, target: Path | None, blocks: Iterable[Block]) -> None:
        """`target` is a name that may ask for another format, or for compression."""
        table, target = self.table, None if target == STANDARD_OUTPUT else target
        # An ARFF relation's title is free text; a Zeek log's says which log it is.
        is_kind = table.layout.format == "zeek" and re.fullmatch("[a-z0-9_]{1,30}", table.title)
        write_table(
            file,
            blocks,
            columns=list(map(_widened, table.output_columns, self.plan.values())),
            layout=layout_for(target, table.layout) if target else table.layout,
            title=table.title if is_kind else "table",
            compress=compression_of(target) if target else False,
        )

    def chunks(self, stage: str) -> Iterator[dict[str, pa.DictionaryArray]]:
        """Without damaged rows, since which column a cell of theirs is in cannot be told."""
        for chunk in self.table.chunks:
            damaged = int(chunk.damaged.sum())
            self._damaged += damaged
            self._rows += len(chunk.damaged) - damaged
            columns = (
                [c.filter(~chunk.damaged) for c in chunk.columns] if damaged else chunk.columns
            )
            if len(chunk.damaged) > damaged:
                yield dict(zip(self.plan, columns, strict=True))
            self._progress(stage, self._rows, None)
        if self._damaged > self._rows:
            raise InputError(
                f"most rows of {self.table.name} do not fit its columns; check its separator "
                "and quotes"
            )

    def _block(
        self,
        columns: Mapping[str, pa.DictionaryArray],
        pseudonyms: AddressMap,
        alias: TextMap,
        tokens: CellsMap,
    ) -> list[pa.StringArray]:
        @functools.cache
        def addresses(name: str) -> NDArray[np.int64]:
            return ipv4_numbers(columns[name].dictionary).take(np.asarray(columns[name].indices))

        mapped = [name for name in columns if self.plan[name] is Treatment.ADDRESS]
        block = []
        for name, cells in columns.items():
            new = self._cells(name, cells, pseudonyms, alias, tokens)
            if mapped and self.plan[name] in _LARGE_NUMBERS:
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
        tokens: CellsMap,
    ) -> pa.StringArray:
        treatment, raw = self.plan[name], cells.dictionary
        if treatment is Treatment.AS_IT_IS:
            return raw.take(cells.indices)
        texts = patterns.stripped(raw)
        left = np.ones(len(raw), bool)
        if treatment in MAPPED:
            for found in self._addresses_in(name, texts):
                if found.are_integers and found.addresses.any():
                    self._integers.add(name)
                raw = _replaced(raw, found.chosen, found.spell(pseudonyms(found.addresses)))
                left &= ~found.chosen
        elif rule := self._rule(name):
            left = ~rule(texts)
        if left.any():
            left[left] = ~patterns.matches(texts.filter(left), _NO_VALUE)
        if not left.any():
            return raw.take(cells.indices)

        if treatment is Treatment.ADDRESS:
            self._aliased.add(name)
            names = pa.array(list(map(alias, texts.filter(left).to_pylist())), pa.string())
            return _replaced(raw, left, names).take(cells.indices)
        if treatment is Treatment.TOKEN:
            return _replaced(raw, left, tokens(texts.filter(left))).take(cells.indices)
        if treatment not in (Treatment.EMPTY, Treatment.ZERO):
            self._blanked[name] += int(left[cells.indices.to_numpy()].sum())
        blank = "0" if treatment is Treatment.ZERO else ""
        if blank and self.table.schema.columns[name].type == "address":
            blank = "0.0.0.0"
        return pc.if_else(left, blank, raw).take(cells.indices)

    def _addresses_in(self, name: str, texts: pa.StringArray) -> list[AddressCells]:
        """A column of MACs is no address column to `views`, so it must hold nothing else."""
        every = self.plan[name] is Treatment.ADDRESS
        spellings = read_addresses(texts, integers=every)
        found = [cells for cells in spellings if every or cells.addresses.shape[1] == MAC]
        for cells in found:
            self._seen[cells.addresses.shape[1]].add(cells.addresses)
        return found

    def _rule(self, name: str) -> Rule | None:
        if self.plan[name] is not Treatment.LISTED_WORD:
            return _RULES.get(self.plan[name])
        keys = set(map(value_key, self.table.schema.vocabulary(name)))
        return functools.partial(rules.are_listed, keys=keys)

    def summary(self) -> TableSummary:
        columns = self.table.output_columns
        headings = {n: c.heading.strip() or n for n, c in zip(self.plan, columns, strict=True)}

        def treated(*treatments: Treatment) -> tuple[str, ...]:
            return tuple(headings[name] for name, own in self.plan.items() if own in treatments)

        changed = (*MAPPED, Treatment.TOKEN, Treatment.EMPTY, Treatment.ZERO)
        return TableSummary(
            rows=self._rows,
            schema=self.table.schema.name,
            **count_addresses(self.addresses),
            mapped=treated(*MAPPED),
            integers=tuple(headings[name] for name in headings if name in self._integers),
            aliased=tuple(headings[name] for name in headings if name in self._aliased),
            tokens=treated(Treatment.TOKEN),
            blanked=treated(Treatment.EMPTY, Treatment.ZERO),
            kept_text=treated(Treatment.LABEL, Treatment.ON_REQUEST, Treatment.AS_IT_IS),
            kept=tuple(headings[name] for name, own in self.plan.items() if own not in changed),
            blanked_cells={headings[name]: count for name, count in self._blanked.items() if count},
            damaged_rows=self._damaged,
            notes=self.table.notes,
        )


def _replaced(texts: pa.StringArray, chosen: Mask, new: pa.StringArray) -> pa.StringArray:
    return new if len(new) == len(texts) else pc.replace_with_mask(texts, chosen, new)


def _widened(column: OutputColumn, treatment: Treatment) -> OutputColumn:
    """A pseudonym or a token may not fit the type that the real numbers had."""
    kind = column.arrow_type
    if kind is None or treatment not in (Treatment.ADDRESS, Treatment.TOKEN):
        return column
    wider = pa.float64() if pa.types.is_floating(kind) else None
    return replace(column, arrow_type=pa.int64() if pa.types.is_integer(kind) else wider)
