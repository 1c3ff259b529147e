"""Columns as comma-separated text. A general CSV writer takes longer than reading the capture."""

import functools
from collections.abc import Iterable

import numpy as np

from sharekit.ingest.capture.compiled import inlined, kernel
from sharekit.ingest.capture.octets import Bytes, Integers, load_le64, store8, store_le64
from sharekit.ingest.flows.columns import Addresses, Column, Names

_NUMBER, _NAME, _ADDRESS = range(3)
_COMMA, _NEWLINE, _POINT, _COLON, _ZERO = b",\n.:0"
_LONGEST_NUMBER, _LONGEST_ADDRESS = 21, 39
# Text is stored a word at a time, so a store may reach this far past the text's end.
_WORD = 8

_HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)
_THREE_DIGITS = np.array([int.from_bytes(b"%03d" % n, "little") for n in range(1_000)], np.int64)


def spell(columns: Iterable[Column]) -> Bytes:
    """One line for each row. Names must be quoted already, where they need it."""
    words: list[Integers] = []
    plan: list[tuple[int, int]] = []
    names: list[str] = []
    width = 0
    for column in columns:
        if isinstance(column, Addresses):
            words += (column.versions, column.upper, column.lower)
            plan.append((_ADDRESS, 0))
            width += _LONGEST_ADDRESS + 1
        elif isinstance(column, Names):
            words.append(column.values)
            plan.append((_NAME, len(names)))
            names += column.names
            width += int(np.diff(_pack(tuple(column.names))[1]).max()) + 1
        else:
            words.append(column.values)
            plan.append((_NUMBER, column.decimals))
            width += _LONGEST_NUMBER + 1
    # Rows a power of two apart would all compete for the same lines of the processor's cache.
    rows = len(words[0])
    values = np.empty((len(words), rows + _WORD), np.int64)
    for target, source in zip(values, words, strict=True):
        target[:rows] = source
    out = np.empty(rows * width + 2 * _WORD, np.uint8)
    return out[: _spell(values, rows, np.array(plan, np.int64), *_pack(tuple(names)), out)]


@functools.lru_cache(maxsize=16)
def _pack(names: tuple[str, ...]) -> tuple[Bytes, Integers]:
    encoded = [name.encode() for name in names]
    text = np.frombuffer(bytearray(b"".join(encoded) + bytes(_WORD)), np.uint8)
    return text, np.cumsum([0, *map(len, encoded)], dtype=np.int64)


@kernel
def _spell(
    values: Integers, rows: int, plan: Integers, names: Bytes, starts: Integers, out: Bytes
) -> int:
    at = 0
    for row in range(rows):
        word = 0
        for column in range(len(plan)):
            kind, detail, value = plan[column, 0], plan[column, 1], values[word, row]
            if kind == _NUMBER:
                at = _fixed(out, at, value, detail) if detail else _whole(out, at, value)
            elif kind == _NAME:
                start = starts[detail + value]
                size = starts[detail + value + 1] - start
                for offset in range(0, size, _WORD):
                    store_le64(out, at + offset, load_le64(names, start + offset))
                at += size
            else:
                upper, lower = values[word + 1, row], values[word + 2, row]
                at = _ipv4(out, at, lower) if value == 4 else _ipv6(out, at, upper, lower)
                word += 2
            store8(out, at, _COMMA)
            at, word = at + 1, word + 1
        store8(out, at - 1, _NEWLINE)
    return at


@inlined
def _small(out: Bytes, at: int, value: int) -> int:
    zeros = int(value < 100) + int(value < 10)
    store_le64(out, at, _THREE_DIGITS[value] >> 8 * zeros)
    return at + 3 - zeros


@inlined
def _whole(out: Bytes, at: int, value: int) -> int:
    # Groups of three digits are stacked, ten bits each, so that the highest comes off first.
    stack = groups = 0
    while value >= 1_000:
        value, stack, groups = value // 1_000, stack << 10 | value % 1_000, groups + 1
    at = _small(out, at, max(value, 0))
    for _ in range(groups):
        store_le64(out, at, _THREE_DIGITS[stack & 1023])
        at, stack = at + 3, stack >> 10
    return at


@inlined
def _fixed(out: Bytes, at: int, value: int, decimals: int) -> int:
    end = _whole(out, at, value)
    if end - at <= decimals:
        digits = load_le64(out, at)
        store_le64(out, at, _ZERO * 0x0101010101010101)
        store_le64(out, at + decimals + 1 - (end - at), digits)
        end = at + decimals + 1
    store_le64(out, end - decimals + 1, load_le64(out, end - decimals))
    store8(out, end - decimals, _POINT)
    return end + 1


@inlined
def _ipv4(out: Bytes, at: int, address: int) -> int:
    for shift in range(24, -8, -8):
        at = _small(out, at, address >> shift & 0xFF) + 1
        store8(out, at - 1, _POINT)
    return at - 1


@inlined
def _group(upper: int, lower: int, number: int) -> int:
    return (upper if number < 4 else lower) >> 48 - 16 * (number & 3) & 0xFFFF


@inlined
def _ipv6(out: Bytes, at: int, upper: int, lower: int) -> int:
    """As in RFC 5952: the first of the longest runs of two or more zero groups becomes `::`."""
    run, longest, gap = 0, 1, 8
    for number in range(8):
        run = 0 if _group(upper, lower, number) else run + 1
        if run > longest:
            longest, gap = run, number + 1 - run
    for number in range(8):
        if number == gap:
            store_le64(out, at, _COLON << 8 | _COLON)
            at += 2
        if gap <= number < gap + longest:
            continue
        if number not in (0, gap + longest):
            store8(out, at, _COLON)
            at += 1
        group = _group(upper, lower, number)
        for shift in range(12, -4, -4):
            if group >> shift or shift == 0:
                store8(out, at, _HEX_DIGITS[group >> shift & 15])
                at += 1
    return at
