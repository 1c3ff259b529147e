"""A schema with nothing left open, made from the noisy votes and the common values alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sharekit.encoding.common_values import PERIODS, Common
from sharekit.encoding.votes import Verdict
from sharekit.ingest.columns import (
    MAX_VALUES,
    TIME_RANGE,
    Category,
    Column,
    Identifier,
    Number,
    Timestamp,
    Unknown,
    retyped,
)
from sharekit.ingest.schema import Schema, category_key, value_key

_MAX_LEARNED_VALUES = 1_024
_MAX_EXACT_NUMBERS = 64
_MAX_SENTINELS = 32
# Below this share of the rows in common values, a column holds ids or free text.
_CATEGORY_COVERAGE = 0.5
# From this share, a column that gives the label away is drawn together with the label.
_JOINT_COVERAGE = 0.9
_PERIOD_COVERAGE = 0.93
_UNTIL_2040 = 2_208_988_800
_LISTED_VALUES = 200


@dataclass(frozen=True)
class Learned:
    schema: Schema
    notes: tuple[str, ...]


def close_schema(before: Schema, verdict: Verdict, common: Common, noisy_units: int) -> Learned:
    schema = verdict.schema
    columns: dict[str, Column] = {}
    coverage: dict[str, float] = {}
    notes = []
    for name, column in schema.columns.items():
        was = before.columns[name]
        if was.is_open and isinstance(column, Category):
            texts = common[name, "texts"]
            coverage[name] = sum(texts.values()) / noisy_units
            room = MAX_VALUES - len(schema.vocabulary(name))
            column = _with_values(column, list(texts)[: min(_MAX_LEARNED_VALUES, room)])
            is_label = name == schema.label and not schema.vocabulary(name)
            is_doubtful = is_label or isinstance(was, Unknown)
            has_none = not (column.values or schema.vocabulary(name))
            if has_none or (is_doubtful and coverage[name] < _CATEGORY_COVERAGE):
                other = verdict.label_otherwise if is_label else None
                is_usable = isinstance(other, Number | Identifier)
                column = retyped(column, other if other and is_usable else Identifier(type="text"))
                notes.append(f"{name}: too few of its values are common for it to be a category.")
        elif was.is_open and isinstance(column, Number):
            column = _with_peaks(column, common[name, "texts"], common[name, "numbers"])
        elif was.is_open and isinstance(column, Timestamp):
            column = _with_range(name, column, common)
        columns[name] = column

    twins = [
        name
        for name, column in columns.items()
        if column.reveals_label and isinstance(column, Category)
        if coverage.get(name, 0) >= _JOINT_COVERAGE
    ]
    joint = ((schema.label, *twins), *schema.joint) if schema.label and twins else schema.joint
    closed = schema.with_columns(columns, joint=joint)
    notes += [
        f"The rows do not bear out the rule on {' and '.join(rule)}, so it is not imposed."
        for rule in verdict.broken_rules
    ]
    return Learned(closed, (*notes, *_listed(before, closed)))


def _with_values(column: Category, texts: list[str]) -> Category:
    """A value's commonest spelling in the rows replaces the schema's."""
    spelled: dict[str, str] = {}
    for text in texts:
        spelled.setdefault(category_key(column, text), text)
    learned = sorted(spelled.values())
    for case in (str.upper, str.lower):
        if any(map(str.isalpha, "".join(learned))) and all(case(v) == v for v in learned):
            column = (
                column.model_copy(update={"values": tuple(map(case, column.values))})
                if column.type == "category"
                else column
            )
    listed = [value for value in column.values if category_key(column, value) not in spelled]
    changes = {"values": (*learned, *listed), "learned": tuple(learned), "open": True}
    return column.model_copy(update=changes)


def _with_peaks(column: Number, texts: Mapping[str, float], numbers: Mapping[Any, float]) -> Number:
    spelled: dict[str, str] = {}
    for text in (*list(texts)[:_MAX_SENTINELS], *column.sentinels):
        spelled.setdefault(value_key(text), text)
    exact = tuple(sorted(list(numbers)[:_MAX_EXACT_NUMBERS]))
    return column.model_copy(update={"sentinels": tuple(sorted(spelled.values())), "exact": exact})


def _with_range(name: str, column: Timestamp, common: Common) -> Column:
    """The range of the shortest periods that still hold nearly all the rows."""
    low, high = 0, _UNTIL_2040
    most = max(sum(common[name, length].values()) for length in PERIODS)
    for length in PERIODS:
        periods = common[name, length]
        if periods and sum(periods.values()) >= _PERIOD_COVERAGE * most:
            low, high = max(min(periods), TIME_RANGE[0]), min(max(periods) + length, TIME_RANGE[1])
    usual = "0%Y-%m-%d %H:%M:%S" if "%" in column.format else f"0{column.format}"
    form = next(iter(common[name, "format"]), usual)
    new = Timestamp(type="timestamp", low=low, high=high, format=form[1:], decimals=int(form[0]))
    return retyped(column, new)


def _listed(before: Schema, closed: Schema) -> list[str]:
    """All text that the release takes from the rows, for the owner to read before sharing it."""
    notes = []
    for name, column in closed.columns.items():
        was = before.columns[name]
        public = set(map(value_key, (*getattr(was, "values", ()), *getattr(was, "sentinels", ()))))
        texts = (*getattr(column, "learned", ()), *getattr(column, "sentinels", ()))
        new = [repr(text) for text in texts if value_key(text) not in public and text.strip("- ")]
        if new:
            more = len(new) - _LISTED_VALUES
            rest = f", and {more:,} more that the model lists" if more > 0 else ""
            notes.append(f"{name}: learned from the rows: {', '.join(new[:_LISTED_VALUES])}{rest}")
    if invented := [n for n, column in closed.columns.items() if isinstance(column, Identifier)]:
        notes.append(f"Invented, or left empty: {', '.join(invented)}.")
    return notes
