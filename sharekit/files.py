"""Outputs that appear whole or not at all, and never in an input's place."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from sharekit.errors import OutputError


def check_outputs(outputs: Iterable[Path], *, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work is done, outputs that are unwritable or would replace an input."""
    taken = dict.fromkeys(inputs, "an input")
    for path in outputs:
        try:
            for other, role in taken.items():
                if _same_file(path, other):
                    raise OutputError(f"{path} is also {role}; choose another name for the output")
            if path.exists() and not path.is_file():
                raise OutputError(f"{path} is a folder or a device; give the name of a file")
            probe = _partial(path)
            probe.touch(exist_ok=False)
            probe.unlink()
        except OSError as error:
            raise _unwritable(path, error) from error
        taken[path] = "another output"


@contextmanager
def atomic_write(path: Path, *, owner_only: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block ends without an error."""
    partial = _partial(path)
    mode = 0o600 if owner_only else 0o666
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
        partial.replace(path)
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def scratch_folder(inside: Path) -> Iterator[Path]:
    """A hidden folder that only its owner can read, removed however the block ends."""
    folder = _partial(inside / "scratch")
    try:
        folder.mkdir(mode=0o700)
        yield folder
    except OSError as error:
        raise _unwritable(inside, error) from error
    finally:
        # Renamed first, so that a worker that is still at its job can add nothing to it.
        with suppress(OSError):
            folder = folder.rename(_partial(folder))
        shutil.rmtree(folder, ignore_errors=True)


def state_folder() -> Path:
    """Where the owner's records are kept between runs."""
    import platformdirs

    return Path(os.environ.get("SHAREKIT_HOME") or platformdirs.user_state_dir("sharekit"))


def _same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()


def _partial(path: Path) -> Path:
    return path.with_name(f".sharekit-{secrets.token_hex(6)}.partial")


def _unwritable(path: Path, error: OSError) -> OutputError:
    return OutputError(
        f"cannot write {path}: {error.strerror}; choose an existing, writable folder with room"
    )
