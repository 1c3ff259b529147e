"""`schema`: an editable schema, drafted from a table's header and, where marked, its rows."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from sharekit.encoding.frame import Frame, read_frame
from sharekit.encoding.kinds import Parsed
from sharekit.files import atomic_write, check_outputs
from sharekit.ingest.columns import MAX_VALUE_LENGTH, Category, Column, Number, Unknown, retyped
from sharekit.ingest.draft import as_toml
from sharekit.ingest.matching import NO_SCHEMA
from sharekit.ingest.schema import Schema
from sharekit.ingest.table import Source, open_table, paths_of
from sharekit.workflows.release import file_path

_MAX_LISTED_VALUES = 100
_MAX_DIGITS = 17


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
    frame = read_frame(data, label=label, header=header)
    columns = {}
    for name, column in public.columns.items():
        is_blank = isinstance(column, Unknown) or (
            name == public.label and public.name == NO_SCHEMA
        )
        # Even the names of JSON's columns are in its rows.
        if is_blank or table.layout.format == "json":
            drafted = retyped(column, _from_rows(frame, name)) if is_blank else column
            column = drafted.model_copy(update={"public": False})
        columns[name] = column
    draft = public.with_columns(columns, name="draft" if public.name == NO_SCHEMA else public.name)
    text = as_toml(draft)
    if path is not None:
        with atomic_write(path, owner_only=True) as file:
            file.write(text.encode())
    return SchemaDraft(draft, text, path)


def _from_rows(frame: Frame, name: str) -> Column:
    column = frame.schema.columns[name]
    if isinstance(column, Category):
        counts = frame.values[name].value_counts()
        plain = re.compile(rf"[^\x00-\x1f]{{1,{MAX_VALUE_LENGTH}}}")
        values = sorted(filter(plain.fullmatch, map(str, counts.index[:_MAX_LISTED_VALUES])))
        is_whole = len(values) == len(counts) and frame.values[name].notna().all()
        return Category(type=column.type, values=tuple(values), open=not is_whole)
    if not isinstance(column, Number):
        return column
    numbers = frame.values[name].to_numpy()
    finite = numbers[np.isfinite(numbers)]
    parsed = Parsed(pa.array(frame.cells[name].cat.categories.tolist(), pa.string()))
    decimals = min(int(parsed.numbers.decimals.max(initial=0)), 6) * bool((finite % 1).any())

    def rounded_out(value: float) -> float:
        return (
            min(10.0 ** math.ceil(math.log10(value)), 10.0 ** (_MAX_DIGITS - decimals))
            if value > 0
            else 0
        )

    has_sentinel = finite.min(initial=0) == -1 and not ((finite > -1) & (finite < 0)).any()
    sentinels = {text.casefold(): text for text in parsed.texts.filter(parsed.blank).to_pylist()}
    return Number(
        type=column.type,
        low=0 if has_sentinel else -rounded_out(-finite.min(initial=0)) + 0.0,
        high=rounded_out(finite.max(initial=0)),
        decimals=decimals,
        sentinels=(*sorted(sentinels.values()), *["-1"] * bool(has_sentinel)),
    )
