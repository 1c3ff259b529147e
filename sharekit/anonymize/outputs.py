"""Where releases, keys and secrets go. Nothing here replaces a key, a secret or a raw capture."""

import gzip
import hashlib
import os
import re
import secrets
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from sharekit.anonymize import documents, exchange, keys
from sharekit.errors import InputError, OutputError, UsageError
from sharekit.files import atomic_write, check_outputs
from sharekit.ingest.capture import envelope, reader

STANDARD_OUTPUT = Path("-")
Write = Callable[[bytes | memoryview], object]

_CAPTURE_SUFFIX = re.compile(r"(\.(pcapng|pcap|cap|dmp))?(\.gz)?$", re.IGNORECASE)


def split_name(capture: Path) -> tuple[str, str]:
    """A capture's name without its usual endings, and those endings."""
    stem = _CAPTURE_SUFFIX.sub("", capture.name, count=1)
    return stem, capture.name[len(stem) :]


def is_folder(path: Path) -> bool:
    with _writing(path):
        return path.is_dir()


def is_vacant(path: Path) -> bool:
    """Whether there is nothing at `path`, or an empty folder."""
    with _writing(path):
        return not any(path.iterdir()) if path.is_dir() else not os.path.lexists(path)


def check_releases(
    outputs: Iterable[Path], *, inputs: Iterable[Path], force: bool, text: bool = False
) -> None:
    """Unless forced, only a capture replaces a capture, and only one that sharekit wrote."""
    # Looked up, not compared in pairs: a day of rotated captures is thousands of files.
    sources = {_identity(path): [path] for path in inputs}
    taken = set()
    for path in outputs:
        if path == STANDARD_OUTPUT:
            continue
        identity = _identity(path)
        if identity in taken:
            raise OutputError(f"two inputs would both be written to {path}; rename one of them")
        taken.add(identity)
        check_outputs([path], inputs=sources.get(identity, ()))
        if not path.exists():
            continue
        if holds_secret(path):
            raise OutputError(f"{path} holds a key or a secret; choose another name for the output")
        with _writing(path):
            head = reader.unpacked_head(path)
        if not force and reader.starts_a_capture(head) and (text or not envelope.is_own(head)):
            what = "and the output is text" if text else "that sharekit did not write"
            raise OutputError(
                f"{path} is a capture {what}; choose another -o, or add --force to replace it"
            )


def holds_secret(path: Path) -> bool:
    with _writing(path), path.open("rb") as file:
        head = file.read(keys.MAX_KEY_FILE_BYTES)
    return bool(keys.parse_key(head)) or documents.declares(head, "secret")


def is_foreign_capture(path: Path) -> bool:
    with _writing(path):
        head = reader.unpacked_head(path)
    return reader.starts_a_capture(head) and not envelope.is_own(head)


def check_outside_bundles(path: Path) -> None:
    """For what only the owner may see. A bundle goes to the analyst with all that is in it."""
    if path == STANDARD_OUTPUT:
        return
    for folder in (Path(os.path.realpath(path.parent)) / path.name).parents:
        with (
            suppress(InputError),
            documents.open_plain_file(folder / exchange.MANIFEST, "") as file,
        ):
            if documents.declares(file.read(keys.MAX_KEY_FILE_BYTES), "manifest"):
                raise OutputError(
                    f"{path} is for the owner only, but would be inside the bundle {folder}, "
                    "which goes to the analyst; choose a place outside it"
                )


def check_folder(folder: Path) -> None:
    """Refuse, before any work is done, a folder that cannot be made."""
    if folder == STANDARD_OUTPUT:
        raise UsageError("a folder of files cannot go to standard output; give -o a folder's name")
    if not is_folder(folder.parent):
        raise OutputError(
            f"cannot write {folder}: there is no folder {folder.parent}; "
            "make it, or choose another -o"
        )


def _identity(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def check_new(path: Path, what: str) -> None:
    if path == STANDARD_OUTPUT:
        raise UsageError(f"a {what} is never written to standard output; give a file's name")
    check_outside_bundles(path)
    if os.path.lexists(path):
        raise OutputError(
            f"{path} already exists, and no {what} is written over anything; choose another name"
        )
    check_outputs([path])


def write_private(path: Path, content: bytes) -> None:
    """Create a key or secret, with mode 0600 and safely on disk. An existing file stays."""
    with _writing(path):
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(descriptor)
        except BaseException:
            path.unlink()
            raise


@contextmanager
def release_file(path: Path, *, owner_only: bool = False) -> Iterator[Write]:
    """Standard output for `-`; otherwise an atomic file, gzipped if its name ends in .gz."""
    if path == STANDARD_OUTPUT:
        # Unbuffered, so that a live pipe is not held up and a closed one fails only here.
        try:
            yield _write_standard_output
        except OSError as error:
            raise OutputError(
                f"cannot write to standard output: {error.strerror}; check what reads it"
            ) from error
        return
    with atomic_write(path, owner_only=owner_only) as file:
        if path.suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed:
                yield packed.write
        else:
            yield file.write


@contextmanager
def table_file(path: Path, *, owner_only: bool = False) -> Iterator[BinaryIO]:
    """As `release_file`, for the table writer, which compresses by itself."""
    if path != STANDARD_OUTPUT:
        with atomic_write(path, owner_only=owner_only) as file:
            yield file
        return
    with release_file(path), open(sys.stdout.fileno(), "wb", closefd=False) as stream:
        yield stream


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _write_standard_output(data: bytes | memoryview) -> None:
    left = memoryview(data)
    while left:
        left = left[os.write(sys.stdout.fileno(), left) :]


class HashedFile:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._hash = file, hashlib.sha256()

    def write(self, data: bytes | memoryview) -> None:
        self._hash.update(data)
        self._file.write(data)

    @property
    def sha256(self) -> str:
        return self._hash.hexdigest()


@contextmanager
def output_folder(folder: Path) -> Iterator[None]:
    """Make a folder if there is none, and take it away again if a failure leaves it empty."""
    created = not is_folder(folder)
    with _writing(folder):
        folder.mkdir(exist_ok=True)
    try:
        yield
    except BaseException:
        if created and not any(folder.iterdir()):
            folder.rmdir()
        raise


@contextmanager
def staged_files(folder: Path, last: str) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` on success, ending with the one named."""
    with output_folder(folder), _writing(folder):
        stage = folder / f".sharekit-{secrets.token_hex(6)}.partial"
        stage.mkdir()
        try:
            yield stage
            for path in sorted(stage.iterdir(), key=lambda path: path.name == last):
                path.replace(folder / path.name)
        finally:
            shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"cannot write {path}: {error.strerror}; choose a place that is writable and has room"
        ) from error
