"""SQLite files, whose transactions give the ledger its locking and its safety in a crash."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sharekit.errors import InputError

_WAIT_S = 120


@contextmanager
def transaction(path: Path, fix: str, *, create: bool = False) -> Iterator[sqlite3.Connection]:
    """Sole use of the file. Changes reach the disk together when the block ends, or not at all."""
    try:
        if create and not path.exists():
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        address = f"{path.resolve(strict=True).as_uri()}?mode=rw"
        with closing(sqlite3.connect(address, _WAIT_S, isolation_level=None, uri=True)) as database:
            # Also syncs the folder, without which a power cut could undo a commit.
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("PRAGMA fullfsync = ON")
            database.execute("BEGIN IMMEDIATE")
            yield database
            database.execute("COMMIT")
    except (OSError, sqlite3.Error) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            fix = "wait for the other sharekit command to end"
        elif getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            fix = "nothing was changed; check that its disk works and has room"
        raise InputError(
            f"cannot use {path}: {getattr(error, 'strerror', error)}; {fix}"
        ) from error


def stamp(database: sqlite3.Connection) -> tuple[int, int]:
    """The kind of file and its format's version. Both are zero in a new file."""
    query = "SELECT * FROM pragma_application_id, pragma_user_version"
    kind, version = database.execute(query).fetchone()
    return kind, version


def set_up(database: sqlite3.Connection, kind_and_version: tuple[int, int], *tables: str) -> None:
    database.execute(f"PRAGMA application_id = {kind_and_version[0]}")
    database.execute(f"PRAGMA user_version = {kind_and_version[1]}")
    for table in tables:
        database.execute(f"CREATE TABLE {table}")
