"""Images, or any records, in NumPy's .npy and .npz files."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharekit.errors import InputError, UsageError
from sharekit.files import atomic_write

MAX_UNPACKED_BYTES = 8 << 30
# Names of the records, each with the names that their labels go by.
_USUAL_NAMES = {
    "x_train": ("y_train",),
    "train_images": ("train_labels",),
    "x": ("y", "labels"),
    "images": ("labels", "y"),
    "data": ("labels", "target", "y"),
}


@dataclass(frozen=True)
class Arrays:
    records: NDArray[Any]
    labels: NDArray[Any] | None = None
    keys: tuple[str, str] = ("x", "y")
    notes: tuple[str, ...] = ()

    def write(self, path: Path, kept: NDArray[np.bool_]) -> None:
        parts = zip(self.keys, (self.records, self.labels), strict=True)
        arrays: dict[str, Any] = {key: part[kept] for key, part in parts if part is not None}
        with atomic_write(path, owner_only=True) as file:
            np.savez_compressed(file, **arrays)


def holds_arrays(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz")


def check_array_output(path: Path) -> None:
    if path.suffix.lower() != ".npz":
        raise UsageError(f"cannot write arrays to {path}; give a name that ends in .npz")


def read_arrays(path: Path, label: str | None = None) -> Arrays:
    """`label` names an array in the same file, or a .npy file."""
    with opened_arrays(path) as arrays:
        keys = {key.casefold(): key for key in arrays}
        usual = next((name for name in _USUAL_NAMES if name in keys), None)
        deep = [keys[usual]] if usual else [key for key in arrays if arrays[key].ndim > 2]
        if (len(arrays) > 1 and len(deep) != 1) or not arrays:
            raise InputError(
                f"cannot tell which array of {path} holds the records "
                f"({', '.join(list(arrays)[:10])}); name it x"
            )
        key = deep[0] if deep else next(iter(arrays))
        records = arrays[key]
        notes = (f"Read the array {key} of {path}.",) if len(arrays) > 2 else ()
        if label is not None and label.casefold() not in keys:
            if not holds_arrays(Path(label)):
                raise InputError(
                    f"{path} has no array {label!r}; give --label one of its arrays "
                    f"({', '.join(list(arrays)[:10])}), or a .npy file"
                )
            return Arrays(records, _labels(read_arrays(Path(label)).records), (key, "y"), notes)
        wanted = (label.casefold(),) if label else _USUAL_NAMES.get(usual or "", ("y", "labels"))
        others = [other for other in arrays if other != key]
        named = [keys[name] for name in wanted if name in keys] or others * (len(others) == 1)
        if not named:
            return Arrays(records, None, (key, "y"), notes)
        return Arrays(records, _labels(arrays[named[0]]), (key, named[0]), notes)


@contextmanager
def opened_arrays(path: Path) -> Iterator[Mapping[str, NDArray[Any]]]:
    """A file's arrays by name, each read when it is asked for. A .npy file's is called x."""
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                yield {"x": loaded}
                return
            members = loaded.zip.infolist()
            if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path} unpacks to more than 8 GB; split it")
            if not all(member.filename.endswith(".npy") for member in members):
                raise ValueError
            yield loaded
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or holds Python objects"
        raise InputError(f"cannot read {path}: {cause}; give arrays saved by NumPy") from error


def _labels(array: NDArray[Any]) -> NDArray[Any]:
    """One for each record, from a column or from one-hot rows too."""
    if array.ndim == 2:
        array = array[:, 0] if array.shape[1] == 1 else array.argmax(axis=1)
    return array.astype(str) if array.dtype.kind == "S" else array
