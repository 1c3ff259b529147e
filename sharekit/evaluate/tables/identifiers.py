"""Real addresses, names and ids in a table that should hold invented ones only."""

import ipaddress
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sharekit.encoding.frame import Frame
from sharekit.evaluate.report import Check, Part
from sharekit.ingest.hosts.addresses import IPV4, IPV6, Addresses
from sharekit.ingest.hosts.cells import read_addresses
from sharekit.ingest.patterns import MAC, Mask, found, matches
from sharekit.ingest.spool import KEY, Keys, Piles, keys_of, keys_of_rows

# Shorter text, such as `DNS` or `(empty)`, names nobody.
MIN_TEXT_LENGTH = 8
MIN_NAME_LENGTH = 3

_HELD_VALUES = 1_000_000
_EXAMPLE_LENGTH = 40
_RELEASED = -1
# The pools for invented addresses, groups, and small integers, which are codes for addresses.
_NOBODYS_NETWORKS = tuple(
    map(
        ipaddress.ip_network,
        ("198.18.0.0/15", "2001:db8::/32", "224.0.0.0/4", "ff00::/8", "0.0.0.0/8", "::/104"),
    )
)
_MAPPED = ipaddress.ip_network("::ffff:0:0/96")
_NOBODYS = (
    r"(?i:[0:.\-]*|[f:.\-]*|255\.255\.255\.255|\W*(empty|none|null|unknown|n/a)\W*"
    r"|name-\d+\.example|text-\d+|00:00:5e:00:53:..)"
)
_MAY_HOLD_ONE = rf"\d\.\d+\.\d|:[0-9a-fA-F]*:|{MAC}"
_WITHIN_TEXT = (
    re.compile(r"(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}(?!\d)"),
    re.compile(r"(?i)(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{0,4}"),
    re.compile(MAC),
)


class IdentifierSearch:
    """A real value counts in whichever column of the release it stands, however it is spelled."""

    def __init__(self, real: Frame) -> None:
        self._names, self._known = real.identifiers, set(real.values)
        self._piles = Piles(_HELD_VALUES)

    def add_real(self, part: Frame) -> None:
        for number, name in enumerate(self._names):
            kind, texts = part.schema.columns[name].type, _texts(part, name)
            # AS numbers and masks coincide by chance.
            texts = texts.filter(~matches(texts, _NOBODYS) & (kind not in ("asn", "mask")))
            shortest = MIN_NAME_LENGTH if kind == "name" else MIN_TEXT_LENGTH
            is_name = np.asarray(pc.utf8_length(texts)) >= shortest
            if kind != "address":
                is_name &= ~np.asarray(pc.utf8_is_decimal(texts))  # So do row numbers.
            if kind in ("address", "mac"):
                for chosen, addresses in _addresses(texts, integers=kind == "address"):
                    is_name &= ~chosen
                    own = ~np.any([_within(addresses, n) for n in _NOBODYS_NETWORKS], axis=0)
                    self._add(
                        _address_keys(addresses[own]), number, texts.filter(chosen).filter(own)
                    )
            self._add(_name_keys(texts.filter(is_name)), number, texts.filter(is_name))

    def add_release(self, part: Frame) -> None:
        for name in map(str, part.values.select_dtypes("category") if self._names else ()):
            texts = _texts(part, name)
            # `admin` may be both a user and a category, and names nobody as the latter.
            if name in part.identifiers or name not in self._known:
                self._add(_name_keys(texts))
            holds_one = found(texts, _MAY_HOLD_ONE)
            integers = part.schema.columns[name].type == "address"
            for chosen, addresses in _addresses(texts, integers=integers):
                holds_one &= ~chosen
                self._add(_address_keys(addresses))
            lines = "\n".join(texts.filter(holds_one).to_pylist())
            tokens = {token for pattern in _WITHIN_TEXT for token in pattern.findall(lines)}
            for _, addresses in _addresses(pa.array(tokens, pa.string()), integers=False):
                self._add(_address_keys(addresses))

    def report(self) -> Part:
        if not self._names:
            return Part()
        counts: Counter[int] = Counter()
        examples: dict[int, str] = {}
        for part in self._piles:
            keys, columns = part[KEY].to_numpy(), part["column"].to_numpy()
            survives = (columns != _RELEASED) & np.isin(keys, keys[columns == _RELEASED])
            for number in np.unique(columns[survives]).tolist():
                own = np.flatnonzero(survives & (columns == number))
                counts[number] += len(np.unique(keys[own]))
                examples.setdefault(number, part["text"][own[0]].as_py())
        surviving = {self._names[number]: counts[number] for number in sorted(counts)}
        finding = "No: none of the real ones is in it."
        if surviving:
            listed = ", ".join(f"{count:,} of {name}" for name, count in surviving.items())
            finding = f"Yes: it holds real values ({listed}), such as {examples[min(counts)]!r}."
        question = "Does it contain real addresses, names or ids?"
        return Part(
            [Check("identifiers", question, "fail" if surviving else "pass", finding)],
            figures={"real_identifiers": surviving},
        )

    def _add(self, keys: Keys, column: int = _RELEASED, texts: pa.Array | None = None) -> None:
        if not len(keys):
            return
        if texts is None:
            texts = pa.nulls(len(keys), pa.string())
        shown = pc.utf8_slice_codeunits(texts, 0, _EXAMPLE_LENGTH)
        columns = np.full(len(keys), column, np.int16)
        self._piles.add(pa.table({KEY: keys, "column": columns, "text": shown}))


def report_identifiers(real: Frame, release: Frame) -> Part:
    """For frames that hold all their rows."""
    search = IdentifierSearch(real)
    search.add_real(real)
    search.add_release(release)
    return search.report()


def _texts(frame: Frame, name: str) -> pa.StringArray:
    categories = frame.values[name].cat.categories.astype(str)
    return pa.chunked_array(pa.table({name: categories})[name]).combine_chunks().cast(pa.string())


def _name_keys(texts: pa.StringArray) -> Keys:
    return keys_of(pc.utf8_lower(pc.utf8_upper(texts)))


def _addresses(texts: pa.StringArray, *, integers: bool) -> Iterator[tuple[Mask, Addresses]]:
    """The cells that spell one, by family. An IPv4 address that is mapped into IPv6 is IPv4."""
    for cells in read_addresses(texts, integers=integers):
        mapped = _within(cells.addresses, _MAPPED)
        for own, width in ((~mapped, IPV6), (mapped, IPV4)):
            if own.any():
                chosen = cells.chosen.copy()
                chosen[chosen] = own
                yield chosen, cells.addresses[own, -width:]


def _within(addresses: Addresses, network: ipaddress.IPv4Network | ipaddress.IPv6Network) -> Mask:
    first, mask = (np.frombuffer(a.packed, np.uint8) for a in (network[0], network.netmask))
    if addresses.shape[1] != len(mask):
        return np.zeros(len(addresses), bool)
    return np.asarray((addresses & mask == first).all(axis=1))


def _address_keys(addresses: Addresses) -> Keys:
    padded = np.zeros((len(addresses), IPV6 + 8), np.uint8)
    padded[:, 0], padded[:, -addresses.shape[1] :] = addresses.shape[1], addresses
    return keys_of_rows(padded.view(np.uint64))
