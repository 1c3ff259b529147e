"""How releases, keys and secrets are written, so that each appears whole or not at all."""

import errno
import gzip
import hashlib
import os
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from sharekit.errors import OutputError
from sharekit.files import atomic_write, note_written, scratch_folder

STANDARD_OUTPUT = Path("-")
Write = Callable[[bytes | memoryview], object]


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"cannot write {path}: {error.strerror}; choose a place that is writable and has room"
        ) from error


def attempt(scratch: Path) -> Path:
    """A name that no other job has, nor another run of the same job."""
    return scratch / secrets.token_hex(8)


def create(path: Path, *, owner_only: bool = False) -> BinaryIO:
    mode = 0o600 if owner_only else 0o666
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode))


def write_private(path: Path, content: bytes) -> None:
    """Create a key or secret, with mode 0600 and safely on disk. An existing file stays."""
    with scratch_folder(path.parent) as scratch, blamed_on(path):
        whole = attempt(scratch)
        with create(whole, owner_only=True) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        note_written(path)
        try:
            os.link(whole, path)  # Unlike renaming, this never replaces anything.
        except OSError as error:
            # Not every file system has links.
            if error.errno == errno.EEXIST or os.path.lexists(path):
                raise
            whole.rename(path)


@contextmanager
def output_file(path: Path, *, owner_only: bool = False) -> Iterator[BinaryIO]:
    """Standard output for `-`, and otherwise an atomic file."""
    if path != STANDARD_OUTPUT:
        with atomic_write(path, owner_only=owner_only) as file:
            yield file
        return
    try:
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            yield stream
    except OSError as error:
        raise OutputError(
            f"cannot write to standard output: {error.strerror}; check what reads it"
        ) from error


@contextmanager
def writer_to(file: BinaryIO, target: Path) -> Iterator[Write]:
    """Gzips if the target's name ends in .gz, and does not hold up a live pipe."""
    if target == STANDARD_OUTPUT:
        yield lambda data: (file.write(data), file.flush())
    elif target.suffix.lower() == ".gz":
        with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed:
            yield packed.write
    else:
        yield file.write


@contextmanager
def output_folder(folder: Path) -> Iterator[None]:
    """Make a folder if there is none, and take it away again if a failure leaves it empty."""
    created = not os.path.lexists(folder)
    try:
        with blamed_on(folder):
            folder.mkdir(exist_ok=True)
        yield
    except BaseException:
        if created:
            with suppress(OSError):
                folder.rmdir()
        raise


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class HashedFile:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._hash = file, hashlib.sha256()

    def write(self, data: bytes | memoryview) -> None:
        self._hash.update(data)
        self._file.write(data)

    @property
    def sha256(self) -> str:
        return self._hash.hexdigest()
