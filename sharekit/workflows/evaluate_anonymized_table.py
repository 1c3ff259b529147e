"""`sharekit evaluate` for what `anonymize`, `multiview` or another anonymizer made of a table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sharekit.anonymize.tables.aliases import STAND_IN
from sharekit.anonymize.tables.options import TableOptions
from sharekit.anonymize.tables.plan import MAPPED, Source, Treatment, plan_columns
from sharekit.errors import InputError
from sharekit.evaluate.captures.tables import Columns, Roles, vet_table
from sharekit.evaluate.report import Evaluation
from sharekit.ingest.columns import Identifier
from sharekit.ingest.gathered import gather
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
        real = _sound_rows(table, progress)
    has_header = table.layout.headings is not None
    with open_table(seed, NO_SCHEMA, header=has_header, guess_header=True) as other:
        columns = _sound_rows(other, progress)
    if (table.layout.headings or ()) == (other.layout.headings or ()) and len(real) == len(columns):
        released = dict(zip(real, columns.values(), strict=True))
    else:
        released = {table.column_called(name) or name: column for name, column in columns.items()}

    addresses = [
        name
        for name, column in table.schema.columns.items()
        if plan[name] in MAPPED or (plan[name] is Treatment.DOUBTFUL and column.type == "address")
    ]
    identifiers = [
        name
        for name, column in table.schema.columns.items()
        if isinstance(column, Identifier) and name not in addresses
    ]
    unknown = [
        name
        for name, treatment in plan.items()
        if treatment in (Treatment.EMPTY, Treatment.DOUBTFUL)
        and name not in (*addresses, *identifiers)
    ]
    inputs = {"original": table.name, "release": str(release)}
    roles = Roles(addresses, identifiers, unknown, STAND_IN)
    return vet_table(real, released, roles, bundle, inputs)


def _sound_rows(table: Table, progress: Progress) -> Columns:
    text = gather(table, progress)
    return text.take(np.flatnonzero(~text.damaged)).columns
