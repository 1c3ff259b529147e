"""Number distinct addresses as they appear, so that each is mapped only once."""

import secrets

import numpy as np

from sharekit.ingest.capture.compiled import inlined, kernel
from sharekit.ingest.capture.octets import Bytes, Integers, copy, load_le16, load_le32, load_le64

_FIRST_CAPACITY = 1024
_SLOTS_PER_ADDRESS = 2
_EMPTY = -1
_MIX = 0x2545F4914F6CDD1D


class AddressTable:
    """A hash table of addresses of one width. Numbers follow the order of first appearance."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._count = 0
        self._keys = np.empty(_FIRST_CAPACITY * width, np.uint8)
        self._slots = np.full(_FIRST_CAPACITY * _SLOTS_PER_ADDRESS, _EMPTY, np.int32)
        # Whoever sent the traffic chose the addresses, and must not be able to make them collide.
        self._salt = secrets.randbits(62)

    def __len__(self) -> int:
        return self._count

    @property
    def addresses(self) -> Bytes:
        return self._keys[: self._count * self.width].reshape(-1, self.width)

    def number(self, data: Bytes, sites: Integers) -> Integers:
        """The number of the address at each position in `data`."""
        numbers = np.empty(len(sites), np.int32)
        done = 0
        while done < len(sites):
            if self._count * self.width == len(self._keys):
                self._grow()
            table = (self._slots, self._keys, self._count, self.width, self._salt)
            more, self._count = _number(data, sites[done:], numbers[done:], *table)
            done += more
        return numbers

    def add(self, addresses: Bytes) -> Integers:
        flat = np.array(addresses).reshape(-1)
        return self.number(flat, np.arange(0, len(flat), self.width, dtype=np.int32))

    def _grow(self) -> None:
        known = self.addresses
        self._keys = np.empty(2 * len(self._keys), np.uint8)
        self._slots = np.full(2 * len(self._slots), _EMPTY, np.int32)
        self._count = 0
        self.add(known)


@inlined
def _halves(data: Bytes, at: int, width: int) -> tuple[int, int]:
    if width == 4:
        return load_le32(data, at), 0
    if width == 6:
        return load_le32(data, at), load_le16(data, at + 4)
    return load_le64(data, at), load_le64(data, at + 8)


@inlined
def _mix(value: int) -> int:
    value = (value ^ value >> 32) * _MIX
    return value ^ value >> 29


@kernel
def _number(
    data: Bytes,
    sites: Integers,
    numbers: Integers,
    slots: Integers,
    keys: Bytes,
    count: int,
    width: int,
    salt: int,
) -> tuple[int, int]:
    """Return how many sites were numbered before the table filled up, and its new count."""
    mask = len(slots) - 1
    for site in range(len(sites)):
        at = int(sites[site])
        low, high = _halves(data, at, width)
        slot = _mix(_mix(low ^ salt) + high) >> 8 & mask
        while True:
            number = int(slots[slot])
            if number == _EMPTY:
                if count * width == len(keys):
                    return site, count
                copy(data, at, keys, count * width, width)
                slots[slot] = numbers[site] = count
                count += 1
                break
            known_low, known_high = _halves(keys, number * width, width)
            if known_low == low and known_high == high:
                numbers[site] = number
                break
            slot = slot + 1 & mask
    return len(sites), count
