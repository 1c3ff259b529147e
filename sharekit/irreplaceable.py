"""How to know the files that nobody can make again. No command writes over one."""

import re
from pathlib import Path

HEAD_BYTES = 1024
# Editors add a byte-order mark and line ends.
KEY_FILE = re.compile(rb"(?:\xef\xbb\xbf)?\s*([0-9a-fA-F]{64})\s*")
_KINDS = {
    "a key": KEY_FILE.fullmatch,
    "a secret": re.compile(rb'"format"\s*:\s*"sharekit secret"').search,
    "a ledger or another database": re.compile(rb"SQLite format 3\0").match,
}


def kind_of(path: Path) -> str | None:
    """In words for a message, or None for any other file."""
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    return next((kind for kind, matches in _KINDS.items() if matches(head)), None)
