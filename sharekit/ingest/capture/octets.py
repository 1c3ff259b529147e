"""Integers in byte arrays, for kernels.

`u8` and `u16` read zero past the end, so the dissector cannot leave its packet. The others check
nothing. Their indices are unsigned so that the compiler joins the bytes into one load or store.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharekit.ingest.capture.compiled import inlined

Bytes = NDArray[np.uint8]
Integers = NDArray[np.signedinteger[Any]]
# A Python int in the signatures below is a 64-bit integer once compiled.
_signed: Any = np.int64


@inlined
def load8(data: Bytes, at: int) -> int:
    value: int = _signed(data[np.uint64(at)])
    return value


@inlined
def store8(data: Bytes, at: int, value: int) -> None:
    data[np.uint64(at)] = value & 0xFF


@inlined
def u8(data: Bytes, at: int) -> int:
    return load8(data, at) if at < len(data) else 0


@inlined
def u16(data: Bytes, at: int) -> int:
    return load_be16(data, at) if at + 2 <= len(data) else 0


@inlined
def load_be16(data: Bytes, at: int) -> int:
    return load8(data, at) << 8 | load8(data, at + 1)


@inlined
def load_be32(data: Bytes, at: int) -> int:
    return load_be16(data, at) << 16 | load_be16(data, at + 2)


@inlined
def load_le16(data: Bytes, at: int) -> int:
    return load8(data, at) | load8(data, at + 1) << 8


@inlined
def load_le32(data: Bytes, at: int) -> int:
    return load_le16(data, at) | load_le16(data, at + 2) << 16


@inlined
def load_le64(data: Bytes, at: int) -> int:
    return load_le32(data, at) | load_le32(data, at + 4) << 32


@inlined
def store_be16(data: Bytes, at: int, value: int) -> None:
    store8(data, at, value >> 8)
    store8(data, at + 1, value)


@inlined
def store_be32(data: Bytes, at: int, value: int) -> None:
    store_be16(data, at, value >> 16)
    store_be16(data, at + 2, value)


@inlined
def store_le16(data: Bytes, at: int, value: int) -> None:
    store8(data, at, value)
    store8(data, at + 1, value >> 8)


@inlined
def store_le32(data: Bytes, at: int, value: int) -> None:
    store_le16(data, at, value)
    store_le16(data, at + 2, value >> 16)


@inlined
def store_le64(data: Bytes, at: int, value: int) -> None:
    store_le32(data, at, value)
    store_le32(data, at + 4, value >> 32)


@inlined
def copy(source: Bytes, start: int, target: Bytes, at: int, size: int) -> None:
    for offset in range(size):
        store8(target, at + offset, load8(source, start + offset))
