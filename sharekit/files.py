"""Outputs that appear whole or not at all, and never in an input's place."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from sharekit import irreplaceable
from sharekit.errors import OutputError, UsageError


@dataclass
class Journal:
    """What one command has done on disk."""

    partials: list[Path] = field(default_factory=list)
    written: dict[Path, None] = field(default_factory=dict)

    def outputs(self) -> list[Path]:
        """Without the records and caches that sharekit keeps for itself."""
        own = (state_folder(), cache_folder())
        kept = filter(Path.exists, self.written)
        return [path for path in kept if not any(map(path.is_relative_to, own))]


_journal: Journal | None = None


def check_outputs(outputs: Iterable[Path], *, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work, outputs that cannot be made or would replace an input or a key."""
    taken = dict.fromkeys(inputs, "an input")
    for path in outputs:
        with writing_to(path):
            for other, role in taken.items():
                if _same_file(path, other):
                    raise OutputError(f"{path} is also {role}; choose another name for the output")
            if path.exists() and not path.is_file():
                raise OutputError(f"{path} is a folder or a device; give the name of a file")
            if path.exists() and (kind := irreplaceable.kind_of(path)):
                raise OutputError(f"{path} holds {kind}; choose another name for the output")
            probe = _partial(path)
            probe.touch(exist_ok=False)
            probe.unlink()
        taken[path] = "another output"


class FileGroup:
    """Files that belong together, such as a release and its statement."""

    def __init__(self) -> None:
        self.moves: list[tuple[Path, Path]] = []

    @contextmanager
    def write(self, path: Path, *, owner_only: bool = False) -> Iterator[BinaryIO]:
        partial = _partial(path)
        self.moves.insert(0, (partial, path))
        with writing_to(path), create(partial, owner_only=owner_only) as file:
            yield file


@contextmanager
def together() -> Iterator[FileGroup]:
    """The files take their places only once all are whole, and the first one written goes last."""
    group = FileGroup()
    try:
        yield group
        place(group.moves)
    finally:
        for partial, _ in group.moves:
            _remove(partial)


@contextmanager
def atomic_write(path: Path, *, owner_only: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block ends without an error."""
    with together() as group, group.write(path, owner_only=owner_only) as file:
        yield file


@contextmanager
def standard_output() -> Iterator[BinaryIO]:
    """A handle of its own, so that a closed pipe fails here and not again at exit."""
    try:
        with open(sys.stdout.fileno(), "wb", closefd=False) as file:
            yield file
    except OSError as error:
        raise OutputError(
            f"cannot write to standard output: {error.strerror}; check what reads it"
        ) from error


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Tell the system's errors as a failure to write this output."""
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"cannot write {path}: {error.strerror}; choose an existing, writable folder with room"
        ) from error


def create(path: Path, *, owner_only: bool = False) -> BinaryIO:
    mode = 0o600 if owner_only else 0o666
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode))


def place(moves: Sequence[tuple[Path, Path]]) -> None:
    """Give whole files their final names, in order. An interrupt waits until all have them."""
    try:
        for whole, path in moves:
            _move(whole, path)
    except (KeyboardInterrupt, SystemExit):
        for whole, path in moves:
            if whole.exists():
                _move(whole, path)
            else:
                note_written(path)
        raise


def note_written(path: Path) -> None:
    """For an output that came into being without `place`."""
    if _journal is not None:
        _journal.written[path] = None


@contextmanager
def scratch_folder(inside: Path) -> Iterator[Path]:
    """A hidden folder that only its owner can read, removed however the block ends."""
    folder = _partial(inside / "scratch")
    try:
        with writing_to(inside):
            folder.mkdir(mode=0o700)
            yield folder
    finally:
        # Renamed first, so that a worker that is still at its job can add nothing to it.
        with suppress(OSError):
            folder = folder.rename(_partial(folder))
        _remove(folder)


@contextmanager
def journal() -> Iterator[Journal]:
    """For a whole command. Also removes what an interrupt kept the clean-ups from removing."""
    global _journal
    _journal = opened = Journal()
    try:
        yield opened
    finally:
        _journal = None
        for partial in opened.partials:
            _remove(partial)


def file_path(name: str | Path | None) -> Path | None:
    if isinstance(name, str) and name.endswith(("/", os.sep)):
        raise UsageError(f"{name} names a folder; give the name of a file")
    return None if name is None else Path(name)


def state_folder() -> Path:
    """Where the owner's records are kept between runs."""
    import platformdirs

    return Path(os.environ.get("SHAREKIT_HOME") or platformdirs.user_state_dir("sharekit"))


def cache_folder() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("sharekit")


def _same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()


def _partial(path: Path) -> Path:
    partial = path.with_name(f".sharekit-{secrets.token_hex(6)}.partial")
    if _journal is not None:
        _journal.partials.append(partial)
    return partial


def _move(whole: Path, path: Path) -> None:
    with writing_to(path):
        whole.replace(path)
    note_written(path)


def _remove(partial: Path) -> None:
    with suppress(OSError):
        if partial.is_dir():
            shutil.rmtree(partial, ignore_errors=True)
        elif partial.exists():
            partial.unlink()
