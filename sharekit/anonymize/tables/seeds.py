"""A table's side of a multi-view exchange: writing the seed, and remapping it or a view of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sharekit.anonymize.exchange import TableForm, seed_name
from sharekit.anonymize.outputs import sha256_of
from sharekit.anonymize.tables.aliases import Aliases
from sharekit.anonymize.tables.plan import Source, Treatment, plan_columns, require_owners_word
from sharekit.anonymize.tables.rewriter import TableRewriter, TableSummary
from sharekit.ingest.hosts.addresses import Addresses, AddressMap
from sharekit.ingest.layout import Layout
from sharekit.ingest.matching import NO_SCHEMA
from sharekit.ingest.table import Table, open_table
from sharekit.progress import Progress, silent

_ENDINGS = {"zeek": ".log", "json": ".jsonl", "arff": ".arff", "parquet": ".parquet"}


class TableSeed:
    """The owner's table, planned and surveyed."""

    def __init__(self, source: Source, progress: Progress) -> None:
        self._source, self._progress = source, progress
        self._plan = plan_columns(source, progress, constant_circuits=True)
        require_owners_word(source, self._plan)
        with source.open() as table:
            survey = TableRewriter(table, self._plan, progress)
            survey.survey()
        self.addresses = survey.addresses

    def write(
        self, folder: Path, to_seed: AddressMap, key: bytes
    ) -> tuple[TableSummary, TableForm, dict[int, Addresses], str]:
        """Also returns the addresses that this pass met, and the seed's SHA-256."""
        aliases = Aliases(key)
        with self._source.open() as table:
            ending = _ending(table.layout)
            rewriter = TableRewriter(table, self._plan, self._progress)
            with (folder / seed_name(ending)).open("wb") as file:
                summary = rewriter.rewrite(
                    file, None, to_seed, alias=aliases.hide, token=aliases.token
                )
        places = zip(_places(table), self._plan.values(), strict=True)
        mapped = tuple(place for place, treatment in places if treatment is Treatment.ADDRESS)
        form = TableForm(ending, table.layout.headings is not None, mapped, bool(summary.integers))
        return summary, form, rewriter.addresses, sha256_of(folder / seed_name(ending))


@contextmanager
def open_view(path: Path, form: TableForm, progress: Progress = silent) -> Iterator[TableRewriter]:
    """A seed or a view, ready to have its address columns changed and nothing else."""
    with open_table(path, NO_SCHEMA, header=form.has_header) as table:
        plan = {
            name: Treatment.ADDRESS if place in form.address_columns else Treatment.AS_IT_IS
            for name, place in zip(table.schema.columns, _places(table), strict=True)
        }
        yield TableRewriter(table, plan, progress)


def _places(table: Table) -> list[str]:
    """A JSON row leaves blanked keys out, so there only the heading finds a column again."""
    if table.layout.format == "json":
        return list(table.layout.headings or ())
    return [str(number) for number in range(1, len(table.schema.columns) + 1)]


def _ending(layout: Layout) -> str:
    return _ENDINGS.get(layout.format, ".tsv" if layout.delimiter == "\t" else ".csv")
