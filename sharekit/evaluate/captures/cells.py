"""The cells of an anonymized table beside the original's, a part of the rows at a time."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sharekit.encoding.kinds import Parsed
from sharekit.evaluate.captures import chance
from sharekit.evaluate.captures.replacements import Replacements
from sharekit.ingest import patterns
from sharekit.ingest.gathered import TextColumn
from sharekit.ingest.hosts.addresses import IPV4, IPV6, MAC, Addresses, Index, distinct
from sharekit.ingest.hosts.cells import echo_addresses, ipv4_numbers, read_addresses
from sharekit.ingest.patterns import Mask
from sharekit.ingest.spool import KEY, Piles, keys_of

Columns = Mapping[str, TextColumn]

_ADDRESS = re.compile(f"{patterns.MAC}|{patterns.IPV6}|(?<![0-9]){patterns.IPV4}(?![0-9])")
_NOTHING = rf"{patterns.BLANK}|---|-1|0(?:\.0*)?"
_MOST_PLACES = 256
_NUMBER = r"[0-9]{8,10}(?:\.0+)?"
_HELD_NUMBERS = 1_000_000


@dataclass(frozen=True)
class Roles:
    """What the original's columns hold. Those not named are numbers, times or common words."""

    addresses: Collection[str]
    identifiers: Collection[str]
    """Payloads, names, ids, AS numbers and masks."""
    unknown: Collection[str]
    """Text of no known kind, and whole numbers that may be addresses."""
    stand_in: str
    """The pattern of what `anonymize` writes for an id or a name."""


@dataclass
class Content:
    """Enough of a column's texts to tell an original from its release."""

    some: set[str] = field(default_factory=set)
    has_stand_ins: bool = False

    def add(self, texts: pa.StringArray, stand_in: str) -> None:
        if len(self.some) < 2:
            self.some.update(texts[:2].to_pylist())
        self.has_stand_ins = self.has_stand_ins or bool(patterns.matches(texts, stand_in).any())

    def tells_more_than(self, old: "Content", *, of_addresses: bool) -> bool:
        """Swapped, a raw table would pass, as it holds nothing of its own release."""
        if not self.some:
            return False
        # Another anonymizer may turn the mark of a missing value into one constant word.
        is_filled = len(self.some) > 1 or re.fullmatch("[0-9]{1,10}", min(self.some))
        is_new = not old.some and bool(is_filled) and not of_addresses
        return is_new or (old.has_stand_ins and not self.has_stand_ins)


class Comparison:
    """Memory grows with distinct addresses, and not with rows."""

    def __init__(self, roles: Roles) -> None:
        self._roles = roles
        self.rows = 0
        self.replacements = {width: Replacements(width) for width in (IPV4, MAC, IPV6)}
        self.same: Counter[str] = Counter()
        self.echoes: Counter[str] = Counter()
        self.copied: set[str] = set()
        self.contents: dict[str, tuple[Content, Content]] = {}
        self.has_candidates = False

    def add(self, real: Columns, released: Columns) -> None:
        roles = self._roles
        self.rows += len(next(iter(real.values())).indices)
        for place, name in enumerate(roles.addresses):
            _pair(real[name], released.get(name), min(place, _MOST_PLACES - 1), self.replacements)
        addresses = [ipv4_numbers(real[n].texts)[real[n].indices] for n in roles.addresses]
        for name, column in released.items():
            of_addresses = name in roles.addresses
            if not of_addresses:
                self.echoes[name] += int(
                    echo_addresses(column.texts, column.indices, addresses).sum()
                )
            self.has_candidates = self.has_candidates or bool(len(candidates(column, of_addresses)))
            if name in real:
                self._compare(name, real[name], column)

    def _compare(self, name: str, real: TextColumn, released: TextColumn) -> None:
        roles, same = self._roles, _same(real, released)
        self.same[name] += int(same.sum())
        is_secret = name in (*roles.addresses, *roles.identifiers, *roles.unknown)
        if is_secret and (_telling(real, name in roles.addresses)[real.indices] & same).any():
            self.copied.add(name)
        contents = self.contents.setdefault(name, (Content(), Content()))
        for content, column in zip(contents, (real, released), strict=True):
            content.add(column.texts.filter(_telling(column, False)), roles.stand_in)


