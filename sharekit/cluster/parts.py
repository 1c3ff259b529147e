"""Data too large for memory: parts that wait in files, and that jobs load one at a time.

A job only reads files that are whole, and writes under a fresh name, so it may run twice.
"""

import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from operator import call
from pathlib import Path
from typing import BinaryIO, Generic, TypeVar

from sharekit.cluster.workers import Result, ThisProcess, Workers
from sharekit.errors import OutputError

Part = TypeVar("Part")
Load = Callable[[], Part]


@dataclass(frozen=True)
class Shelf:
    folder: Path | None = None
    """A private folder that its maker removes. With none, parts stay in memory."""

    def keep(
        self, part: Part, write: Callable[[BinaryIO, Part], None], read: Callable[[Path], Part]
    ) -> Load[Part]:
        if self.folder is None:
            return at_hand(part)
        return partial(read, self.new_file(lambda file: write(file, part)))

    def new_file(self, write: Callable[[BinaryIO], None]) -> Path:
        assert self.folder is not None
        path = self.folder / secrets.token_hex(8)
        try:
            with path.open("xb") as file:
                write(file)
        except OSError as error:
            raise OutputError(
                f"cannot write temporary files in {self.folder}: {error.strerror}; a large table "
                "needs room there for up to three times its size as text"
            ) from error
        return path

    @contextmanager
    def for_a_while(self) -> Iterator["Shelf"]:
        """A shelf that gives its room back when the block ends."""
        if self.folder is None:
            yield self
            return
        folder = self.folder / secrets.token_hex(8)
        folder.mkdir()
        yield Shelf(folder)
        shutil.rmtree(folder, ignore_errors=True)


@dataclass(frozen=True)
class Site:
    """Where jobs run, and where they leave parts. By default, in this process and its memory."""

    workers: Workers = field(default_factory=ThisProcess)
    shelf: Shelf = field(default_factory=Shelf)

    def run(self, jobs: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        return self.workers.map(call, jobs)


@dataclass(frozen=True)
class Parts(Generic[Part]):
    loads: Sequence[Load[Part]]
    site: Site = field(default_factory=Site)

    @classmethod
    def of(cls, parts: Iterable[Part]) -> "Parts[Part]":
        return cls(list(map(at_hand, parts)))

    def __iter__(self) -> Iterator[Part]:
        """Loads them here, one after another."""
        return map(call, self.loads)

    def map(self, change: Callable[[Part], Result]) -> "Parts[Result]":
        """The change is made anew whenever a part is loaded."""
        return Parts([partial(_changed, change, load) for load in self.loads], self.site)

    def beside(self, others: "Parts[Result]") -> "Parts[tuple[Part, Result]]":
        pairs = zip(self.loads, others.loads, strict=True)
        return Parts([partial(_both, *pair) for pair in pairs], self.site)

    def each(self, job: Callable[[Part], Result]) -> Iterator[Result]:
        """The job's result for each part, worked out by the workers and brought here in order."""
        return self.site.run(self.map(job).loads)

    def kept(self, keep: Callable[[Shelf, Part], Load[Part]]) -> "Parts[Part]":
        """The same parts, with their changes made once and for all."""
        return replace(self, loads=list(self.each(partial(keep, self.site.shelf))))


def at_hand(part: Part) -> Load[Part]:
    return lambda: part


def _changed(change: Callable[[Part], Result], load: Load[Part]) -> Result:
    return change(load())


def _both(first: Load[Part], second: Load[Result]) -> tuple[Part, Result]:
    return first(), second()
