"""Public schemas: all that is known about a table before any row is read."""

import math
import re
import tomllib
import unicodedata
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from sharekit.errors import InputError

MAX_COLUMNS = 256
MAX_VALUES = 4_096
MAX_TICKS = 10**12
MAX_SCHEMA_BYTES = 4 << 20


class Document(BaseModel):
    """A part of a stored format: immutable, finite, and with no unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class _Column(Document):
    aliases: tuple[str, ...] = ()
    optional: bool = False
    reveals_label: bool = False


class Number(_Column):
    """A number from `low` to `high`, held as a whole count of ticks of 10^-decimals."""

    type: Literal["number"]
    low: float = Field(0, ge=-MAX_TICKS, le=MAX_TICKS)
    high: float = Field(ge=-MAX_TICKS, le=MAX_TICKS)
    decimals: int = Field(0, ge=0, le=9)
    grid: Literal["coarse", "fine"] = "coarse"
    nominal: bool = False

    @property
    def lowest_tick(self) -> int:
        return round(self.low * 10.0**self.decimals)

    @property
    def span_ticks(self) -> int:
        return round(self.high * 10.0**self.decimals) - self.lowest_tick

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if not 0 <= self.span_ticks <= MAX_TICKS or abs(self.lowest_tick) > MAX_TICKS:
            raise ValueError(f"low to high must rise, by at most {MAX_TICKS:,} steps")
        if self.nominal and (self.decimals or self.span_ticks > 100):
            raise ValueError("a nominal number must be whole, with high - low at most 100")
        return self


class Category(_Column):
    type: Literal["category"]
    values: tuple[Annotated[str, Field(pattern=r"^[^\x00-\x1f]{1,200}$")], ...] = Field(
        min_length=1, max_length=MAX_VALUES
    )


Column = Annotated[Number | Category, Field(discriminator="type")]


class Schema(Document):
    version: Literal[1]
    name: str
    columns: dict[str, Column] = Field(min_length=1, max_length=MAX_COLUMNS)
    label: str | None = None
    families: dict[str, tuple[str, ...]] = {}
    attributes: tuple[str, ...] = ()
    joint: tuple[tuple[str, ...], ...] = ()
    caveats: tuple[str, ...] = ()

    def vocabulary(self, name: str) -> tuple[str, ...]:
        """A category column's values; the label's include every family and its members."""
        column = self.columns[name]
        assert isinstance(column, Category)
        values = list(column.values)
        if name == self.label:
            values += [v for family, members in self.families.items() for v in (family, *members)]
        return tuple(dict.fromkeys(values))

    def family_of(self, label: str) -> str:
        return next((name for name, members in self.families.items() if label in members), label)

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
    def _category_keys(self) -> set[str]:
        names = (name for name, column in self.columns.items() if isinstance(column, Category))
        return {value_key(value) for name in names for value in self.vocabulary(name)}

    def restricted_to(self, names: list[str]) -> "Schema":
        """This schema for a file that holds just these columns, in this order."""
        label = self.label if self.label in names else None
        return Schema(
            version=self.version,
            name=self.name,
            columns={name: self.columns[name] for name in names},
            label=label,
            families=self.families if label else {},
            attributes=tuple(name for name in self.attributes if name in names),
            joint=tuple(group for group in self.joint if set(group) <= set(names)),
            caveats=self.caveats,
        )

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        categories = {n for n, column in self.columns.items() if isinstance(column, Category)}
        joined = [name for group in self.joint for name in group]
        if self.label is not None and self.label not in categories:
            raise ValueError(f"the label {self.label!r} must be a category column")
        if self.families and self.label is None:
            raise ValueError("families need a label")
        if unknown := set(self.attributes) - set(self.columns):
            raise ValueError(f"the attribute {min(unknown)!r} is not a column")
        if not set(joined) <= categories - {self.label} or len(set(joined)) < len(joined):
            raise ValueError("joint groups take category columns but the label, each once")
        for group in (*self.joint, *((name,) for name in categories)):
            if not group or math.prod(len(self.vocabulary(name)) for name in group) > MAX_VALUES:
                raise ValueError(f"{' and '.join(group)} must have 1 to {MAX_VALUES:,} values")
        for name in categories:
            values = self.vocabulary(name)
            if len({value_key(value) for value in values}) < len(values):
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
    return bare(text).removesuffix(".").casefold()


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
