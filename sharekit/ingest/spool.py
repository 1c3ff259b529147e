"""Tables that are set down to be read again, so that memory need not hold them."""

import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sharekit.errors import OutputError

KEY = "key"
Keys = NDArray[np.uint64]

_HELD_BYTES = 40 << 20
_PILE_BITS = 8


class Spool:
    """Small tables stay in memory. Past that, all go to a file in TMPDIR that has no name.

    So nobody else can open it, and not even a kill leaves it behind. Threads may read at once.
    """

    def __init__(self, tables: Iterable[pa.Table] = (), *, held_bytes: int = _HELD_BYTES) -> None:
        self._entries: list[pa.Table | tuple[int, int]] = []
        self._room, self._lock = held_bytes, threading.Lock()
        self._file: IO[bytes] | None = None
        self.rows = self._on_disk = 0
        for table in tables:
            self.add(table)

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[pa.Table]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> pa.Table:
        entry = self._entries[index]
        if not isinstance(entry, tuple):
            return entry
        assert self._file is not None
        with self._lock:
            self._file.seek(entry[0])
            return pa.ipc.open_stream(self._file.read(entry[1])).read_all()

    def add(self, table: pa.Table) -> None:
        self.rows += len(table)
        self._room -= table.nbytes
        self._entries.append(table)
        try:
            while self._room < 0 and self._on_disk < len(self._entries):
                self._entries[self._on_disk] = self._written(self._entries[self._on_disk])
                self._on_disk += 1
        except OSError as error:
            raise OutputError(
                f"cannot write a temporary file in {tempfile.tempdir or 'TMPDIR'}: "
                f"{error.strerror}; set TMPDIR to a folder with room for about the input's size"
            ) from error

    def _written(self, table: pa.Table) -> tuple[int, int]:
        if self._file is None:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        packed = pa.BufferOutputStream()
        with pa.ipc.new_stream(packed, table.schema) as writer:
            writer.write_table(table)
        rest = memoryview(packed.getvalue())
        place = self._file.seek(0, 2), len(rest)
        while rest:
            rest = rest[self._file.write(rest) :]
        return place


class Piles:
    """Brings the rows with one `KEY` together, however far apart they are added.

    Parts come in the order of their keys' leading bits, so with hashes for keys, each is a random
    sample of the keys. A key's rows keep their order. A part has at most `most_rows`, unless one of
    the 256 piles has more.
    """

    def __init__(self, most_rows: int, tables: Iterable[pa.Table] = ()) -> None:
        self._most_rows, self._spool = most_rows, Spool(held_bytes=0)
        self._waiting: list[pa.Table] = []
        self._entries: list[list[int]] = [[] for _ in range(1 << _PILE_BITS)]
        self._sizes = np.zeros(len(self._entries), np.int64)
        for table in tables:
            self.add(table)

    def add(self, table: pa.Table) -> None:
        self._waiting.append(table)
        if sum(map(len, self._waiting)) > self._most_rows:
            self._deal()

    def __iter__(self) -> Iterator[pa.Table]:
        if not len(self._spool):
            yield from [pa.concat_tables(self._waiting)] if self._waiting else []
            return
        if self._waiting:
            self._deal()
        entries: list[int] = []
        rows = 0
        for own, size in zip(self._entries, self._sizes, strict=True):
            if entries and size and rows + size > self._most_rows:
                yield self._joined(entries)
                entries, rows = [], 0
            entries += own
            rows += int(size)
        yield self._joined(entries)

    def _joined(self, entries: list[int]) -> pa.Table:
        return pa.concat_tables(map(self._spool.__getitem__, entries)).combine_chunks()

    def _deal(self) -> None:
        table, self._waiting = pa.concat_tables(self._waiting), []
        piles = (table[KEY].to_numpy() >> np.uint64(64 - _PILE_BITS)).astype(np.uint8)
        table = table.take(np.argsort(piles, kind="stable"))
        sizes = np.bincount(piles, minlength=len(self._entries))
        self._sizes += sizes
        for own, size, end in zip(self._entries, sizes, sizes.cumsum(), strict=True):
            if size:
                own.append(len(self._spool))
                self._spool.add(table[end - size : end])


def keys_of(values: "pa.Array | pa.ChunkedArray | NDArray[np.integer]") -> Keys:
    """A hash of each text or whole number."""
    if not isinstance(values, np.ndarray):
        values = values.to_numpy(zero_copy_only=False)
    return np.asarray(pd.util.hash_array(values, categorize=False), np.uint64)


def keys_of_rows(words: NDArray[np.integer]) -> Keys:
    """A hash of each row of 64-bit numbers."""
    keys = np.zeros(len(words), np.uint64)
    for column in words.T:
        keys = keys_of(keys ^ column.astype(np.uint64))
    return keys
