"""A table under a key, and back again."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from sharekit.anonymize.summaries import TableSummary
from sharekit.anonymize.tables.aliases import Aliases
from sharekit.anonymize.tables.options import TableOptions
from sharekit.anonymize.tables.plan import (
    MAPPED,
    Plan,
    Source,
    Treatment,
    plan_columns,
    require_owners_word,
)
from sharekit.anonymize.tables.rewriter import TableRewriter
from sharekit.anonymize.tables.tokens import Tokens
from sharekit.ingest.hosts.addresses import AddressMap
from sharekit.progress import Progress


@dataclass(frozen=True)
class PlannedTable:
    source: Source
    plan: Plan
    reverse: bool

    def write(
        self, file: BinaryIO, target: Path, pseudonyms: AddressMap, key: bytes, progress: Progress
    ) -> TableSummary:
        aliases = Aliases(key)
        alias = aliases.restore if self.reverse else aliases.hide
        with self.source.open() as table:
            rewriter = TableRewriter(table, self.plan, progress)
            rewriter.write(file, target, rewriter.blocks(pseudonyms, alias, Tokens(key)))
            return rewriter.summary()


def plan_lot(
    options: TableOptions, reverse: bool, progress: Progress, paths: Sequence[Path]
) -> list[PlannedTable]:
    planned = []
    for source in (Source([path], options) for path in paths):
        plan = plan_columns(source, progress)
        if reverse:
            asked = (*MAPPED, Treatment.DOUBTFUL)
            plan = {n: own if own in asked else Treatment.AS_IT_IS for n, own in plan.items()}
        require_owners_word(source, plan)
        planned.append(PlannedTable(source, plan, reverse))
    return planned
