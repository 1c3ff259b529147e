"""What each real address became, read off the two files with no key."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sharekit.ingest.capture.octets import Bytes
from sharekit.ingest.hosts.addresses import MAC, Addresses, Class, Selection, classify, sort_keys
from sharekit.ingest.hosts.numbering import AddressTable

_NUMBER_BITS, _PLACE_BITS = 28, 8
_LEAST_MERGE = 1 << 18


@dataclass(frozen=True)
class Pairs:
    """Distinct pairs of a real address and its replacement, in the order of the real ones."""

    real: Addresses
    released: Addresses

    @classmethod
    def of(cls, real: Addresses, released: Addresses) -> "Pairs":
        both = np.hstack([real, released])
        both = both[np.unique(sort_keys(both), return_index=True)[1]]
        return cls(both[:, : real.shape[1]], both[:, real.shape[1] :])

    def __len__(self) -> int:
        return len(self.real)

    def __getitem__(self, chosen: Selection) -> "Pairs":
        return Pairs(self.real[chosen], self.released[chosen])

    @property
    def width(self) -> int:
        return int(self.real.shape[1])

    @functools.cached_property
    def unchanged(self) -> Selection:
        same: Selection = (self.real == self.released).all(axis=1)
        return same

    @functools.cached_property
    def alone(self) -> Selection:
        """Where an address has one replacement, and shares it with no other."""
        return _once(self.real) & _once(self.released)

    @functools.cached_property
    def keeps_prefixes(self) -> bool:
        """Whether any two addresses share as many leading bits after as before."""
        # Neighbours in order settle it for all pairs, once the replacements are distinct.
        same = np.array_equal(shared_bits(self.real), shared_bits(self.released))
        if not same or not self.alone.all():
            return False
        order = np.argsort(sort_keys(self.released))
        return np.array_equal(shared_bits(self.real[order]), shared_bits(self.released[order]))

    def of_class(self, address_class: Class) -> "Pairs":
        return self[classify(self.real) == address_class]


def shared_bits(addresses: Addresses) -> NDArray[np.int64]:
    """How many leading bits each address shares with the next."""
    differences = addresses[1:] ^ addresses[:-1]
    first = (differences != 0).argmax(axis=1)
    byte = differences[np.arange(len(first)), first]
    shared = 8 * first + 8 - np.frexp(byte)[1]
    return np.asarray(np.where(byte == 0, 8 * addresses.shape[1], shared), np.int64)


def _once(addresses: Addresses) -> Selection:
    _, inverse, counts = np.unique(sort_keys(addresses), return_inverse=True, return_counts=True)
    once: Selection = counts[inverse] == 1
    return once


class Replacements:
    """Gathers one family's pairs. Memory grows with distinct pairs, not with packets."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._real, self._released = AddressTable(width), AddressTable(width)
        self._keys = [np.empty(0, np.int64)]
        self._unmerged = 0

    def add(self, entries: Bytes) -> None:
        """Each row is a real address, its replacement or zeros, and a number for its place."""
        flat = entries.reshape(-1)
        starts = np.arange(0, len(flat), 2 * self.width + 1, dtype=np.int32)
        keys = self._real.number(flat, starts).astype(np.int64) << _NUMBER_BITS
        keys |= self._released.number(flat, starts + np.int32(self.width))
        self._keys.append(keys << _PLACE_BITS | entries[:, -1])
        self._unmerged += len(keys)
        if self._unmerged > max(_LEAST_MERGE, len(self._keys[0])):
            self._merge()

    @property
    def real(self) -> Addresses:
        """The original's addresses that say something about its network."""
        return self._real.addresses[telling(self._real.addresses)]

    @functools.cached_property
    def pairs(self) -> Pairs:
        """Of those addresses, wherever the release has something in their place."""
        real, released, _ = self._unpacked()
        chosen = telling(real) & released.any(axis=1)
        return Pairs.of(real[chosen], released[chosen])

    def places_unchanged(self) -> list[int]:
        real, released, places = self._unpacked()
        return sorted(set(places[(real == released).all(axis=1) & telling(real)].tolist()))

    def _merge(self) -> None:
        keys = np.sort(np.concatenate(self._keys))
        self._keys, self._unmerged = [keys[np.diff(keys, prepend=-1) != 0]], 0

    def _unpacked(self) -> tuple[Addresses, Addresses, NDArray[np.int64]]:
        self._merge()
        numbers, places = np.divmod(self._keys[0], 1 << _PLACE_BITS)
        real, released = np.divmod(numbers, 1 << _NUMBER_BITS)
        return self._real.addresses[real], self._released.addresses[released], places


def telling(addresses: Addresses) -> Selection:
    """All but those that mean the same on every network, and MACs that only repeat an IP group."""
    classes = classify(addresses)
    found: Selection = classes == Class.ORDINARY
    if addresses.shape[1] == MAC:
        found &= ((addresses != 0) & (addresses != 0xFF)).any(axis=1)
        return found
    return np.not_equal(classes, Class.FIXED)