def candidates(column: TextColumn, of_addresses: bool) -> pa.StringArray:
    """The texts that may hold an address, besides those that are compared as addresses."""
    texts = patterns.stripped(column.texts)
    chosen = patterns.found(texts, f"{patterns.ANY_ADDRESS}|^{_NUMBER}$")
    if chosen.any():
        chosen &= _telling(column, of_addresses)
    return texts.filter(chosen)


class AddressSearch:
    """For the original's addresses, in text or as numbers."""

    def __init__(self, real: Mapping[int, Addresses]) -> None:
        self._real = real
        self._indexes = {width: Index(addresses) for width, addresses in real.items()}
        self._hits: dict[tuple[str, int, bool], Addresses] = {}
        self._columns: dict[str, int] = defaultdict(lambda: len(self._columns))
        self._numbers = Piles(_HELD_NUMBERS)

    def add(self, name: str, texts: pa.StringArray) -> None:
        is_number = patterns.matches(texts, _NUMBER)
        tokens = {*_ADDRESS.findall("\n".join(texts.filter(~is_number).to_pylist()))}
        sought = pa.concat_arrays([pa.array(tokens, pa.string()), texts.filter(is_number)])
        for cells in read_addresses(sought, integers=True):
            if not len(cells.addresses):
                continue
            addresses, width = distinct(cells.addresses)[0], cells.addresses.shape[1]
            hits = addresses[self._indexes[width].find(addresses)[1]]
            if len(hits):
                key = name, width, cells.are_integers
                self._hits[key] = distinct(np.vstack([self._hits.get(key, hits), hits]))[0]
            if cells.are_integers:
                keys = keys_of(np.ascontiguousarray(addresses).view(np.uint32).ravel())
                columns = np.full(len(keys), self._columns[name], np.int16)
                self._numbers.add(pa.table({KEY: keys, "column": columns}))

    def findings(self) -> Iterator[tuple[str, int, Addresses]]:
        """A column, a family, and the real addresses of it that the column holds."""
        numbers: Counter[int] = Counter()
        for part in self._numbers:
            numbers.update(part.to_pandas().groupby("column")[KEY].nunique().to_dict())
        for (name, width, are_integers), hits in self._hits.items():
            tried = numbers[self._columns[name]]
            by_chance = tried * len(self._real[width]) / 2**32
            # Counts and times crowd into narrow ranges, where they often meet an address or two.
            if not are_integers or (
                2 * len(hits) > tried and chance.too_many(len(hits), by_chance)
            ):
                yield name, width, hits


def _same(real: TextColumn, released: TextColumn) -> Mask:
    """The rows that hold the same text or, as another format may respell it, the same number."""
    if real.texts.equals(released.texts) and np.array_equal(real.indices, released.indices):
        return np.ones(len(real.indices), bool)
    old, new = Parsed(real.texts), Parsed(released.texts)
    both = pa.concat_arrays([pc.if_else(p.blank, "", p.texts) for p in (old, new)])
    codes = np.split(both.dictionary_encode().indices.to_numpy(), [len(real.texts)])
    same: Mask = codes[0][real.indices] == codes[1][released.indices]
    if not same.all():
        same |= old.numbers.values[real.indices] == new.numbers.values[released.indices]
    return same


def _telling(column: TextColumn, of_addresses: bool) -> Mask:
    """Which texts say something. Addresses themselves have a check of their own."""
    texts = patterns.stripped(column.texts)
    telling = ~patterns.matches(texts, _NOTHING)
    for cells in read_addresses(texts, integers=True) if of_addresses else ():
        telling &= ~cells.chosen
    return telling


def _addresses(column: TextColumn) -> dict[int, Addresses]:
    """For each family, every text's address, or zeros."""
    found = {width: np.zeros((len(column.texts), width), np.uint8) for width in (IPV4, MAC, IPV6)}
    for cells in read_addresses(patterns.stripped(column.texts), integers=True):
        found[cells.addresses.shape[1]][cells.chosen] = cells.addresses
    return found


def _pair(
    real: TextColumn, released: TextColumn | None, place: int, into: Mapping[int, Replacements]
) -> None:
    released = released or TextColumn(pa.array([""]), np.zeros_like(real.indices))
    pairs = np.unique(real.indices.astype(np.int64) * len(released.texts) + released.indices)
    old, new = np.divmod(pairs, len(released.texts))
    before, after = _addresses(real), _addresses(released)
    for width, family in into.items():
        entries = np.hstack(
            [before[width][old], after[width][new], np.full((len(old), 1), place, np.uint8)]
        )
        family.add(entries[entries[:, :width].any(axis=1)])
