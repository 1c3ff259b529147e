"""Where the measurements work."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder, which also keeps these runs out of the user's record of spent budget."""
    with tempfile.TemporaryDirectory() as name:
        os.environ["SHAREKIT_HOME"] = name
        yield Path(name)
