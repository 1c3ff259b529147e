"""The owner's declared list of series, and which of them an event belongs to."""

import csv
import ipaddress
import socket
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sharekit.errors import InputError
from sharekit.outsource.messages import MAX_CLASSES, MAX_NAME_CHARACTERS, MAX_SERIES
from sharekit.privacy.laplace import Integers

UNDECLARED = -1
OTHERS = "*"
# An address is its IP version, then its bytes, padded with zeros.
ADDRESS_BYTES = 17
_HEADINGS = {"series", "name", "host", "hostname", "address", "ip"}
_MAX_FILE_CHARACTERS = 1 << 28

Declared = str | Path | Iterable[str] | Mapping[str, str]


class SeriesList:
    """An event belongs to one series at most: its name's, or its longest prefix's, or `*`."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self.keys = [_key(name) for name in names]
        self._numbers = {key: number for number, key in enumerate(self.keys)}
        self._others = self._numbers.get(OTHERS, UNDECLARED)
        self._as_written = {name: number for number, name in enumerate(names)}

    def of_texts(self, texts: Sequence[str]) -> Integers:
        found = np.array([self._as_written.get(text, UNDECLARED) for text in texts], np.int64)
        rest = np.flatnonzero(found == UNDECLARED)
        plain = [texts[index].strip().casefold() for index in rest.tolist()]
        packed = b"".join(_packed(text) or bytes(ADDRESS_BYTES) for text in plain)
        by_address = self.of_addresses(np.frombuffer(packed, np.uint8).reshape(-1, ADDRESS_BYTES))
        found[rest] = [self._numbers.get(*pair) for pair in zip(plain, by_address, strict=True)]
        return found

    def of_addresses(self, addresses: NDArray[np.uint8]) -> Integers:
        found = np.full(len(addresses), self._others)
        for mask, prefixes, numbers in self._prefixes:
            masked = (addresses & mask).view(prefixes.dtype).ravel()
            places = np.minimum(np.searchsorted(prefixes, masked), len(prefixes) - 1)
            found = np.where(prefixes[places] == masked, numbers[places], found)
        return found

    def overlaps(self, keys: Sequence[str]) -> bool:
        """Whether one event could count both here and in the list that has these keys."""
        if self._others != UNDECLARED or OTHERS in keys or any(k in self._numbers for k in keys):
            return True
        if not any("/" in key for key in (*self.keys, *keys)):
            return False
        # Of two prefixes that overlap, one holds the other's first address.
        theirs = SeriesList(keys)
        return any(
            (one.of_addresses(firsts.view(np.uint8).reshape(-1, ADDRESS_BYTES)) != UNDECLARED).any()
            for one, other in ((self, theirs), (theirs, self))
            for _, firsts, _ in other._prefixes
        )

    @property
    def has_addresses(self) -> bool:
        return bool(self._prefixes) or self._others != UNDECLARED

    @cached_property
    def _prefixes(self) -> list[tuple[NDArray[np.uint8], NDArray[np.bytes_], Integers]]:
        """For each length, shortest first: its mask, its sorted prefixes and their series."""
        by_length: dict[int, list[tuple[bytes, int]]] = {}
        for number, key in enumerate(self.keys):
            if prefix := _prefix(key):
                by_length.setdefault(prefix[1], []).append((prefix[0], number))
        tables = []
        for length, entries in sorted(by_length.items()):
            prefixes, numbers = zip(*sorted(entries), strict=True)
            mask = np.packbits(np.arange(8 * ADDRESS_BYTES) < 8 + length)
            tables.append((mask, np.array(prefixes, f"S{ADDRESS_BYTES}"), np.array(numbers)))
        return tables


def read_series(declared: Declared) -> tuple[SeriesList, list[int]]:
    """The series and each one's class: from a file, a list of names, or names with classes."""
    source = str(declared) if isinstance(declared, str | Path) else "the list of series"
    if isinstance(declared, str | Path):
        rows = _rows(Path(declared))
    elif isinstance(declared, Mapping):
        rows = [(str(name), str(kind)) for name, kind in declared.items()]
    else:
        rows = [(str(name), "") for name in declared]
    if not 0 < len(rows) <= MAX_SERIES:
        raise InputError(f"{source} has {len(rows):,} series; list 1 to {MAX_SERIES:,}, one a line")
    series = SeriesList([name for name, _ in rows])
    first_names: dict[str, str] = {}
    for name, key in zip(series.names, series.keys, strict=True):
        if not (0 < len(name) <= MAX_NAME_CHARACTERS and name.isprintable()):
            raise InputError(
                f"{source} has the series {name[:40]!r}; "
                f"give each a name of 1 to {MAX_NAME_CHARACTERS} printable characters"
            )
        if key in first_names:
            raise InputError(
                f"{source} lists one series twice, as {first_names[key]!r} and {name!r}; remove one"
            )
        first_names[key] = name
    numbers: dict[str, int] = {}
    classes = [numbers.setdefault(kind.casefold(), len(numbers)) for _, kind in rows]
    if len(numbers) > MAX_CLASSES:
        raise InputError(
            f"{source} has over {MAX_CLASSES} classes in its second column; merge some"
        )
    return series, classes


def declared_files(declared: Declared) -> list[Path]:
    return [Path(declared)] if isinstance(declared, str | Path) else []


def _rows(path: Path) -> list[tuple[str, str]]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = [line for line in file.readlines(_MAX_FILE_CHARACTERS) if line[0] != "#"]
        delimiter = next((d for d in "\t;," if any(d in line for line in lines)), ",")
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter)]
    except (OSError, UnicodeError, csv.Error) as error:
        cause = getattr(error, "strerror", "it is not UTF-8 text")
        raise InputError(f"cannot read {path}: {cause}; list the series, one a line") from error
    if any(any(row[2:]) for row in rows):
        raise InputError(
            f"{path} has over two columns; list one series a line, and maybe its class"
        )
    pairs = [(row[0], "".join(row[1:])) for row in rows if any(row)]
    return pairs[1:] if pairs and pairs[0][0].casefold() in _HEADINGS else pairs


def _key(name: str) -> str:
    """One spelling for all the names of a series."""
    text = unicodedata.normalize("NFKC", name).strip().casefold()
    if not (prefix := _prefix(text)):
        return text
    packed, length = prefix
    family, size = (socket.AF_INET, 4) if packed[0] == 4 else (socket.AF_INET6, 16)
    address = socket.inet_ntop(family, packed[1 : 1 + size])
    return address if length == 8 * size else f"{address}/{length}"


def _prefix(text: str) -> tuple[bytes, int] | None:
    if packed := _packed(text):
        return packed, 32 if packed[0] == 4 else 128
    if "/" not in text:
        return None
    try:
        network = ipaddress.ip_network(text, strict=False)
    except ValueError:
        return None
    return _padded(network.version, network.network_address.packed), network.prefixlen


def _packed(text: str) -> bytes | None:
    version, family = (6, socket.AF_INET6) if ":" in text else (4, socket.AF_INET)
    try:
        return _padded(version, socket.inet_pton(family, text))
    except (OSError, ValueError):
        return None


def _padded(version: int, address: bytes) -> bytes:
    return (bytes([version]) + address).ljust(ADDRESS_BYTES, b"\0")
