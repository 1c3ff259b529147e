"""The series under comparison, as records with the same columns and codes, end to end."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from sharekit.encoding.frame import Frame
from sharekit.errors import InputError
from sharekit.evaluate.tables.rows import MIN_ROWS, Floats, Indices, Rows, align, at_most

GAP = "gap (s)"
# A column of no more whole numbers than this holds codes, such as a log's event numbers.
_FEW_VALUES = 32


@dataclass(frozen=True)
class Sequences:
    records: Rows
    lengths: Indices

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, chosen: Indices) -> Self:
        part = replace(self, lengths=self.lengths[chosen])
        rows = np.repeat(self.firsts[chosen], part.lengths) + part.positions
        return replace(part, records=self.records[rows])

    @property
    def firsts(self) -> Indices:
        return np.cumsum(self.lengths) - self.lengths

    @property
    def positions(self) -> Indices:
        """Each record's, within its series."""
        return np.arange(self.lengths.sum()) - np.repeat(self.firsts, self.lengths)

    def with_about(self, records: int, rng: np.random.Generator) -> Self:
        """Whole series, chosen at random, with about that many records at most."""
        if len(self.records) <= records:
            return self
        return self[at_most(len(self) * records // len(self.records) + 1, len(self), rng)]


def require_enough(name: str, count: int) -> None:
    if count < MIN_ROWS:
        raise InputError(
            f"cannot evaluate with {name}: it has {count} series, too few for any test to mean "
            f"something; give at least {MIN_ROWS}"
        )


def from_frames(frames: Sequence[Frame], heading: str, max_length: int) -> list[Sequences]:
    """The first frame is the real one. Series are ordered and cut as synthesis does it."""
    real = frames[0]
    key = real.column_called(heading)
    for frame in frames:
        if key is None or key not in frame.values:
            raise InputError(f"{frame.name} has no column {heading!r}; name one with --series")
    assert key is not None
    clock = next((name for name in real.timestamps if name != key), None)
    features = tuple(name for name in real.features if name != key)
    frames = [replace(real, features=features), *frames[1:]]
    found = []
    for frame, rows in zip(frames, _with_codes(align(frames)), strict=True):
        owners = pd.factorize(frame.cells[key].where(frame.values[key].notna()))[0]
        times = frame.values[clock].to_numpy() if clock in frame.values else np.zeros(len(owners))
        order = np.lexsort((times, owners))
        order = order[owners[order] >= 0]
        if clock is not None:
            gaps = np.full(len(owners), np.nan, np.float32)
            follows = np.diff(owners[order]) == 0
            gaps[order[1:][follows]] = np.diff(times[order])[follows]
            rows = _with_gaps(rows, gaps)
        whole = Sequences(rows, np.bincount(owners[order]))
        require_enough(frame.name, len(whole))
        kept = order[whole.positions < max_length]
        found.append(Sequences(rows[kept], np.minimum(whole.lengths, max_length)))
    return found


def _with_gaps(rows: Rows, gaps: Floats) -> Rows:
    names, vocabularies = (*rows.columns.names, GAP), (*rows.columns.vocabularies, None)
    columns = replace(rows.columns, names=names, vocabularies=vocabularies)
    return replace(rows, columns=columns, values=np.vstack([rows.values, gaps]))


def _with_codes(tables: list[Rows]) -> list[Rows]:
    columns = tables[0].columns
    vocabularies = list(columns.vocabularies)
    for feature, vocabulary in enumerate(vocabularies):
        real = pd.Series(tables[0].values[feature]).dropna().unique()
        if vocabulary is None and len(real) <= _FEW_VALUES and (real % 1 == 0).all():
            seen = pd.Series(np.concatenate([t.values[feature] for t in tables])).value_counts()
            vocabularies[feature] = tuple(f"{value:.10g}" for value in seen.index)
            for table in tables:
                codes = seen.index.get_indexer(pd.Index(table.values[feature]))
                table.values[feature] = np.where(codes < 0, np.nan, codes)
    columns = replace(columns, vocabularies=tuple(vocabularies))
    return [replace(table, columns=columns) for table in tables]
