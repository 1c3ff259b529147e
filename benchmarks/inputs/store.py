"""Where inputs are found, and where those that are made are kept."""

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks import meter
from benchmarks.jobs import FailedError, Job, SkippedError

SEED = 20_251
"""Tuning used 0 and 1."""


class Store:
    def __init__(self, folder: Path, data: Path | None) -> None:
        self.folder, self._data = folder.resolve(), data
        self.folder.mkdir(parents=True, exist_ok=True)

    def public(self, name: str) -> Path:
        """A file under the folder of public data, plain or gzipped."""
        for path in (self._data / name, self._data / f"{name}.gz") if self._data else ():
            if path.is_file():
                return path.resolve()
        raise SkippedError(f"it needs {name} under --data")

    def keep(self, name: str, write: Callable[[Path], None]) -> Path:
        """A file or folder that is written unless it is there, and appears only when whole."""
        path = self.folder / name
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=self.folder) as unfinished:
                write(Path(unfinished, name))
                Path(unfinished, name).rename(path)
        return path


def kept(suffix: str = "") -> Callable[[Callable[..., None]], Callable[..., Path]]:
    """Turn `write(path, store, *sizes)` into `get(store, *sizes)`, which writes only once."""

    def decorate(write: Callable[..., None]) -> Callable[..., Path]:
        @functools.wraps(write)
        def get(store: Store, *sizes: object) -> Path:
            name = "-".join(map(str, (write.__name__, *sizes))) + suffix
            return store.keep(name, lambda path: write(path, store, *sizes))

        return get

    return decorate


def prepare(folder: Path, *jobs: Job) -> None:
    """Let sharekit make, in that folder, the files that another of its commands needs."""
    folder.mkdir(exist_ok=True)
    for job in jobs:
        try:
            meter.run(job.on_command_line(), folder)
        except FailedError as error:
            raise FailedError(f"{job.command} could not make its input: {error}") from None
