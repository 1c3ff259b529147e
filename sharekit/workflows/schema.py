"""`schema`: an editable schema, drafted from a table's header and, where marked, its rows."""

from dataclasses import dataclass
from pathlib import Path

from sharekit.encoding.drafting import tally_for
from sharekit.encoding.sampled import Limit, read_sample
from sharekit.files import atomic_write, check_outputs, file_path
from sharekit.ingest.columns import Unknown, retyped
from sharekit.ingest.draft import as_toml
from sharekit.ingest.matching import NO_SCHEMA
from sharekit.ingest.schema import Schema
from sharekit.ingest.table import Source, open_table, paths_of

_TYPED_BY = Limit(rows=150_000, cells=6_000_000)


@dataclass(frozen=True)
class SchemaDraft:
    schema: Schema
    text: str
    """The schema as TOML."""
    file: Path | None

    @property
    def not_public(self) -> tuple[str, ...]:
        """The columns whose entries came from the rows."""
        return tuple(name for name, column in self.schema.columns.items() if not column.public)


def schema(
    data: Source,
    *,
    output: str | Path | None = None,
    label: str | None = None,
    header: bool | None = None,
) -> SchemaDraft:
    """Draft a schema for `data`. It spends no budget, and is for the owner's eyes only."""
    path = file_path(output)
    check_outputs(filter(None, [path]), inputs=paths_of(data))
    with open_table(data, label=label, header=header) as table:
        public = table.schema
    frame = read_sample(data, _TYPED_BY, label=label, header=header)
    tallies = {
        name: tally_for(frame.schema.columns[name])
        for name, column in public.columns.items()
        if isinstance(column, Unknown) or (name == public.label and public.name == NO_SCHEMA)
    }
    for part in frame.parts() if tallies else ():
        for name, tally in tallies.items():
            tally.add(part, name)
    columns = dict(public.columns)
    for name, column in columns.items():
        # Even the names of JSON's columns are in its rows.
        if name in tallies or table.layout.format == "json":
            drafted = retyped(column, tallies[name].entry()) if name in tallies else column
            columns[name] = drafted.model_copy(update={"public": False})
    draft = public.with_columns(columns, name="draft" if public.name == NO_SCHEMA else public.name)
    text = as_toml(draft)
    if path is not None:
        with atomic_write(path, owner_only=True) as file:
            file.write(text.encode())
    return SchemaDraft(draft, text, path)
