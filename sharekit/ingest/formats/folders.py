"""Partitioned Parquet: a folder of part files, as Spark, Dask, DuckDB and pandas write it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from sharekit.errors import InputError

_EXTENSIONS = (".parquet", ".parq", ".pq")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class InputFile:
    path: Path
    cells: Mapping[str, str] = field(default_factory=dict)
    """What folders named COLUMN=VALUE say of all its rows."""


def part_files(folder: Path) -> list[InputFile]:
    """In the order of their names, in which 2 comes before 10. At least one."""
    if (folder / "_delta_log").exists():
        raise InputError(
            f"cannot use {folder}: it is a Delta table, whose files can hold a row several times; "
            "export it as plain Parquet"
        )
    try:
        paths = _files_in(folder)
    except OSError as error:
        raise InputError(
            f"cannot read {error.filename}: {error.strerror}; give a folder that you can read"
        ) from error
    if not paths:
        raise InputError(
            f"cannot use {folder}: it is a folder with no Parquet file; name the tables themselves"
        )
    return [InputFile(path, _cells(path.parent.relative_to(folder))) for path in paths]


def _files_in(folder: Path) -> list[Path]:
    found = []
    for path in sorted(folder.iterdir(), key=_place):
        # Such as _SUCCESS, _temporary and checksums. A column's name may start that way too.
        if path.name.startswith(".") or (path.name.startswith("_") and "=" not in path.name):
            continue
        if path.is_dir():
            found += _files_in(path)
        elif _is_parquet(path):
            found.append(path)
    return found


def _place(path: Path) -> tuple[list[str | int], str]:
    pieces = re.split("([0-9]+)", path.name)
    return [int(piece) if odd % 2 else piece for odd, piece in enumerate(pieces)], path.name


def _is_parquet(path: Path) -> bool:
    """Hive gives its files no extension."""
    if path.suffix.lower() in _EXTENSIONS or not path.is_file():
        return path.suffix.lower() in _EXTENSIONS
    with path.open("rb") as file:
        return not path.suffix and file.read(4) == b"PAR1"


def _cells(folders: Path) -> dict[str, str]:
    names = (name.encode(errors="replace").decode() for name in folders.parts)
    pairs = (name.split("=", 1) for name in names if "=" in name)
    return {unquote(key): "" if value == _HIVE_NULL else unquote(value) for key, value in pairs}
