"""The public data sets that several studies read."""

from typing import Any

from numpy.typing import NDArray

from sharekit.encoding.frame import Frame, read_frame
from sharekit.errors import InputError
from sharekit.ingest.arrays import opened_arrays
from sharekit.studies.results import Setting

TABLES = {
    "KDDTrain+": "nsl-kdd/KDDTrain+.txt",
    "KDDTest+": "nsl-kdd/KDDTest+.txt",
    "CIC-IDS Tuesday": "flows/cicids2017_tuesday_balanced.csv",
    "CIC-IDS web": "flows/cicids2017_webattacks_balanced.csv",
    "UNSW-NB15": "flows/unsw-nb15_1_head_header.csv",
}


def table(setting: Setting, name: str, *, like: Frame | None = None) -> Frame:
    return read_frame(setting.file(TABLES[name]), like=like)


def images(setting: Setting, name: str, *keys: str) -> list[NDArray[Any]]:
    path = setting.file(f"images/{name}.npz")
    with opened_arrays(path) as arrays:
        if missing := [key for key in keys if key not in arrays]:
            raise InputError(
                f"{path} has no array {missing[0]}; docs/studies.md describes the file"
            )
        return [arrays[key] for key in keys]
