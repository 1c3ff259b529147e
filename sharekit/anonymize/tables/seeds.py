"""The owner's tables as one seed, with the first one's columns and the rows of each in turn."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from sharekit.anonymize import lots
from sharekit.anonymize.exchange import TableForm, seed_name
from sharekit.anonymize.seeds import Found, Seed
from sharekit.anonymize.summaries import TableSummary
from sharekit.anonymize.tables.aliases import Aliases
from sharekit.anonymize.tables.options import TableOptions
from sharekit.anonymize.tables.plan import Plan, Source, Treatment, plan_table, require_owners_word
from sharekit.anonymize.tables.rewriter import TableRewriter
from sharekit.anonymize.tables.stored import store_blocks, stored_blocks, without_rows
from sharekit.anonymize.tables.tallies import Tallies, tally
from sharekit.anonymize.tables.tokens import Tokens
from sharekit.anonymize.tables.views import places_of
from sharekit.cluster.workers import Workers
from sharekit.ingest.hosts.addresses import AddressMap
from sharekit.ingest.layout import Layout
from sharekit.ingest.table import Table, later_chunks
from sharekit.progress import Progress

_ENDINGS = {"zeek": ".log", "json": ".jsonl", "arff": ".arff", "parquet": ".parquet"}
_BLOCK_CELLS = 400_000


@dataclass(frozen=True)
class _Files:
    """Opens any one of the files with the columns of all."""

    whole: Table
    first: Source
    are_several: bool
    progress: Progress

    @contextmanager
    def open(self, path: Path) -> Iterator[Table]:
        # The keys of JSON lines are those of all the files.
        has_own_columns = not self.are_several or self.whole.layout.format != "json"
        if path in self.first.paths and has_own_columns:
            with self.first.open() as table:
                yield table
        else:
            options = self.first.options
            chunks = later_chunks(path, self.whole, header=options.header, named=options.named)
            yield replace(self.whole, name=str(path), chunks=chunks)

    def tally(self, names: Sequence[str], paths: Sequence[Path]) -> list[Tallies]:
        tallies = []
        for path in paths:
            with self.open(path) as table:
                tallies.append(tally(table, names, self.progress))
        return tallies


@dataclass(frozen=True)
class TableTrace:
    files: _Files
    plan: Plan

    def survey(self, path: Path) -> Found:
        with self.files.open(path) as table:
            return TableRewriter(table, self.plan, self.files.progress).survey()

    def write_parts(
        self, parts: Mapping[Path, Path], to_seed: AddressMap, key: bytes
    ) -> list[TableSummary]:
        aliases, summaries = Aliases(key), []
        for path, part in parts.items():
            with self.files.open(path) as table:
                rewriter = TableRewriter(table, self.plan, self.files.progress)
                store_blocks(part, rewriter.blocks(to_seed, aliases.hide, Tokens(key)))
            summaries.append(rewriter.summary())
        return summaries

    def join(
        self, parts: Sequence[Path], summary: TableSummary, folder: Path, at: Progress
    ) -> Seed:
        def blocks() -> Iterator[Sequence[pa.Array]]:
            for done, part in enumerate(parts):
                at("Joining files", done, len(parts))
                yield from stored_blocks(part)
                part.unlink()

        table = self.files.whole
        ending = _ending(table.layout)
        path = folder / seed_name(ending)
        with path.open("xb") as file:
            TableRewriter(table, self.plan).write(file, None, _in_even_blocks(blocks()))
        places = zip(places_of(table), self.plan.values(), strict=True)
        mapped = tuple(place for place, treatment in places if treatment is Treatment.ADDRESS)
        form = TableForm(ending, table.layout.headings is not None, mapped, bool(summary.integers))
        return Seed(path, summary, form)


def plan_trace(
    paths: Sequence[Path], options: TableOptions, workers: Workers, progress: Progress
) -> TableTrace:
    """One plan from the cells of all the files, so that a column is treated alike in each."""
    source = Source(paths, options)
    with source.open() as table:
        whole = without_rows(table)
    inner = lots.within_jobs(progress, workers)
    files = _Files(whole, Source(paths[:1], options), len(paths) > 1, inner)

    def tally_all(names: Sequence[str]) -> Tallies:
        totals: Tallies = {name: Counter() for name in names}
        job = partial(files.tally, names)
        for lot in lots.map_lots(job, paths, workers, "Reading files' columns", progress):
            for tallies in lot:
                for name, counts in tallies.items():
                    totals[name].update(counts)
        return totals

    plan = plan_table(whole, options, tally_all, constant_circuits=True)
    require_owners_word(source, plan)
    return TableTrace(files, plan)


def _in_even_blocks(blocks: Iterator[Sequence[pa.Array]]) -> Iterator[list[pa.Array]]:
    """Each block is a row group in Parquet, where uneven ones would show where the files end."""
    waiting: list[pa.Array] = []
    for block in blocks:
        waiting = (
            [*map(pa.concat_arrays, zip(waiting, block, strict=True))] if waiting else [*block]
        )
        while (rows := _BLOCK_CELLS // len(waiting) + 1) < len(waiting[0]):
            yield [column[:rows] for column in waiting]
            waiting = [column[rows:] for column in waiting]
    if waiting:
        yield waiting


def _ending(layout: Layout) -> str:
    return _ENDINGS.get(layout.format, ".tsv" if layout.delimiter == "\t" else ".csv")
