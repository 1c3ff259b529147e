"""The real rows as synthesis takes them: text, in parts that hold whole privacy units."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

import numpy as np

from sharekit.cluster.parts import Load, Parts, Shelf, Site
from sharekit.cluster.tables import Hashes
from sharekit.encoding.fingerprint import fingerprint, hash_sums
from sharekit.encoding.units import MAX_UNIT_ROWS, MAX_VOTING_ROWS, RowPart, by_unit, keep_part
from sharekit.errors import InputError, UsageError
from sharekit.ingest.columns import Identifier, retyped
from sharekit.ingest.formats.reading import TextChunk
from sharekit.ingest.gathered import LineCounts, TextTable, text_parts
from sharekit.ingest.layout import Layout
from sharekit.ingest.patterns import Mask
from sharekit.ingest.premises import Premise
from sharekit.ingest.schema import Schema
from sharekit.ingest.table import Table
from sharekit.ingest.table_files import LaterFile
from sharekit.privacy.history import Fingerprint
from sharekit.privacy.ledger import Ledger
from sharekit.progress import Progress, silent

# Smaller files are read several to a job, as each part costs some time in every pass.
_JOB_BYTES = 1 << 22


@dataclass(frozen=True)
class PrivateRows:
    name: str
    schema: Schema
    layout: Layout
    parts: Parts[RowPart]
    unit_column: str | None
    lines: LineCounts
    fingerprint: Fingerprint
    """Of the whole table, whatever its order, format or spelling. Owner only."""
    premises: tuple[Premise, ...]

    @property
    def unit(self) -> str:
        """In the words of the statement."""
        if self.unit_column is None:
            return "one row"
        names = list(self.schema.columns)
        heading = (self.layout.headings or names)[names.index(self.unit_column)]
        return f"all rows with one value of {heading.strip()}"

    @property
    def unread_lines(self) -> int:
        """Lines that are units with no row. Under a unit column they belong to no unit."""
        return 0 if self.unit_column else self.lines.skipped + self.lines.damaged

    @property
    def max_voting_rows(self) -> int:
        return 1 if self.unit_column is None else MAX_VOTING_ROWS

    def notes(self) -> list[str]:
        """Exact, so for the owner's eyes only."""
        notes = self.lines.notes()
        if self.unit_column is not None:
            kept = sum(self.parts.each(lambda part: len(part.units)))
            if left_out := self.lines.records - self.lines.damaged - kept:
                notes.append(
                    f"{left_out:,} row(s) were left out, as one value of {self.unit_column} is "
                    f"represented by at most {MAX_UNIT_ROWS:,}."
                )
        return notes

    def coins(self, ledger: Ledger, share: float) -> list[Mask]:
        """For each part, which of its units to set aside. Tossed here, so no job tosses again."""
        counts = self.parts.each(lambda part: int(part.units.max(initial=-1)) + 1)
        return [ledger.hold_out(count, share) for count in counts]

    def where(self, chosen: Iterable[Mask]) -> "PrivateRows":
        pairs = self.parts.beside(Parts.of(chosen))
        return replace(self, parts=pairs.map(lambda pair: pair[0].where(pair[1])))


@dataclass(frozen=True)
class _Read:
    load: Load[RowPart]
    lines: LineCounts
    hash_sums: Hashes


def read_rows(
    table: Table,
    unit: str | None = None,
    *,
    is_series: bool = False,
    site: Site | None = None,
    progress: Progress = silent,
) -> PrivateRows:
    """The table's open chunks are read here, and the files that it left for later by workers."""
    schema, site = table.schema, site or Site()
    name = (
        None if unit is None else _unit_column(table, unit, "--series" if is_series else "--unit")
    )
    here, *there = _jobs_of(_as_shared(table.later, site))
    chunks = chain(table.chunks, *(file.chunks() for file in here))
    texts, site = first_parts(list(schema.columns), chunks, site, is_all=not there)
    jobs = [partial(_read_files, files, schema, site.shelf) for files in there]
    reads, lines = [], LineCounts()
    own = map(partial(_kept, schema, site.shelf), texts)
    for read in chain(own, chain.from_iterable(site.run(jobs))):
        reads.append(read)
        lines += read.lines
        progress("Reading", lines.records, None)
    parts = Parts([read.load for read in reads], site)
    if name is not None:
        parts = by_unit(parts, name, keeps_start=is_series)
        column = schema.columns[name]
        if not isinstance(column, Identifier) or column.type == "id":
            column = retyped(column, Identifier(type="name"))
        schema = schema.with_columns(schema.columns | {name: column})
    progress("Reading", lines.records, lines.records)
    digest = fingerprint(read.hash_sums for read in reads)
    return PrivateRows(table.name, schema, table.layout, parts, name, lines, digest, table.premises)


def first_parts(
    names: Sequence[str], chunks: Iterable[TextChunk], site: Site, *, is_all: bool = True
) -> tuple[Iterator[TextTable], Site]:
    """The chunks in parts, and where to keep those: a table of one part stays in memory."""
    texts = text_parts(names, chunks)
    first = list(islice(texts, 2))
    is_small = is_all and len(first) == 1 and not site.workers.is_remote
    return chain(iter(first), texts), Site() if is_small else site


def whole_rows(text: TextTable) -> RowPart:
    return RowPart.of(text.take(np.flatnonzero(~text.damaged)) if text.damaged.any() else text)


def _as_shared(files: Sequence[LaterFile], site: Site) -> list[LaterFile]:
    paths = site.workers.shared(later.file.path for later in files)
    pairs = zip(files, paths, strict=True)
    return [replace(later, file=replace(later.file, path=path)) for later, path in pairs]


def _jobs_of(files: Sequence[LaterFile]) -> list[list[LaterFile]]:
    """Runs of neighbouring files. The first run is empty unless all together are small."""
    jobs: list[list[LaterFile]] = [[]]
    size = 0
    for later in files:
        if size >= _JOB_BYTES:
            jobs, size = [*jobs, []], 0
        jobs[-1].append(later)
        size += later.file.path.stat().st_size if later.file.path.is_file() else 0
    return jobs if size < _JOB_BYTES and len(jobs) == 1 else [[], *jobs]


def _read_files(files: Sequence[LaterFile], schema: Schema, shelf: Shelf) -> list[_Read]:
    chunks = chain.from_iterable(file.chunks() for file in files)
    return [_kept(schema, shelf, text) for text in text_parts(list(schema.columns), chunks)]


def _kept(schema: Schema, shelf: Shelf, text: TextTable) -> _Read:
    part = whole_rows(text)
    return _Read(keep_part(shelf, part), text.line_counts(), hash_sums(schema, part))


def _unit_column(table: Table, unit: str, option: str) -> str:
    name = table.column_called(unit)
    if name is None:
        raise InputError(
            f"cannot use {table.name}: it has no column {unit!r}; give {option} one of "
            f"{', '.join(table.schema.columns)}"
        )
    if name == table.schema.label:
        raise UsageError(f"{unit!r} is the label; give {option} a column of hosts or users")
    return name
