"""Public schemas: all that is known about a table before any row is read."""

import math
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, ValidationError, model_validator

from sharekit.errors import InputError
from sharekit.ingest.columns import (
    MAX_VALUES,
    Category,
    Column,
    Document,
    Identifier,
    Number,
    Timestamp,
    Unknown,
)

__all__ = ["Category", "Column", "Document", "Identifier", "Number", "Timestamp", "Unknown"]

MAX_COLUMNS = 1_024
MAX_SCHEMA_BYTES = 4 << 20


class Schema(Document):
    version: Literal[1]
    name: str
    columns: dict[str, Column] = Field(min_length=1, max_length=MAX_COLUMNS)
    label: str | None = None
    families: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    harmless: tuple[str, ...] = ()
    """Labels of harmless traffic, besides the usual words for it."""
    attributes: tuple[str, ...] = ()
    joint: tuple[tuple[str, ...], ...] = ()
    ordered: tuple[tuple[str, str], ...] = Field(default=(), max_length=MAX_COLUMNS)
    """Pairs of columns of which the first never exceeds the second."""
    copies: tuple[tuple[str, str], ...] = Field(default=(), max_length=MAX_COLUMNS)
    spans: tuple[tuple[str, str, str], ...] = Field(default=(), max_length=MAX_COLUMNS)
    """A start, a duration in seconds, and the end that they add up to."""
    caveats: tuple[str, ...] = ()

    @property
    def is_open(self) -> bool:
        """Whether some column's domain is left to be learned."""
        return any(column.is_open for column in self.columns.values())

    def vocabulary(self, name: str) -> tuple[str, ...]:
        """A category column's values; the label's include every family and its members."""
        column = self.columns[name]
        assert isinstance(column, Category)
        if name != self.label or not self.families:
            return column.values
        taken = set(map(value_key, column.values))
        named = (v for family, members in self.families.items() for v in (family, *members))
        return (*column.values, *dict.fromkeys(v for v in named if value_key(v) not in taken))

    def family_of(self, label: str) -> str:
        return self._families_by_key.get(value_key(label), label)

    def column_named(self, heading: str) -> str | None:
        """The column that a header cell means, whatever its case, spacing or punctuation."""
        return self._columns_by_key.get(name_key(heading))

    def has_category(self, text: str) -> bool:
        return value_key(text) in self._category_keys

    def headerless_forms(self) -> tuple[list[str], list[str]]:
        """Without a header, a file holds all the columns in order, or all but the optional ones."""
        return list(self.columns), [n for n, column in self.columns.items() if not column.optional]

    @cached_property
    def _columns_by_key(self) -> dict[str, str]:
        aliases = {name_key(a): n for n, column in self.columns.items() for a in column.aliases}
        return aliases | {name_key(name): name for name in self.columns}

    @cached_property
    def _families_by_key(self) -> dict[str, str]:
        return {value_key(v): name for name, members in self.families.items() for v in members}

    @cached_property
    def _category_keys(self) -> set[str]:
        names = (name for name, column in self.columns.items() if isinstance(column, Category))
        return {value_key(value) for name in names for value in self.vocabulary(name)}

    def with_columns(self, columns: Mapping[str, Column], **changes: object) -> "Schema":
        """This schema for a table of just these columns. What no longer applies is dropped."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        draft = Schema.model_construct(None, **(fields | changes | {"columns": dict(columns)}))
        label = draft.label if draft._are(Category, draft.label or "") else None
        joint: list[tuple[str, ...]] = []
        for group in draft.joint:
            if draft._can_join(group) and not any(set(group) & set(other) for other in joint):
                joint.append(group)
        kept = {
            "label": label,
            "families": draft.families if label and label == self.label else {},
            "attributes": tuple(name for name in draft.attributes if name in columns),
            "joint": tuple(joint),
            "ordered": tuple(filter(draft._can_order, draft.ordered)),
            "copies": tuple(filter(draft._can_copy, draft.copies)),
            "spans": tuple(filter(draft._can_span, draft.spans)),
        }
        return Schema.model_validate({name: getattr(draft, name) for name in fields} | kept)

    def _are(self, kind: type, *names: str) -> bool:
        return all(isinstance(self.columns.get(name), kind) for name in names)

    def _may_be(self, kind: type, *names: str) -> bool:
        columns = list(map(self.columns.get, names))
        return all(c and (isinstance(c, (Unknown, kind)) or not c.public) for c in columns)

    def _can_join(self, group: tuple[str, ...]) -> bool:
        known = (n for n in group if self._are(Category, n) and self.columns[n].public)
        sizes = (len(self.vocabulary(name)) for name in known)
        fits = self._may_be(Category, *group) and math.prod(sizes) <= MAX_VALUES
        return fits and 0 < len(set(group)) == len(group) and self.label not in group[1:]

    def _can_order(self, pair: tuple[str, str]) -> bool:
        return pair[0] != pair[1] and (
            self._may_be(Number, *pair) or self._may_be(Timestamp, *pair)
        )

    def _can_copy(self, pair: tuple[str, str]) -> bool:
        return self._may_be(Number, *pair) and all(pair[0] != copy for _, copy in self.copies)

    def _can_span(self, span: tuple[str, str, str]) -> bool:
        start, duration, end = span
        is_chained = any(start == other for *_, other in self.spans)
        fits = self._may_be(Timestamp, start, end) and self._may_be(Number, duration)
        return fits and not is_chained

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        joined = [name for group in self.joint for name in group]
        if self.label is not None and not self._are(Category, self.label):
            raise ValueError(f"the label {self.label!r} must be a category column")
        if self.families and self.label is None:
            raise ValueError("families need a label")
        if unknown := set(self.attributes) - set(self.columns):
            raise ValueError(f"the attribute {min(unknown)!r} is not a column")
        if not all(map(self._can_join, self.joint)) or len(set(joined)) < len(joined):
            raise ValueError(
                "joint groups take category columns, each once and the label first, with up to "
                f"{MAX_VALUES:,} combinations"
            )
        if not all(map(self._can_order, self.ordered)):
            raise ValueError("ordered pairs take two numbers or two timestamps")
        if not all(map(self._can_copy, self.copies)):
            raise ValueError("copies take a number that is no copy itself, and then its copy")
        if not all(map(self._can_span, self.spans)):
            raise ValueError("spans take a timestamp, a number of seconds and another timestamp")
        for name, column in self.columns.items():
            if isinstance(column, Category):
                values = self.vocabulary(name)
                if len(values) > MAX_VALUES:
                    raise ValueError(f"{name} has over {MAX_VALUES:,} values")
                if len({category_key(column, value) for value in values}) < len(values):
                    raise ValueError(f"{name} has values that differ only in case or a final dot")
        if len({name_key(name) for name in self.columns}) < len(self.columns):
            raise ValueError("column names must differ in more than case and punctuation")
        return self


def bare(text: str) -> str:
    """A cell without its padding and quotes, with full-width and similar characters made plain."""
    return unicodedata.normalize("NFKC", text).strip().strip("'\"")


def name_key(heading: str) -> str:
    return re.sub(r"[\W_]", "", bare(heading)).casefold()


def value_key(text: str) -> str:
    """What is left of a category value without its case, padding, quotes and final dot."""
    text = bare(text).casefold()
    if re.fullmatch(r"-?\d+[.,]0+", text):
        return text.rstrip("0")[:-1]
    return text.removesuffix(".") if text.count(".") == 1 else text


def category_key(column: Category, text: str) -> str:
    """In flags, case and dots carry meaning."""
    return bare(text) if column.type == "flags" else value_key(text)


@cache
def builtin_schemas() -> dict[str, Schema]:
    package = Path(__file__).parents[1]
    # A wheel carries the folder inside the package; a checkout has it beside the package.
    folder = package / "schemas" if (package / "schemas").is_dir() else package.parent / "schemas"
    return {path.stem: _read(path) for path in sorted(folder.glob("*.toml"))}


def load_schema(name_or_path: str | Path) -> Schema:
    builtin = builtin_schemas()
    if str(name_or_path).lower() in builtin:
        return builtin[str(name_or_path).lower()]
    if not Path(name_or_path).is_file():
        raise InputError(
            f"{name_or_path} is neither a schema file nor a built-in schema ({', '.join(builtin)})"
        )
    return _read(Path(name_or_path))


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    message = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message


def _read(path: Path) -> Schema:
    try:
        if path.stat().st_size > MAX_SCHEMA_BYTES:
            raise ValueError(f"it is larger than {MAX_SCHEMA_BYTES >> 20} MB")
        return Schema.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, ValueError, RecursionError) as error:
        cause = first_problem(error) if isinstance(error, ValidationError) else error
        raise InputError(f"{path} is not a valid schema ({cause}); see docs/schemas.md") from error
