"""The fixed rules by which a cell's text becomes a value. No rule looks at another row."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sharekit.encoding.identifiers import forms_of
from sharekit.encoding.kinds import Parsed
from sharekit.encoding.numbers import COMMA, NO_MARK, Numbers, thousands_marks
from sharekit.encoding.spelling import CASES, NUMBER_STYLES, spell_case
from sharekit.ingest import patterns
from sharekit.ingest.columns import Category, Identifier, Number
from sharekit.ingest.patterns import Mask, matches
from sharekit.ingest.schema import Schema, bare, category_key, value_key
from sharekit.privacy.records import MISSING

ANY_STYLE = 0xFF
# A number's sentinels count down from here.
FIRST_SENTINEL = MISSING - 1


@dataclass(frozen=True)
class Cells:
    """One entry for each of a column's texts."""

    values: NDArray[np.int64]
    """Ticks above the column's lowest value, a sentinel, or an index into its vocabulary."""
    styles: NDArray[np.uint8]
    """One bit for each number style or case that would write the value just so."""
    clamped: Mask
    dotted: Mask

    @classmethod
    def of(cls, values: NDArray[np.int64]) -> "Cells":
        unset = np.zeros(len(values), bool)
        return cls(values, np.full(len(values), ANY_STYLE, np.uint8), unset, unset.copy())


def read_cells(
    schema: Schema, name: str, parsed: Parsed, thousands: tuple[int, ...], delimiter: str
) -> Cells:
    column = schema.columns[name]
    if isinstance(column, Identifier):
        return Cells.of(forms_of(parsed, column))
    if isinstance(column, Number):
        return _number_cells(parsed, column, numbers_of(parsed, column, thousands, delimiter))
    assert isinstance(column, Category)
    is_label = column.open and (name == schema.label or column.reveals_label)
    texts = label_texts(parsed.raw) if is_label else parsed.raw
    return _category_cells(texts, column, schema.vocabulary(name))


def label_texts(texts: pa.StringArray) -> pa.StringArray:
    """A label that names an address, an account or a domain is still a label, with another."""
    texts = pc.replace_substring_regex(texts, f"{patterns.ACCOUNT}|{patterns.DOMAIN}", "example")
    # A label that starts with a long number, such as an integer address, is never learned.
    texts = pc.replace_substring_regex(texts, r"([A-Za-z]\D*)[0-9]{8,}", r"\1198.18.0.0")
    return pc.replace_substring_regex(texts, patterns.ANY_ADDRESS, "198.18.0.0")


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


def _number_cells(parsed: Parsed, column: Number, numbers: NDArray[np.float64]) -> Cells:
    inside = numbers.clip(column.low, column.high)
    unreadable = np.isnan(numbers)
    if not column.decimals and column.grid != "universal":
        unreadable |= inside != np.rint(inside)
    ticks = np.rint(np.where(unreadable, 0, inside) * 10.0**column.decimals).astype(np.int64)
    cells = Cells.of(np.where(unreadable, MISSING, ticks - column.lowest_tick))
    cells.clamped[:] = ~unreadable & (inside != numbers)
    if column.style is None:
        cells.styles[:] = np.where(unreadable, ANY_STYLE, _styles(parsed.numbers, column))
    if column.sentinels:
        codes = {value_key(text): FIRST_SENTINEL - i for i, text in enumerate(column.sentinels)}
        named = Parsed(pa.array(column.sentinels)).numbers.values
        likely = np.flatnonzero(np.isnan(numbers) | np.isin(numbers, named))
        for index, text in zip(likely, parsed.texts.take(likely).to_pylist(), strict=True):
            if code := codes.get(value_key(text)):
                cells.values[index], cells.clamped[index] = code, False
                cells.styles[index] = ANY_STYLE
    return cells


def _styles(numbers: Numbers, column: Number) -> NDArray[np.int64]:
    digits, has_mark = numbers.decimals, numbers.marks != NO_MARK
    written = {
        "00": digits == column.decimals,
        "": ~numbers.ends_in_zero,
        "0": (digits == 1) | ((digits > 1) & ~numbers.ends_in_zero),
    }
    styles = np.zeros(len(digits), np.int64)
    for bit, style in enumerate(NUMBER_STYLES):
        same_mark = ~has_mark | ((numbers.marks == COMMA) == ("," in style))
        styles |= (written[style[2:]] & same_mark & (digits <= max(column.decimals, 1))) << bit
    return np.where(styles == 0, ANY_STYLE, styles)


def _category_cells(texts: pa.StringArray, column: Category, values: tuple[str, ...]) -> Cells:
    indices = {category_key(column, value): index for index, value in enumerate(values)}
    cells = Cells.of(np.full(len(texts), MISSING))
    for at, text in enumerate(texts.to_pylist()):
        index = cells.values[at] = indices.get(category_key(column, text), MISSING)
        if index != MISSING and not column.open:
            text, value = bare(text), values[index]
            dotted = cells.dotted[at] = text.endswith(".") and not value.endswith(".")
            alike = (spell_case(value, case) + "." * dotted == text for case in CASES)
            cells.styles[at] = sum(same << bit for bit, same in enumerate(alike)) or ANY_STYLE
    return cells
