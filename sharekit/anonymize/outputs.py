"""Where releases, keys and secrets may go: never over a key, a secret or a raw capture."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sharekit.anonymize import documents
from sharekit.anonymize.writing import STANDARD_OUTPUT
from sharekit.errors import InputError, OutputError, UsageError
from sharekit.files import check_outputs, writing_to
from sharekit.irreplaceable import HEAD_BYTES

_CAPTURE_SUFFIX = re.compile(r"(\.(pcapng|pcap|cap|dmp))?(\.gz)?$", re.IGNORECASE)


def split_name(capture: Path) -> tuple[str, str]:
    """A capture's name without its usual endings, and those endings."""
    stem = _CAPTURE_SUFFIX.sub("", capture.name, count=1)
    return stem, capture.name[len(stem) :]


def is_folder(path: Path) -> bool:
    with writing_to(path):
        return path.is_dir()


def is_vacant(path: Path) -> bool:
    """Whether there is nothing at `path`, or an empty folder."""
    with writing_to(path):
        return not any(path.iterdir()) if path.is_dir() else not os.path.lexists(path)


def check_releases(
    outputs: Iterable[Path], *, inputs: Iterable[Path], force: bool, text: bool = False
) -> None:
    """Unless forced, only a capture replaces a capture, and only one that sharekit wrote."""
    # Looked up, not compared in pairs: a day of rotated captures is thousands of files.
    sources = {identity_of(path): [path] for path in inputs}
    taken = set()
    for path in outputs:
        if path == STANDARD_OUTPUT:
            continue
        identity = identity_of(path)
        if identity in taken:
            raise OutputError(f"two inputs would both be written to {path}; rename one of them")
        taken.add(identity)
        check_outputs([path], inputs=sources.get(identity, ()))
        if not force and path.exists() and holds_capture(path, counting_own=text):
            what = "and the output is text" if text else "that sharekit did not write"
            raise OutputError(
                f"{path} is a capture {what}; choose another -o, or add --force to replace it"
            )


def holds_capture(path: Path, *, counting_own: bool = False) -> bool:
    from sharekit.ingest.capture import envelope, reader  # `keygen` needs no numpy.

    with writing_to(path):
        head = reader.unpacked_head(path)
    return reader.starts_a_capture(head) and (counting_own or not envelope.is_own(head))


def check_outside_bundles(path: Path) -> None:
    """For what only the owner may see. A bundle goes to the analyst with all that is in it."""
    if path == STANDARD_OUTPUT:
        return
    for folder in (Path(os.path.realpath(path.parent)) / path.name).parents:
        with (
            suppress(InputError),
            documents.open_plain_file(folder / documents.MANIFEST, "") as file,
        ):
            if documents.declares(file.read(HEAD_BYTES), "manifest"):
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


def identity_of(path: Path) -> object:
    """Equal for two names of one file."""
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
