"""A schema's entry for a column, drafted from all its rows part by part. For the owner only."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from sharekit.encoding.frame import Frame
from sharekit.encoding.kinds import Parsed
from sharekit.ingest.columns import MAX_VALUE_LENGTH, Category, Column, Number

_MAX_LISTED_VALUES = 100
_MAX_COUNTED_VALUES = 10_000
_MAX_DECIMALS = 6
_MAX_DIGITS = 17
_PLAIN = re.compile(rf"[^\x00-\x1f]{{1,{MAX_VALUE_LENGTH}}}")


@dataclass
class Tally:
    """Of a column whose type says all."""

    column: Column

    def add(self, part: Frame, name: str) -> None:
        pass

    def entry(self) -> Column:
        return self.column


@dataclass
class _Values(Tally):
    counts: Counter[str] = field(default_factory=Counter)
    has_blank: bool = False

    def add(self, part: Frame, name: str) -> None:
        own = part.values[name].value_counts()
        self.counts.update({str(value): count for value, count in own.items() if count})
        self.counts = Counter(dict(self.counts.most_common(_MAX_COUNTED_VALUES)))
        self.has_blank |= bool(part.values[name].isna().any())

    def entry(self) -> Column:
        assert isinstance(self.column, Category)
        common = (value for value, _ in self.counts.most_common(_MAX_LISTED_VALUES))
        values = sorted(filter(_PLAIN.fullmatch, common))
        is_open = self.has_blank or len(values) < len(self.counts)
        return Category(type=self.column.type, values=tuple(values), open=is_open)


@dataclass
class _Range(Tally):
    lowest: float = 0
    highest: float = 0
    decimals: int = 0
    has_fraction: bool = False
    has_negative: bool = False
    """Other than -1, which alone is a sentinel."""
    blanks: dict[str, str] = field(default_factory=dict)

    def add(self, part: Frame, name: str) -> None:
        numbers, parsed = part.values[name].to_numpy(), Parsed(part.text.columns[name].texts)
        finite = numbers[np.isfinite(numbers)]
        self.lowest, self.highest = (
            finite.min(initial=self.lowest),
            finite.max(initial=self.highest),
        )
        self.decimals = int(parsed.numbers.decimals.max(initial=self.decimals))
        self.has_fraction |= bool((finite % 1).any())
        self.has_negative |= bool(((finite < 0) & (finite != -1)).any())
        self.blanks |= {t.casefold(): t for t in parsed.texts.filter(parsed.blank).to_pylist()}

    def entry(self) -> Column:
        assert isinstance(self.column, Number)
        decimals = min(self.decimals, _MAX_DECIMALS) * self.has_fraction

        def rounded_out(value: float) -> float:
            power = min(math.ceil(math.log10(value)), _MAX_DIGITS - decimals) if value > 0 else None
            return 0 if power is None else 10.0**power

        has_sentinel = self.lowest == -1 and not self.has_negative
        return Number(
            type=self.column.type,
            low=0 if has_sentinel else -rounded_out(-self.lowest) + 0.0,
            high=rounded_out(self.highest),
            decimals=decimals,
            sentinels=(*sorted(self.blanks.values()), *["-1"] * bool(has_sentinel)),
        )


def tally_for(column: Column) -> Tally:
    if isinstance(column, Category):
        return _Values(column)
    return _Range(column) if isinstance(column, Number) else Tally(column)
