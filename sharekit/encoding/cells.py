"""The fixed rules by which one cell's text becomes a value. No rule looks at another row."""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sharekit.encoding.kinds import Parsed
from sharekit.encoding.numbers import NO_MARK, thousands_marks
from sharekit.encoding.spelling import CASES, NUMBER_STYLES, spell_case, spell_number
from sharekit.ingest.patterns import matches
from sharekit.ingest.schema import Number, Schema, bare, value_key
from sharekit.privacy.records import MISSING

ANY_STYLE = 0xFF
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([,.' ])\d{3}(\1\d{3})*")
_TRUTH_VALUES = {"false": "0", "true": "1"}


class Cell(NamedTuple):
    value: int = MISSING
    """Ticks above the column's lowest value, or an index into its vocabulary."""
    styles: int = ANY_STYLE
    """One bit for each number style or case that would write the value just so."""
    clamped: bool = False
    dotted: bool = False


def cell_reader(schema: Schema, name: str, *, decimal_comma: bool) -> Callable[[str], Cell]:
    """`decimal_comma` says that the format is one where 1.000 means a thousand."""
    column = schema.columns[name]
    if isinstance(column, Number):
        return lru_cache(1 << 15)(lambda text: _read_number(text, column, decimal_comma))
    values = schema.vocabulary(name)
    indices = {value_key(value): index for index, value in enumerate(values)}
    return lru_cache(1 << 15)(lambda text: _read_category(text, values, indices))


def read_number(text: str, column: Number, decimal_comma: bool) -> float:
    """NaN for text that is no number."""
    grouped = _THOUSANDS.fullmatch(text)
    if grouped and not column.decimals and (grouped[1] != "." or grouped[2] or decimal_comma):
        text = text.replace(grouped[1], "")
    text = _TRUTH_VALUES.get(text.lower(), text).replace(",", ".")
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return math.nan


def numbers_of(
    parsed: Parsed, column: Number, thousands: tuple[int, ...], delimiter: str
) -> NDArray[np.float64]:
    """Where a schema gives the decimals, they settle what 1.250 means; elsewhere `thousands`."""
    if not column.is_open and column.grid != "universal":
        thousands = () if column.decimals else thousands_marks(NO_MARK, delimiter)
    values = parsed.numbers.read(thousands)
    if np.isnan(values).any():
        for truth, word in enumerate(("false", "true")):
            values[matches(parsed.texts, f"(?i:{word})")] = truth
    return values


def _read_number(text: str, column: Number, decimal_comma: bool) -> Cell:
    text = bare(text)
    number = read_number(text, column, decimal_comma)
    inside = min(max(number, column.low), column.high)
    if math.isnan(number) or (not column.decimals and inside != round(inside)):
        return Cell()
    matches = (spell_number(inside, column.decimals, style) == text for style in NUMBER_STYLES)
    return Cell(
        round(inside * 10.0**column.decimals) - column.lowest_tick,
        sum(match << bit for bit, match in enumerate(matches)) or ANY_STYLE,
        clamped=inside != number,
    )


def _read_category(text: str, values: tuple[str, ...], indices: dict[str, int]) -> Cell:
    key = value_key(text)
    index = indices.get(key, indices.get(key.removesuffix(".0")))
    if index is None:
        return Cell()
    text = bare(text)
    dotted = text.endswith(".") and not values[index].endswith(".")
    matches = (spell_case(values[index], case) + "." * dotted == text for case in CASES)
    styles = sum(match << bit for bit, match in enumerate(matches)) or ANY_STYLE
    return Cell(index, styles, dotted=dotted)
