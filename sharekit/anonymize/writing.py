"""How releases, keys and secrets are written, so that each appears whole or not at all."""

import errno
import gzip
import hashlib
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from sharekit.files import (
    atomic_write,
    create,
    note_written,
    scratch_folder,
    standard_output,
    writing_to,
)

STANDARD_OUTPUT = Path("-")
Write = Callable[[bytes | memoryview], object]


def attempt(scratch: Path) -> Path:
    """A name that no other job has, nor another run of the same job."""
    return scratch / secrets.token_hex(8)


def write_private(path: Path, content: bytes) -> None:
    """Create a key or secret, with mode 0600 and safely on disk. An existing file stays."""
    with scratch_folder(path.parent) as scratch, writing_to(path):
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


def output_file(path: Path, *, owner_only: bool = False) -> AbstractContextManager[BinaryIO]:
    if path == STANDARD_OUTPUT:
        return standard_output()
    return atomic_write(path, owner_only=owner_only)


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
        with writing_to(folder):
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
