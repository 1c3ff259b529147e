"""A seed that is a table, and its views: only the address columns differ between them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from sharekit.anonymize.exchange import TableForm
from sharekit.anonymize.tables.plan import Plan, Treatment
from sharekit.anonymize.tables.rewriter import TableRewriter
from sharekit.anonymize.tables.stored import store_blocks, stored_blocks, without_rows
from sharekit.ingest.formats.reading import TextChunk
from sharekit.ingest.hosts.addresses import Addresses, AddressMap
from sharekit.ingest.matching import NO_SCHEMA
from sharekit.ingest.table import Table, open_table
from sharekit.progress import Progress, silent


@dataclass(frozen=True)
class ParsedSeed:
    """Parsing takes longer than all else, so it is done once for all the views."""

    table: Table
    plan: Plan
    cells: Path

    @classmethod
    def of(cls, seed: Path, form: TableForm, cells: Path, progress: Progress) -> "ParsedSeed":
        with open_view(seed, form, progress) as view:
            store_blocks(cells, ([*chunk.values()] for chunk in view.chunks("Reading rows")))
        return cls(without_rows(view.table), view.plan, cells)

    def survey(self) -> dict[int, Addresses]:
        return self._rewriter().survey()

    def write_view(self, file: BinaryIO, to_view: AddressMap) -> None:
        rewriter = self._rewriter()
        rewriter.write(file, None, rewriter.blocks(to_view))

    def _rewriter(self) -> TableRewriter:
        chunks = (TextChunk(own, np.zeros(len(own[0]), bool)) for own in stored_blocks(self.cells))
        return TableRewriter(replace(self.table, chunks=chunks), self.plan)


@contextmanager
def open_view(path: Path, form: TableForm, progress: Progress = silent) -> Iterator[TableRewriter]:
    """A seed or a view, ready to have its address columns changed and nothing else."""
    with open_table(path, NO_SCHEMA, header=form.has_header) as table:
        plan = {
            name: Treatment.ADDRESS if place in form.address_columns else Treatment.AS_IT_IS
            for name, place in zip(table.schema.columns, places_of(table), strict=True)
        }
        yield TableRewriter(table, plan, progress)


def places_of(table: Table) -> list[str]:
    """A JSON row leaves blanked keys out, so there only the heading finds a column again."""
    if table.layout.format == "json":
        return list(table.layout.headings or ())
    return [str(number) for number in range(1, len(table.schema.columns) + 1)]
