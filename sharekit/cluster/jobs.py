"""What travels to a worker and back."""

import functools
import hashlib
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from distributed import get_worker
from distributed.protocol.pickle import dumps

from sharekit.cluster.connection import require_private
from sharekit.errors import ClusterError, SharekitError


@dataclass(frozen=True, repr=False)
class Outcome:
    """An error that a user can fix is a result too: raised, it would go into the worker's log."""

    value: Any = None
    error: SharekitError | OSError | None = None

    def unwrap(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


class SealedJob:
    """Dask prints a task's arguments in logs and on its dashboard, and ours can hold keys."""

    def __init__(self, job: Callable[[Any], Any], item: Any) -> None:
        self._call = dumps((job, item))  # Dask's own way, which takes nested functions too.
        self._code = _code_digest()

    def __call__(self) -> Outcome:
        try:
            self._check_worker()
            job, item = pickle.loads(self._call)
            return Outcome(job(item))
        except (SharekitError, OSError) as error:
            return Outcome(error=error)

    def _check_worker(self) -> None:
        """For each job, as workers may join at any time."""
        address = get_worker().address
        require_private(address, "worker")
        if self._code != _code_digest():
            raise ClusterError(
                f"the worker at {address} runs another version of sharekit; install the same one "
                "everywhere, and restart the workers"
            )


def looks(paths: list[Path]) -> list[object]:
    """Enough to tell that two machines do not mean the same file by a name."""
    return [_look(path) for path in paths]


def _look(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return "folder" if path.is_dir() else f"{status.st_size} {int(status.st_mtime)}"


@functools.cache
def _code_digest() -> bytes:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()
