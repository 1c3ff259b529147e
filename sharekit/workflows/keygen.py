"""`sharekit keygen`."""

import os
import secrets
from pathlib import Path

from sharekit.anonymize import outputs, writing
from sharekit.anonymize.keys import KEY_BYTES


def keygen(path: str | os.PathLike[str]) -> Path:
    """Write a new key for `anonymize` as 64 hex digits, with mode 0600, and return its path.

    An existing file is never replaced.
    """
    path = Path(path)
    outputs.check_new(path, "key")
    writing.write_private(path, secrets.token_hex(KEY_BYTES).encode() + b"\n")
    return path
