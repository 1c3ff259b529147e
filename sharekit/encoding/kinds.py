"""What kind of value each cell holds, and the type that a column's tally of kinds points to.

The tally is exact on the owner's side and noisy in synthesis. The rules are the same.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from ipaddress import ip_network

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sharekit.encoding.numbers import COMMA, NO_MARK, Numbers, read_numbers
from sharekit.encoding.times import Dates, Doubt, epoch_seconds, read_dates
from sharekit.ingest import patterns
from sharekit.ingest.columns import (
    Category,
    Column,
    Identifier,
    IdentifierType,
    Number,
    Timestamp,
    Unknown,
    retyped,
)
from sharekit.ingest.headings import names_an_end, suggests_measure, suggests_time
from sharekit.ingest.patterns import Mask, found, matches


class Kind(IntEnum):
    BLANK = 0
    WORD = 1
    ADDRESS = 2
    MAC = 3
    NAME = 4
    PROSE = 5
    DATE = 6
    DAY_FIRST = 7
    MONTH_FIRST = 8


# Numbers follow, in rows: plain, negative, and such as could be a recent time, a private address,
# another address, or both a time and an address. A row has a cell for each count of decimals up to
# nine, and then these.
POINT_ZERO, TINY, POINT_AND_THREE, COMMA_AND_THREE = range(10, 14)
PLAIN, NEGATIVE, EPOCH, PRIVATE, LARGE, EITHER = range(6)
NUMBER_CELLS = (6, 14)
KIND_COUNT = len(Kind) + NUMBER_CELLS[0] * NUMBER_CELLS[1]

_LONGEST_WORD = 100
# From 1990 to 2040.
_RECENT_SECONDS = (6.3e8, 2.2e9)
# From here up, a whole number could be an address or an account.
LEAST_IDENTIFIER = 2**24
_PRIVATE_NETWORKS = tuple(map(ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")))
_IDENTIFIERS: dict[Kind, IdentifierType] = {
    Kind.ADDRESS: "address",
    Kind.MAC: "mac",
    Kind.NAME: "name",
    Kind.PROSE: "text",
}


@dataclass(frozen=True)
class Parsed:
    """A column's distinct texts, read in every way. No entry depends on another."""

    raw: pa.StringArray

    @cached_property
    def texts(self) -> pa.StringArray:
        return patterns.stripped(self.raw)

    @cached_property
    def numbers(self) -> Numbers:
        return read_numbers(self.texts)

    @cached_property
    def dates(self) -> Dates:
        return read_dates(pc.if_else(np.isnan(self.numbers.values), self.texts, ""))

    @cached_property
    def blank(self) -> Mask:
        return matches(self.texts, patterns.BLANK)

    @cached_property
    def decimal_marks(self) -> NDArray[np.int64]:
        return np.where(self.numbers.ambiguous, NO_MARK, self.numbers.marks)

    @cached_property
    def kinds(self) -> NDArray[np.int64]:
        numbers, values = self.numbers, self.numbers.values
        cells = np.minimum(numbers.decimals, 9)
        cells[(cells == 1) & numbers.ends_in_zero] = POINT_ZERO
        cells[(numbers.decimals > 6) & (abs(values) < 1e-4) & (values != 0)] = TINY
        cells[numbers.ambiguous] = POINT_AND_THREE + (numbers.marks == COMMA)[numbers.ambiguous]
        seconds = epoch_seconds(values)
        is_whole = values == np.floor(values)
        rows = np.where(is_whole & (values >= LEAST_IDENTIFIER) & (values < 2**32), LARGE, PLAIN)
        is_recent = (seconds > _RECENT_SECONDS[0]) & (seconds < _RECENT_SECONDS[1])
        rows[is_recent] = np.where(rows == LARGE, EITHER, EPOCH)[is_recent]
        rows[(values < 0) & (values != -1)] = NEGATIVE
        # Languages without unsigned integers write the upper half of the addresses as negative.
        unsigned = np.where((values < 0) & (values >= -(2**31)), values + 2**32, values)
        for network in _PRIVATE_NETWORKS:
            rows[is_whole & (unsigned >= int(network[0])) & (unsigned <= int(network[-1]))] = (
                PRIVATE
            )
        kinds: NDArray[np.int64] = len(Kind) + rows * NUMBER_CELLS[1] + cells
        kinds[np.isinf(values)] = Kind.BLANK
        if (other := np.isnan(values)).any():
            texts, dates = self.texts.filter(other), self.dates
            tests = {
                Kind.BLANK: self.blank[other],
                Kind.MONTH_FIRST: (dates.valid & np.isnan(dates.day_first))[other],
                Kind.DAY_FIRST: (dates.valid & np.isnan(dates.month_first))[other],
                Kind.DATE: dates.valid[other],
                Kind.PROSE: np.asarray(pc.utf8_length(texts)) > _LONGEST_WORD,
                Kind.ADDRESS: found(texts, rf"^\W?(?:{patterns.IPV4}|{patterns.IPV6})[^ ]{{0,7}}$"),
                Kind.MAC: matches(texts, patterns.MAC),
                Kind.NAME: found(texts, f"{patterns.ANY_ADDRESS}|{patterns.NAME}"),
            }
            kinds[other] = np.select(list(tests.values()), list(tests), Kind.WORD)
        return kinds

    @property
    def has_doubtful_dates(self) -> bool:
        """Whether some are like 01/02/2024 and none settles the order. Exact: owner only."""
        return self.dates.doubt == Doubt.OPEN


