"""A table's public shape: its file format, its header, and the schema that they match."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Literal

from sharekit.errors import InputError
from sharekit.ingest.schema import Document, Schema, name_key

Format = Literal["csv", "arff", "parquet"]
Delimiter = Literal[",", ";", "\t", "|"]

WRITTEN_EXTENSIONS = (".csv", ".tsv", ".txt", ".arff", ".parquet")
OTHER_EXTENSIONS = (".bz2", ".xz", ".zst", ".zip", ".xls", ".xlsx", ".json", ".jsonl", ".pcap")

# What pandas, R and Weka call a leading column of row numbers.
_ROW_NUMBER_KEYS = {"", "unnamed0", "id", "index"}


class Layout(Document):
    """All that a synthetic table copies from the real file."""

    format: Format
    delimiter: Delimiter = ","
    extension: str = ""
    headings: tuple[str, ...] | None
    """One for each column of the schema; None for a file without a header."""
    row_number_heading: str | None = None


@dataclass(frozen=True)
class Match:
    schema: Schema
    """Restricted to the file's columns, in their order."""
    positions: list[int]
    """Where each of those columns stands in a line."""
    headings: tuple[str, ...] | None
    row_number_heading: str | None = None
    notes: tuple[str, ...] = ()


class MismatchError(InputError):
    """The cause alone; the reader adds the file's name."""


def known_extension(path: Path) -> str:
    """The extension under any .gz, or "" if it is none that tables are saved with."""
    extension = Path(path.name.lower().removesuffix(".gz")).suffix
    return extension if extension in {*WRITTEN_EXTENSIONS, *OTHER_EXTENSIONS} else ""


def is_header(cells: Sequence[str], schemas: Sequence[Schema]) -> bool:
    """Only public names make a header, and not those that a data row could hold as values."""
    named = [cell for cell in cells if cell.strip()]
    for schema in schemas:
        columns = [schema.column_named(cell) for cell in named]
        certain = {
            column
            for column, cell in zip(columns, named, strict=True)
            if column and not schema.has_category(cell)
        }
        if 2 * len(certain) > len(named) or (certain and all(columns)):
            return True
    return _is_numbering(named)


def match_names(names: Sequence[str], schemas: Sequence[Schema], label: str | None) -> Match:
    """Names that are no header may be a data row read as one, so they are never passed on."""
    if is_header(names, schemas):
        return match_header(names, schemas, label)
    raise MismatchError(
        f"its column names are not those of {' or '.join(schema.name for schema in schemas)}; "
        "read a file that has no header with header=None, or pass a schema (see docs/schemas.md)"
    )


def match_header(cells: Sequence[str], schemas: Sequence[Schema], label: str | None) -> Match:
    positions = [index for index, cell in enumerate(cells) if cell.strip()]
    first = cells[0]
    numbered = name_key(first) in _ROW_NUMBER_KEYS and not any(
        schema.column_named(first) for schema in schemas
    )
    if numbered and 0 in positions:
        positions.remove(0)
    headings = tuple(cells[index] for index in positions)
    notes: list[str] = []
    if _is_numbering(headings):
        schema = match_width(positions, schemas, label).schema
    else:
        schema = max(schemas, key=lambda s: sum(map(bool, map(s.column_named, headings))))
        schema = schema.restricted_to(_column_names(headings, schema, label, notes))
    return Match(schema, positions, headings, first if numbered else None, tuple(notes))


def match_width(positions: list[int], schemas: Sequence[Schema], label: str | None) -> Match:
    for schema in schemas:
        for names in schema.headerless_forms():
            if len(names) != len(positions):
                continue
            if label is not None and (schema.column_named(label) or "") != schema.label:
                raise MismatchError(
                    f"it has no column names for --label {label!r} to match; "
                    "leave the option out, or add a header"
                )
            return Match(schema.restricted_to(names), positions, None)
    raise unknown_width(len(positions), schemas)


def unknown_width(width: int, schemas: Sequence[Schema]) -> MismatchError:
    known = " or ".join(f"{schema.name} ({len(schema.columns)} columns)" for schema in schemas)
    return MismatchError(
        f"its {width:,} column(s) match neither the names nor the width of {known}; "
        "describe the table in a schema file and pass --schema (see docs/schemas.md)"
    )


def _is_numbering(cells: Sequence[str]) -> bool:
    """The header that pandas (0, 1, 2, ...) or R (V1, V2, ...) gives a table without one."""
    names = [cell.strip() for cell in cells]
    # A short run of numbers could be a data row.
    return (len(names) > 8 and names == [str(n) for n in range(len(names))]) or (
        len(names) > 1 and names == [f"V{n + 1}" for n in range(len(names))]
    )


def _is_misspelling(heading: str, name: str) -> bool:
    return bool(name) and SequenceMatcher(None, name_key(heading), name_key(name)).ratio() > 0.8


def _column_names(
    headings: Sequence[str], schema: Schema, label: str | None, notes: list[str]
) -> list[str]:
    found = [schema.column_named(heading) for heading in headings]
    if label is not None:
        keys = [name_key(heading) for heading in headings]
        if name_key(label) in keys and schema.label:
            index = keys.index(name_key(label))
            found[index] = found[index] or schema.label
            named = found[index]
        else:
            named = schema.column_named(label)
        if named is None or named not in found:
            raise MismatchError(f"it has no label column {label!r}; check --label and the schema")
        if named != schema.label:
            raise MismatchError(
                f"the schema {schema.name} does not have {label!r} as its label; "
                "leave out --label, or pass a --schema that does"
            )
    usual_order = list(schema.columns)
    in_usual_order = all(
        name in (None, usual) for name, usual in zip(found, usual_order, strict=False)
    )
    names = []
    for index, (heading, name) in enumerate(zip(headings, found, strict=True)):
        usual = usual_order[index] if in_usual_order and index < len(usual_order) else ""
        # Labels are checked against their vocabulary; another column needs a name like its own.
        if name is None and (usual == schema.label or _is_misspelling(heading, usual)):
            name = usual
            notes.append(f"The column {heading!r} was read as {name}, by its position.")
        if name is None:
            raise MismatchError(
                f"its column {heading!r} is not in the schema {schema.name}; remove it, name it "
                "with --label if it is the label, or describe it in a --schema file"
            )
        names.append(name)
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        twins = " and ".join(repr(h) for h, n in zip(headings, names, strict=True) if n == name)
        raise MismatchError(f"its columns {twins} both mean {name}; remove or rename one")
    return names
