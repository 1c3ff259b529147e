"""A hash index over rows of integers whose first words are their key."""

import secrets

import numpy as np

from sharekit.ingest.capture.compiled import inlined, kernel
from sharekit.ingest.capture.octets import Integers

# A slot holds a row's number plus one in its lower half, and part of its hash in the upper.
EMPTY = 0
_ROW_BITS = 0xFFFFFFFF
_MULTIPLIER = 0x2545F4914F6CDD1D


def new_salt() -> int:
    """Whoever sent the traffic chose the keys, and must not be able to make them collide."""
    return secrets.randbits(62)


def new_slots(rows: int) -> Integers:
    return np.zeros(1 << (2 * rows - 1).bit_length(), np.int64)


@inlined
def digest(key: Integers, width: int, salt: int) -> int:
    value = salt
    for word in range(width):
        value = (value ^ key[word]) * _MULTIPLIER
        value ^= value >> 32 & _ROW_BITS
    value *= _MULTIPLIER
    return value ^ value >> 32 & _ROW_BITS


@inlined
def find(
    slots: Integers, rows: Integers, key: Integers, width: int, hashed: int
) -> tuple[int, int]:
    """The slot for a key, and the number of its row or -1."""
    mask = len(slots) - 1
    slot = hashed & mask
    while slots[slot] != EMPTY:
        if (slots[slot] ^ hashed) >> 32 == 0:
            number, difference = int(slots[slot] & _ROW_BITS) - 1, 0
            for word in range(width):
                difference |= rows[number, word] ^ key[word]
            if difference == 0:
                return slot, number
        slot = slot + 1 & mask
    return slot, -1


@inlined
def point(slots: Integers, slot: int, hashed: int, number: int) -> None:
    slots[slot] = hashed & ~_ROW_BITS | number + 1


@inlined
def copy_words(source: Integers, target: Integers, width: int) -> None:
    for word in range(width):
        target[word] = source[word]


class Numbering:
    """Numbers distinct keys in the order of their first appearance."""

    def __init__(self, width: int) -> None:
        self._rows = np.empty((0, width), np.int64)
        self._slots, self._count, self._salt = new_slots(1), 0, new_salt()

    def __len__(self) -> int:
        return self._count

    def number(self, keys: Integers) -> Integers:
        """`keys` may have further columns, which are ignored."""
        if self._count + len(keys) > len(self._rows):
            known = self._rows[: self._count]
            self._rows = np.empty((2 * self._count + len(keys), known.shape[1]), np.int64)
            self._slots, self._count = new_slots(len(self._rows)), 0
            self.number(known)
        numbers = np.empty(len(keys), np.int64)
        self._count = _number(keys, numbers, self._slots, self._rows, self._count, self._salt)
        return numbers

    def look_up(self, keys: Integers) -> Integers:
        """The numbers of known keys, and -1 for others."""
        numbers = np.empty(len(keys), np.int64)
        _look_up(keys, numbers, self._slots, self._rows, self._salt)
        return numbers


@kernel
def _look_up(keys: Integers, numbers: Integers, slots: Integers, rows: Integers, salt: int) -> None:
    width = rows.shape[1]
    for at in range(len(keys)):
        _, numbers[at] = find(slots, rows, keys[at], width, digest(keys[at], width, salt))


@kernel
def _number(
    keys: Integers, numbers: Integers, slots: Integers, rows: Integers, count: int, salt: int
) -> int:
    width = rows.shape[1]
    for at in range(len(keys)):
        hashed = digest(keys[at], width, salt)
        slot, number = find(slots, rows, keys[at], width, hashed)
        if number < 0:
            number, count = count, count + 1
            copy_words(keys[at], rows[number], width)
            point(slots, slot, hashed, number)
        numbers[at] = number
    return count
