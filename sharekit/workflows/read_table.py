"""`read_table`: a release, or any other table, ready for a detector to learn from."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from sharekit.encoding.frame import Frame, read_frame
from sharekit.errors import InputError, UsageError
from sharekit.evaluate.tables.guarantee import MAX_STATEMENT_BYTES, Claim
from sharekit.ingest.table import Source, paths_of


@dataclass(frozen=True, repr=False, eq=False)
class Dataset:
    """A table in memory. Reading adds no privacy: it is as sensitive as its file."""

    table: pd.DataFrame
    """Numbers are floats, times seconds since 1970, and the rest categoricals. NaN is missing."""
    features: pd.DataFrame
    """The columns to learn from: no label or column that gives it away, identifier or time."""
    labels: pd.DataFrame | None
    """Each row's `label`, its `family` and `is_attack`. None if the table has no label."""
    statement: dict[str, Any] | None
    """The privacy statement beside the file. It is the sender's word, and is not signed."""
    notes: tuple[str, ...]
    """Remarks on the file, such as lines that were skipped."""
    _frame: Frame


def read_table(
    data: Source,
    *,
    like: Dataset | None = None,
    schema: str | Path | None = None,
    label: str | None = None,
    header: bool | None = None,
) -> Dataset:
    """Read a table in any format that the commands read, with its statement if it has one.

    A built-in schema gives the columns its own names. With `like`, the table gets another's names,
    types, spellings and features, as test rows need to fit a detector trained on a release.
    """
    if like is not None and schema is not None:
        raise UsageError("`like` brings its own schema; leave out one of the two")
    paths = paths_of(data)
    claim = Claim.beside(paths[0]) if len(paths) == 1 else None
    if label is None and claim:
        label = claim.label
    other = like._frame if like else None
    frame = read_frame(data, schema=schema, label=label, like=other, header=header)
    if like is None:
        invented = set(map(frame.column_called, claim.invented if claim else ()))
        features = [name for name in frame.features if name not in invented]
    else:
        features = list(like.features.columns)
    if missing := [name for name in features if name not in frame.values]:
        raise InputError(
            f"{frame.name} lacks {len(missing)} of the other table's features, starting with "
            f"{missing[0]!r}; give tables with the same columns, or read it without `like`"
        )
    statement = _statement_beside(paths[0]) if claim else None
    return Dataset(
        frame.values, frame.values[features], _labels_of(frame), statement, frame.notes, frame
    )


def _labels_of(frame: Frame) -> pd.DataFrame | None:
    if frame.label is None:
        return None
    labels = frame.values[frame.label]
    return pd.DataFrame(
        {"label": labels, "family": frame.families(), "is_attack": frame.is_attack()}
    )


def _statement_beside(release: Path) -> dict[str, Any]:
    with Path(f"{release}.privacy.json").open("rb") as file:
        return dict(json.loads(file.read(MAX_STATEMENT_BYTES)))
