"""The series under comparison, as records with the same columns and codes, end to end."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from sharekit.encoding.frame import Frame
from sharekit.encoding.sampled import Limit
from sharekit.errors import InputError
from sharekit.evaluate.tables.rows import MIN_ROWS, Alignment, Floats, Indices, Rows, at_most
from sharekit.ingest.spool import KEY, Piles, keys_of

GAP = "gap (s)"
PART = Limit(rows=600_000, cells=8_000_000)
_TIME = "time"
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
        return _positions(self.lengths)

    def about(self, records: int) -> int:
        """How many series have about that many records, or all."""
        return min(len(self) * records // len(self.records) + 1, len(self))

    def with_about(self, records: int, rng: np.random.Generator) -> Self:
        """Whole series, chosen at random, with about that many records at most."""
        if len(self.records) <= records:
            return self
        return self[at_most(self.about(records), len(self), rng)]


def require_enough(name: str, count: int) -> None:
    if count < MIN_ROWS:
        raise InputError(
            f"cannot evaluate with {name}: it has {count} series, too few for any test to mean "
            f"something; give at least {MIN_ROWS}"
        )


def from_frames(
    frames: Sequence[Frame],
    heading: str,
    max_length: int,
    parts: Sequence[Iterable[Frame]] | None = None,
) -> list[Iterator[Sequences]]:
    """For each table, its series in parts, of which each is a random sample.

    The first frame is the real one, and `parts` are the frames' own. Series are ordered and cut
    as synthesis does it.
    """
    real = frames[0]
    key = real.column_called(heading)
    for frame in frames:
        if key is None or key not in frame.values:
            raise InputError(f"{frame.name} has no column {heading!r}; name one with --series")
    assert key is not None
    clock = next((name for name in real.timestamps if name != key), None)
    features = tuple(name for name in real.features if name != key)
    alignment = Alignment([replace(real, features=features), *frames[1:]])
    with_codes = _coder(list(map(alignment.rows_of, frames)))

    def records(part: Frame) -> pa.Table:
        names = part.text.columns[key]
        times = part.values[clock] if clock in part.values else np.zeros(len(part.values))
        table = alignment.rows_of(part).as_table().append_column(_TIME, [np.asarray(times)])
        table = table.append_column(KEY, [keys_of(names.texts)[names.indices]])
        return _cut(table.filter(part.values[key].notna().to_numpy()), max_length)[0]

    def series(own: Iterable[Frame]) -> Iterator[Sequences]:
        for part in Piles(PART.rows_for(len(features)), map(records, own)):
            table, lengths = _cut(part, max_length)
            found = Sequences(with_codes(Rows.of_table(alignment.columns, table)), lengths)
            if clock is not None:
                gaps = np.diff(table[_TIME].to_numpy(), prepend=np.nan).astype(np.float32)
                gaps[found.firsts] = np.nan
                found = replace(found, records=_with_gaps(found.records, gaps))
            yield found

    return list(map(series, parts or [frame.parts() for frame in frames]))


def _cut(records: pa.Table, max_length: int) -> tuple[pa.Table, Indices]:
    """The earliest records of one series after another, and how many each has."""
    owners = pd.factorize(records[KEY].to_numpy())[0]
    order, lengths = np.lexsort((records[_TIME].to_numpy(), owners)), np.bincount(owners)
    return records.take(order[_positions(lengths) < max_length]), np.minimum(lengths, max_length)


def _positions(lengths: Indices) -> Indices:
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def _with_gaps(rows: Rows, gaps: Floats) -> Rows:
    names, vocabularies = (*rows.columns.names, GAP), (*rows.columns.vocabularies, None)
    columns = replace(rows.columns, names=names, vocabularies=vocabularies)
    return replace(rows, columns=columns, values=np.vstack([rows.values, gaps]))


def _coder(tables: list[Rows]) -> Callable[[Rows], Rows]:
    """Turns the numbers that are codes into categories, in place."""
    columns, codes = tables[0].columns, {}
    vocabularies = list(columns.vocabularies)
    for feature, vocabulary in enumerate(vocabularies):
        real = pd.Series(tables[0].values[feature]).dropna().unique()
        if vocabulary is None and len(real) <= _FEW_VALUES and (real % 1 == 0).all():
            seen = pd.Series(np.concatenate([t.values[feature] for t in tables])).value_counts()
            vocabularies[feature] = tuple(f"{value:.10g}" for value in seen.index)
            codes[feature] = seen.index
    columns = replace(columns, vocabularies=tuple(vocabularies))

    def with_codes(rows: Rows) -> Rows:
        for feature, values in codes.items():
            found = values.get_indexer(pd.Index(rows.values[feature]))
            rows.values[feature] = np.where(found < 0, np.nan, found)
        return replace(rows, columns=columns)

    return with_codes