def number_tally(tally: NDArray[np.float64]) -> NDArray[np.float64]:
    return tally[len(Kind) :].reshape(NUMBER_CELLS)


def type_of(name: str, column: Column, tally: NDArray[np.float64]) -> Column:
    """The type for a column whose own is unknown, or is belied by most of its cells."""
    numbers = number_tally(tally)
    dates = tally[Kind.DATE : Kind.MONTH_FIRST + 1].sum()
    identifiers = tally[list(_IDENTIFIERS)]
    filled = tally.sum() - tally[Kind.BLANK]
    is_unknown = isinstance(column, Unknown)
    if isinstance(column, Category | Identifier) or not (is_unknown or column.is_open):
        return column
    new: Column
    if not filled:
        new = Category(type="category") if is_unknown else column
    elif identifiers.sum() > 0.2 * filled:
        new = Identifier(type=list(_IDENTIFIERS.values())[identifiers.argmax()])
    elif dates > 0.5 * filled:
        is_month_first = tally[Kind.MONTH_FIRST] > tally[Kind.DAY_FIRST]
        is_settled = tally[Kind.MONTH_FIRST] + tally[Kind.DAY_FIRST] > 0
        own = column.format if isinstance(column, Timestamp) and "%" in column.format else None
        order = "%m/%d/%Y" if is_month_first else "%d/%m/%Y"
        new = Timestamp(type="timestamp", format=order if is_settled else own or order)
    elif numbers.sum() <= 0.5 * filled:
        is_host = is_unknown and names_an_end(name)
        new = Identifier(type="name") if is_host else Category(type="category")
    elif not is_unknown:
        new = column
    elif _holds_addresses(name, numbers.sum(axis=1) / filled):
        new = Identifier(type="address")
    elif numbers[[EPOCH, EITHER]].sum() > 0.8 * filled and suggests_time(name):
        new = Timestamp(type="timestamp")
    else:
        new = Number(type="number")
    return retyped(column, new)


def _holds_addresses(name: str, shares: NDArray[np.float64]) -> bool:
    """Whether whole numbers are addresses, by the shares of the rows of numbers."""
    large = shares[[PRIVATE, LARGE, EITHER]].sum()
    if names_an_end(name):
        return bool(large + shares[NEGATIVE] > 0.5)
    if suggests_measure(name) or suggests_time(name):
        return False
    is_local = shares[PRIVATE] > 0.2 and large + shares[NEGATIVE] > 0.5
    return bool(is_local or large > 0.95)
