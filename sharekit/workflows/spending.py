"""A real table, read for synthesis, with the ledger that its header calls for."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from sharekit.cluster.parts import Shelf, Site
from sharekit.cluster.workers import open_workers
from sharekit.encoding.keys import learn_keys
from sharekit.encoding.rows import PrivateRows, read_rows
from sharekit.errors import InputError
from sharekit.files import scratch_folder
from sharekit.ingest.draft import without_drafted
from sharekit.ingest.formats.json_lines import Objects
from sharekit.ingest.matching import NO_SCHEMA
from sharekit.ingest.schema import load_schema
from sharekit.ingest.table import Source, Table, open_table
from sharekit.ingest.writer import layout_for
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.plan import Budget, Plan
from sharekit.privacy.stream import SecureStream
from sharekit.progress import Progress, silent
from sharekit.synth.fit import MAX_COLUMNS
from sharekit.synth.recipes import Recipe


@dataclass
class Spending:
    """The plan depends on the file's format and header, and is fixed before any row is counted."""

    budget: Budget | None
    recipe: Recipe
    unit: str | None = None
    stream: SecureStream | None = None
    site: Site = field(default_factory=Site)
    opened: Ledger | None = None

    def ledger(self, *, learns: bool, keyed: bool = False) -> Ledger:
        if self.opened is None:
            queries = self.recipe.queries(learns=learns, keyed=keyed, units=self.unit is not None)
            plan = (
                Plan.calibrate(self.budget, queries)
                if self.budget
                else Plan.without_privacy(queries)
            )
            self.opened = Ledger(plan, _stream=self.stream)
        return self.opened

    def choose_keys(self, blocks: Iterable[Objects]) -> list[str]:
        return learn_keys(self.ledger(learns=True, keyed=True), blocks, self.unit, self.site)


@dataclass(frozen=True)
class RealTable:
    table: Table
    rows: PrivateRows
    ledger: Ledger
    owner_notes: tuple[str, ...]


@contextmanager
def open_site(scheduler: str | None, beside: Path | None) -> Iterator[Site]:
    """The workers, and a private folder for the real rows: beside that file, or else in TMPDIR."""
    inside = Path(tempfile.gettempdir()) if beside is None else beside.parent
    with scratch_folder(inside) as folder, open_workers(scheduler) as workers:
        yield Site(workers, Shelf(*workers.shared([folder])))


def read_real(
    data: Source,
    spending: Spending,
    *,
    schema: str | Path | None = None,
    label: str | None = None,
    header: bool | None = None,
    output: Path | None = None,
    progress: Progress = silent,
) -> RealTable:
    given = None if schema is None or schema == NO_SCHEMA else load_schema(schema)
    with open_table(
        data,
        without_drafted(given) if given else schema,
        label=label,
        header=header,
        named=list(filter(None, [spending.unit])),
        choose_keys=spending.choose_keys,
        leaves_later_files=True,
    ) as table:
        if len(table.schema.columns) > MAX_COLUMNS:
            raise InputError(
                f"cannot use {table.name}: it has {len(table.schema.columns):,} columns and the "
                f"limit for synthesis is {MAX_COLUMNS}; leave some out"
            )
        if output is not None:
            layout_for(output, table.layout)
        real = read_rows(
            table,
            spending.unit,
            is_series=spending.recipe.for_series,
            site=spending.site,
            progress=progress,
        )
    notes = [*table.notes, *real.notes()]
    if given and (drafted := [name for name, c in given.columns.items() if not c.public]):
        notes.append(
            f"The schema's entries that are not public were ignored: {', '.join(drafted)}."
        )
    if table.layout.format == "json":
        notes.append(f"Keys learned from the rows: {', '.join(table.layout.headings or ())}.")
    return RealTable(table, real, spending.ledger(learns=real.schema.is_open), tuple(notes))
