"""The user's own record of how far every ledger has got, kept apart from the ledgers.

A ledger cannot know that it is an old copy, or that it replaces a deleted one. This record can.
"""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass

from sharekit.errors import InputError
from sharekit.files import state_folder
from sharekit.outsource.series import SeriesList
from sharekit.outsource.storage import set_up, stamp, transaction

_STAMP = (int.from_bytes(b"SKOW"), 1)
_FIX = "repair it, or set SHAREKIT_HOME to a writable folder"


@dataclass(frozen=True)
class Mark:
    """What one ledger has released."""

    id: str
    path: str
    rounds: int
    last_digest: str
    start: int
    end: int
    series_epsilon: float


class Witness:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def mark_of(self, ledger_id: str) -> Mark | None:
        row = self._database.execute("SELECT * FROM marks WHERE id = ?", [ledger_id]).fetchone()
        return Mark(*row) if row else None

    def others(self, ledger_id: str, series: SeriesList) -> list[Mark]:
        """The other ledgers that have released any of these series, or a part of one."""
        query = "SELECT keys, marks.* FROM marks JOIN series USING (id) WHERE id != ?"
        rows = self._database.execute(query, [ledger_id])
        return [Mark(*row) for theirs, *row in rows if series.overlaps(json.loads(theirs))]

    def note(self, mark: Mark, keys: Sequence[str]) -> None:
        known = self.mark_of(mark.id)
        if known is None:
            self._database.execute("INSERT INTO series VALUES (?, ?)", [mark.id, json.dumps(keys)])
        if known != mark:
            self._database.execute("REPLACE INTO marks VALUES (?, ?, ?, ?, ?, ?, ?)", astuple(mark))


@contextmanager
def witness() -> Iterator[Witness]:
    path = state_folder() / "outsourced.sqlite"
    with suppress(OSError):  # Opening the file reports it.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with transaction(path, _FIX, create=True) as database:
        if stamp(database) == (0, 0):
            marks = "marks (id PRIMARY KEY, path, rounds, last_digest, start, end, series_epsilon)"
            set_up(database, _STAMP, marks, "series (id PRIMARY KEY, keys)")
        if stamp(database) != _STAMP:
            raise InputError(f"{path} is not this sharekit's record of released rounds; {_FIX}")
        yield Witness(database)
