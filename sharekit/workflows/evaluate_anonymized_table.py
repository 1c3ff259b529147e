"""`sharekit evaluate` for what `anonymize`, `multiview` or another anonymizer made of a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sharekit.anonymize.tables.aliases import STAND_IN
from sharekit.anonymize.tables.options import TableOptions
from sharekit.anonymize.tables.plan import MAPPED, Source, Treatment, plan_columns
from sharekit.errors import InputError
from sharekit.evaluate.captures.cells import Columns, Roles
from sharekit.evaluate.captures.tables import unrelated, vet_table
from sharekit.evaluate.report import Evaluation
from sharekit.ingest.columns import Identifier
from sharekit.ingest.gathered import TextColumn, TextTable, text_parts
from sharekit.ingest.matching import NO_SCHEMA
from sharekit.ingest.table import Table, open_table, paths_of
from sharekit.progress import Progress, silent
from sharekit.workflows.evaluate_capture import open_bundle


def evaluate_anonymized_table(
    original: Path | Sequence[Path],
    release: Path,
    *,
    schema: str | Path | None = None,
    label: str | None = None,
    header: bool | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Search a released table or bundle for what is left of the original. It needs no key."""
    originals = paths_of(original)
    seed, bundle = open_bundle(release, originals) if release.is_dir() else (release, None)
    if seed.suffix == ".pcap":
        raise InputError(
            f"{release} was made from a capture, and {originals[0]} is none; give that one"
        )
    source = Source(originals, TableOptions(schema, label, header))
    plan = plan_columns(source, progress)
    with source.open() as table:
        columns, inputs = table.schema.columns, {"original": table.name, "release": str(release)}
    addresses = [
        name
        for name, column in columns.items()
        if plan[name] in MAPPED or (plan[name] is Treatment.DOUBTFUL and column.type == "address")
    ]
    identifiers = [
        name
        for name, column in columns.items()
        if isinstance(column, Identifier) and name not in addresses
    ]
    unknown = [
        name
        for name, treatment in plan.items()
        if treatment in (Treatment.EMPTY, Treatment.DOUBTFUL)
        and name not in (*addresses, *identifiers)
    ]
    roles = Roles(addresses, identifiers, unknown, STAND_IN)
    pair = _Pair(source, seed, inputs, progress)
    return vet_table(pair.in_step, roles, bundle, inputs, lambda: pair.unread_rows)


@dataclass
class _Pair:
    source: Source
    seed: Path
    inputs: dict[str, str]
    progress: Progress
    unread_rows: int = 0

    def in_step(self) -> Iterator[tuple[Columns, Columns]]:
        with self.source.open() as table:
            header = table.layout.headings is not None
            with open_table(self.seed, NO_SCHEMA, header=header, guess_header=True) as other:
                old = _Queue(table, list(table.schema.columns))
                new, done = _Queue(other, _names_in(table, other)), 0
                while count := min(old.waiting(), new.waiting()):
                    yield old.take(count), new.take(count)
                    done += count
                    self.progress("Comparing rows", done, None)
                if old.waiting() or new.waiting():
                    after, before = done + new.left(), done + old.left()
                    why = f"it has {after:,} rows, and the original has {before:,}"
                    raise unrelated(self.inputs, why)
                self.unread_rows = new.left_out


def _names_in(table: Table, other: Table) -> list[str]:
    """Of the other's columns."""
    real, names = list(table.schema.columns), list(other.schema.columns)
    if (table.layout.headings or ()) == (other.layout.headings or ()) and len(real) == len(names):
        return real
    return [table.column_called(name) or name for name in names]


class _Queue:
    """A table's undamaged rows, in whatever numbers the other table has ready."""

    def __init__(self, table: Table, names: Sequence[str]) -> None:
        self._names, self._parts = names, text_parts(list(table.schema.columns), table.chunks)
        self._part, self._rows = TextTable({}, np.zeros(0, bool), 0), np.arange(0)
        self.left_out = 0

    def waiting(self) -> int:
        while not len(self._rows) and (part := next(self._parts, None)) is not None:
            self._part, self._rows = part, np.flatnonzero(~part.damaged)
            self.left_out += int(part.damaged.sum()) + part.skipped_lines
        return len(self._rows)

    def take(self, count: int) -> Columns:
        rows, self._rows = np.split(self._rows, [count])
        columns = self._part.take(rows).columns.values()
        return dict(zip(self._names, map(_without_unused_texts, columns), strict=True))

    def left(self) -> int:
        return len(self._rows) + sum(int((~part.damaged).sum()) for part in self._parts)


def _without_unused_texts(column: TextColumn) -> TextColumn:
    indices, used = pd.factorize(column.indices)
    return TextColumn(column.texts.take(used), indices.astype(column.indices.dtype))
