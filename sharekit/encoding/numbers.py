"""Numbers as they are written, read by fixed rules from each cell alone."""

import math
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sharekit.ingest import patterns
from sharekit.ingest.columns import NumberStyle
from sharekit.ingest.patterns import Mask, matches

NO_MARK, POINT, COMMA = range(3)

_PLAIN = r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?"
_UNUSUAL = rf"\(?[+-]?[0-9][0-9.,' ]*(?:[%kKMGT]|-|\))?|{patterns.HEX}|{patterns.INFINITY}"
_THOUSANDS = re.compile(r"([+-]?[1-9]\d{0,2}([,.' ])\d{3}(?:\2\d{3})*)(?:(?!\2)([.,])(\d+))?")
# nfdump writes 1.2 M.
_SCALES = {"%": 0.01, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}


@dataclass(frozen=True)
class Numbers:
    """One entry for each text."""

    values: NDArray[np.float64]
    """NaN for a text that is no number."""
    decimals: NDArray[np.int64]
    """Digits after the mark, as written."""
    marks: NDArray[np.int64]
    """The decimal mark that the text shows or implies."""
    ends_in_zero: Mask
    ambiguous: Mask
    """Such as 1.250, where the mark could also set off thousands."""

    def read(self, thousands: tuple[int, ...]) -> NDArray[np.float64]:
        """The values, where the given marks set off thousands in ambiguous texts."""
        grouped = self.ambiguous & np.isin(self.marks, thousands)
        values = self.values.copy()
        values[grouped] = np.rint(values[grouped] * 1_000)
        return values


def thousands_marks(decimal_mark: int, delimiter: str) -> tuple[int, ...]:
    """By the decimal mark that a table's other numbers show, if they show any."""
    if decimal_mark == NO_MARK:
        return (COMMA, POINT) if delimiter == ";" else (COMMA,)
    return (COMMA,) if decimal_mark == POINT else (POINT,)


def read_numbers(texts: pa.StringArray) -> Numbers:
    """Takes texts without padding."""
    # Digits with at most one point, as nearly all numbers are, need no pattern, which is slow.
    simple = np.asarray(
        pc.ascii_is_decimal(pc.replace_substring(texts, ".", "", max_replacements=1))
    )
    rest, plain, scientific = texts.filter(~simple), simple.copy(), ~simple
    plain[~simple] = matches(rest, _PLAIN)
    scientific[~simple] = patterns.found(rest, "[eE]")
    lengths = np.asarray(pc.binary_length(texts), np.int64)
    points, commas = (np.asarray(pc.find_substring(texts, mark), np.int64) for mark in ".,")
    places = np.maximum(points, commas)
    marks = np.where(commas >= 0, COMMA, np.where(points >= 0, POINT, NO_MARK)) * plain
    decimals = (lengths - places - 1) * (marks != NO_MARK)
    values = np.full(len(texts), np.nan)
    some = texts if plain.all() else texts.filter(plain)
    pointed = pc.replace_substring(some, ",", ".") if (marks == COMMA).any() else some
    values[plain] = pointed.cast(pa.float64()).to_numpy()
    ambiguous = (decimals == 3) & (lengths <= 8)
    ambiguous[ambiguous] = matches(texts.filter(ambiguous), r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")

    for index in np.flatnonzero(plain & scientific).tolist():
        digits, _, exponent = texts[index].as_py().lower().partition("e")
        written = len(digits) - places[index] - 1 if marks[index] else 0
        decimals[index] = min(max(written - float(exponent), 0), 99)
    others = texts.filter(~plain)
    unusual = matches(others, _UNUSUAL) & (lengths[~plain] < 64)
    unusual[unusual] = ~matches(others.filter(unusual), patterns.IPV4)
    for index, text in zip(
        np.flatnonzero(~plain)[unusual], others.filter(unusual).to_pylist(), strict=True
    ):
        values[index], decimals[index], marks[index] = _read_unusual(text)
    ends_in_zero = np.asarray(pc.ends_with(texts, "0")) & (decimals > 0)
    return Numbers(values, decimals, marks, ends_in_zero, ambiguous)


def _read_unusual(text: str) -> tuple[float, int, int]:
    if re.fullmatch(patterns.HEX, text):
        return int(text, 16), 0, NO_MARK
    scale = _SCALES.get(text[-1], 1.0) if text[-2:].lower() != "nf" else 1.0
    if text[-1] in "-)":
        scale = -1.0
    text = text.strip("()").rstrip("-%kKMGT ")
    mark = "," if "," in text else "." if "." in text else ""
    if grouped := _THOUSANDS.fullmatch(text):
        is_doubtful = grouped[2] == "." and text.count(".") == 1 and not grouped[3]
        if not is_doubtful:
            text = f"{grouped[1].replace(grouped[2], '')}.{grouped[4] or ''}"
            mark = grouped[3] or {",": ".", ".": ","}.get(grouped[2], "")
    text = text.replace(",", ".")
    try:
        value = round(float(text) * scale, 12)
    except ValueError:
        return math.nan, 0, NO_MARK
    decimals = len(text.partition(".")[2]) - round(math.log10(abs(scale)))
    return value, max(decimals, 0), ("", ".", ",").index(mark)


def spell_ticks(ticks: NDArray[np.int64], decimals: int, style: NumberStyle) -> pa.StringArray:
    """Whole counts of 10^-decimals, as text."""
    if len(ticks) and ticks.min() >= 0 and ticks.max() < len(ticks) // 4:
        return _spelled(np.arange(ticks.max() + 1), decimals, style).take(ticks)
    return _spelled(ticks, decimals, style)


def _spelled(ticks: NDArray[np.int64], decimals: int, style: NumberStyle) -> pa.StringArray:
    wholes, fractions = np.divmod(abs(ticks), 10**decimals)
    texts = pa.array(wholes).cast(pa.string())
    if (ticks < 0).any():
        texts = pc.binary_join_element_wise(pc.if_else(ticks < 0, "-", ""), texts, "")
    if not decimals and style[2:] != "0":
        return texts
    digits = pc.utf8_lpad(pa.array(fractions).cast(pa.string()), decimals, "0")
    if not style.endswith("00"):
        digits = pc.if_else(fractions == 0, style[2:], pc.utf8_rtrim(digits, "0"))
    mark = "," if "," in style else "."
    return pc.utf8_rtrim(pc.binary_join_element_wise(texts, digits, mark), mark)
