"""A log of any size: a sample of whole sessions to learn from, and parts to score."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sharekit.detect.sessions import session_keys
from sharekit.ingest.logs import SESSION, TEXT, StoredLog
from sharekit.ingest.spool import KEY, Keys, Piles, keys_of

# An event of a sequence takes a few bytes of text, and some seventy while it is scored.
_SEQUENCE_BYTES, _RAW_BYTES, _MOST_ROWS = 40 << 20, 96 << 20, 2_000_000
# A stream is sampled in stretches, as each line is predicted from those before it.
_STRETCH = 1_000
PLACE = "place"


@dataclass(frozen=True)
class LogParts:
    """Each table has the log's columns, and each record's `PLACE` in it."""

    log: StoredLog
    pattern: str | None
    """What makes sessions of raw lines that have no column for it."""

    @property
    def most_rows(self) -> int:
        room = _RAW_BYTES if self.log.is_raw else _SEQUENCE_BYTES
        return int(np.clip(room * self.log.tables.rows // max(self.log.size, 1), 1, _MOST_ROWS))

    @property
    def is_whole(self) -> bool:
        return self.log.tables.rows <= self.most_rows

    @property
    def is_grouped(self) -> bool:
        return self.log.has_sessions or self.pattern is not None

    def sample(self) -> pa.Table:
        if self.is_whole or self.is_grouped:
            return next(self.parts())
        stretch = min(_STRETCH, self.most_rows // 50 + 1) if self.log.is_raw else 1
        share = self.most_rows / self.log.tables.rows
        return pa.concat_tables(
            table.filter(keys_of(table[PLACE].to_numpy() // stretch) < share * 2**64)
            for table in self._placed()
        )

    def parts(self) -> Iterator[pa.Table]:
        """No session is split. Without sessions, the parts are in the log's order."""
        if self.is_whole:
            return iter([pa.concat_tables(self._placed())])
        if self.is_grouped:
            keyed = (table.append_column(KEY, [self._keys(table)]) for table in self._placed())
            return iter(Piles(self.most_rows, keyed))
        return self._in_order()

    def keys_in_order(self, places: NDArray[np.int64]) -> Keys:
        """Piles with these keys bring the records back into the log's order."""
        return places.astype(np.uint64) * np.uint64((2**64 - 1) // self.log.tables.rows)

    def _placed(self) -> Iterator[pa.Table]:
        start = 0
        for table in self.log.tables:
            yield table.append_column(PLACE, [start + np.arange(len(table))])
            start += len(table)

    def _in_order(self) -> Iterator[pa.Table]:
        waiting: list[pa.Table] = []
        for table in self._placed():
            waiting.append(table)
            while len(held := pa.concat_tables(waiting)) > self.most_rows:
                waiting = [held[self.most_rows :]]
                yield held[: self.most_rows]
        yield pa.concat_tables(waiting)

    def _keys(self, table: pa.Table) -> Keys:
        """A raw line without a session stands alone."""
        if self.log.has_sessions:
            names = table[SESSION]
        else:
            assert self.pattern is not None
            names = pa.array(session_keys(table[TEXT].to_pylist(), self.pattern), pa.string())
        is_alone = np.asarray(pc.equal(names, "")) & self.log.is_raw
        return np.where(is_alone, keys_of(table[PLACE].to_numpy()), keys_of(names))
