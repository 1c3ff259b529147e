"""From a table's header, or its shape, to a schema that has an entry for each of its columns."""

from collections.abc import Sequence
from itertools import count

from sharekit.ingest.columns import Category, Column, retyped
from sharekit.ingest.header import Expectation, is_numbering
from sharekit.ingest.headings import column_for, likely_label, likely_order
from sharekit.ingest.layout import MismatchError
from sharekit.ingest.premises import Premise, Rows
from sharekit.ingest.schema import MAX_COLUMNS, Schema, bare, name_key
from sharekit.ingest.shapes import choose_form

NO_SCHEMA = "none"
_BLANK_SCHEMA = Schema.model_construct(version=1, name=NO_SCHEMA, columns={})


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise MismatchError(
            f"it has {width:,} columns and the limit is {MAX_COLUMNS:,}; leave some out"
        )


def match(
    headings: Sequence[str] | None, width: int, rows: Rows, expected: Expectation
) -> tuple[Schema, list[Premise]]:
    """The columns are the file's, in its order. `rows` are a sample."""
    check_width(width)
    found: list[str | None]
    premises: list[Premise] = []
    named = [heading for heading in headings or () if heading.strip()]
    if headings is None or is_numbering(named):
        # R and pandas put row numbers first.
        skipped = int(headings is not None and not headings[0].strip())
        rows = [row[skipped:] for row in rows if len(row) >= width]
        form, premises = choose_form(width - skipped, rows, expected)
        if form is None and expected.given:
            raise MismatchError(
                f"it has no header, and {width - skipped:,} column(s) where {expected.given.name} "
                f"has {len(expected.given.columns):,}; add a header that names them"
            )
        schema, names = form or (_BLANK_SCHEMA, [])
        found = [*[None] * (width - len(names)), *names]
        headings = headings or [f"column_{index + 1}" for index in range(width)]
    else:
        schema = expected.given or _recognise(headings, expected.schemas)
        found = _match_names(headings, schema, expected.label)
        if expected.given and not any(found):
            if list(schema.columns) != [f"column_{index + 1}" for index in range(width)]:
                raise MismatchError(f"none of its columns is one of those of {schema.name}")
            found = list(schema.columns)

    columns: dict[str, Column] = {}
    taken = {name_key(name) for name in found if name}
    for index, (heading, name) in enumerate(zip(headings, found, strict=True)):
        if name is not None:
            columns[name] = schema.columns[name]
            continue
        name = _unused(bare(heading) if name_key(heading) else f"column_{index + 1}", taken)
        columns[name] = column_for(heading if name_key(heading) or not index else name)
    guessed = [name for name in columns if name not in schema.columns]
    label = _label(columns, headings, schema, expected)
    if label is not None:
        if schema.label in columns:
            columns[schema.label] = _in_role(columns[schema.label], reveals_label=True)
        if not isinstance(columns[label], Category):
            columns[label] = retyped(columns[label], Category(type="category"))
        columns[label] = _in_role(columns[label], reveals_label=False)
    pair = tuple(name for name in guessed if name_key(name) in ("proto", "protocol", "service"))
    schema = schema.with_columns(
        columns,
        label=label,
        ordered=(*schema.ordered, *likely_order(guessed))[:MAX_COLUMNS],
        joint=(*schema.joint, pair) if len(pair) == 2 else schema.joint,
    )
    return schema, premises


def column_called(text: str, schema: Schema, headings: Sequence[str] | None) -> str | None:
    """The column that an option means, by its heading in the file or its name in the schema."""
    named = list(zip(headings or schema.columns, schema.columns, strict=True))
    exact = (name for heading, name in named if heading.strip() == text.strip())
    alike = (name for heading, name in named if name_key(heading) == name_key(text))
    return next(exact, None) or next(alike, None) or schema.column_named(text)


def _in_role(column: Column, *, reveals_label: bool) -> Column:
    return column.model_copy(update={"reveals_label": reveals_label})


def _unused(name: str, taken: set[str]) -> str:
    """A repeated name is numbered, as pandas does it."""
    numbered = (f"{name}.{number}" if number else name for number in count())
    name = next(option for option in numbered if name_key(option) not in taken)
    taken.add(name_key(name))
    return name


def _recognise(headings: Sequence[str], schemas: Sequence[Schema]) -> Schema:
    """The schema of which the header has most columns, or that has nearly all of a long header."""

    def score(schema: Schema) -> tuple[int, int]:
        known = {schema.column_named(heading) for heading in headings} - {None}
        required = set(schema.headerless_forms()[1])
        has_most = len(known) >= 5 and len(known & required) >= 0.7 * len(required)
        is_part = len(known) >= max(8, 0.8 * len(headings))
        return len(known) * (has_most or is_part), -len(required - known)

    best = max(schemas, key=score, default=None)
    return best if best and score(best)[0] else _BLANK_SCHEMA


def _match_names(headings: Sequence[str], schema: Schema, label: str | None) -> list[str | None]:
    seen: set[str] = set()
    numbered = [_unused(heading, seen) for heading in headings]
    own = {name_key(name): name for name in schema.columns}
    found = [own.get(name_key(heading)) for heading in numbered]
    for index, heading in enumerate(numbered):
        if found[index] is None and (name := schema.column_named(heading)) not in found:
            found[index] = name
    if schema.label and schema.label not in found:
        usual = list(schema.columns)
        in_order = all(name in (None, same) for name, same in zip(found, usual, strict=False))
        place = usual.index(schema.label)
        for index, heading in enumerate(headings):
            # A closed vocabulary will show whether the column in the label's place is the label.
            in_place = in_order and index == place and not schema.columns[schema.label].is_open
            is_it = (
                name_key(heading) == name_key(label) if label else in_place and all(found[:index])
            )
            if found[index] is None and is_it:
                found[index] = schema.label
                break
    return found


def _label(
    columns: dict[str, Column], headings: Sequence[str], schema: Schema, expected: Expectation
) -> str | None:
    if expected.label is not None:
        whole = Schema.model_construct(version=1, name=schema.name, columns=columns)
        if name := column_called(expected.label, whole, headings):
            return name
        some = ", ".join(list(columns)[-8:])
        raise MismatchError(
            f"it has no label column {expected.label!r}; give --label one of its columns, "
            f"which end with {some}"
        )
    if schema.label in columns:
        return schema.label
    if expected.given and not schema.label:
        return None
    twins = (n for n, c in columns.items() if c.reveals_label and isinstance(c, Category))
    return next(twins, None) or likely_label(list(columns))
