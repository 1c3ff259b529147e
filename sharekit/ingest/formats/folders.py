"""Partitioned Parquet: a folder of part files, as Spark, Dask, DuckDB and pandas write it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from sharekit.errors import InputError

_PARQUET_NAME = re.compile(r"\.(parquet|parq|pq)(\.(gz|gzip|bz2|xz|zst|zstd|snappy|c\d+))?$", re.I)
# What marks a table that keeps its earlier versions among its files.
_VERSIONED = {
    "_delta_log": "a Delta",
    ".hoodie": "a Hudi",
    "metadata/*.metadata.json": "an Iceberg",
}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class InputFile:
    path: Path
    cells: Mapping[str, str] = field(default_factory=dict)
    """What folders named COLUMN=VALUE say of all its rows."""


def part_files(folder: Path) -> list[InputFile]:
    """In the order of their names, in which 2 comes before 10. At least one."""
    try:
        for above in folder.resolve().parents:
            _check_unversioned(above)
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


def _check_unversioned(folder: Path) -> None:
    for mark, kind in _VERSIONED.items():
        if any(folder.glob(mark)):
            raise InputError(
                f"cannot use {folder}: it is {kind} table, whose files can hold a row several "
                "times; export it as plain Parquet"
            )


def _files_in(folder: Path) -> list[Path]:
    _check_unversioned(folder)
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
    if (is_named := bool(_PARQUET_NAME.search(path.name))) or not path.is_file():
        return is_named
    with path.open("rb") as file:
        is_parquet = file.read(4) == b"PAR1"
    if is_parquet and path.suffix:
        raise InputError(
            f"cannot use {path}: it is Parquet, but by its name it could be a copy of another "
            "part; end its name with .parquet, or move it out of the folder"
        )
    return is_parquet


def _cells(folders: Path) -> dict[str, str]:
    names = (name.encode(errors="replace").decode() for name in folders.parts)
    pairs = (name.split("=", 1) for name in names if "=" in name)
    return {unquote(key): "" if value == _HIVE_NULL else unquote(value) for key, value in pairs}
