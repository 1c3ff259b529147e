"""A table under a key, and back again."""

from collections.abc import Iterable
from pathlib import Path

from sharekit.anonymize import outputs
from sharekit.anonymize.tables.aliases import Aliases
from sharekit.anonymize.tables.options import TableOptions
from sharekit.anonymize.tables.plan import (
    MAPPED,
    Source,
    Treatment,
    plan_columns,
    require_owners_word,
)
from sharekit.anonymize.tables.rewriter import TableRewriter, TableSummary
from sharekit.ingest.hosts.addresses import AddressMap
from sharekit.progress import Progress


class KeyedTables:
    """The tables of one run. All are planned first, so that a question comes before any output."""

    def __init__(
        self,
        paths: Iterable[Path],
        options: TableOptions,
        key: bytes,
        progress: Progress,
        *,
        reverse: bool,
    ) -> None:
        self._options, self._aliases, self._progress = options, Aliases(key), progress
        self._reverse, self._plans = reverse, {}
        for source in (Source(path, options) for path in paths):
            plan = plan_columns(source, progress)
            if reverse:
                asked = (*MAPPED, Treatment.DOUBTFUL)
                plan = {n: own if own in asked else Treatment.AS_IT_IS for n, own in plan.items()}
            require_owners_word(source, plan)
            self._plans[source.path] = plan

    def write(self, path: Path, target: Path, pseudonyms: AddressMap) -> TableSummary:
        with (
            Source(path, self._options).open() as table,
            outputs.table_file(target, owner_only=self._reverse) as file,
        ):
            return TableRewriter(table, self._plans[path], self._progress).rewrite(
                file,
                None if target == outputs.STANDARD_OUTPUT else target,
                pseudonyms,
                alias=self._aliases.restore if self._reverse else self._aliases.hide,
                token=self._aliases.token,
            )
