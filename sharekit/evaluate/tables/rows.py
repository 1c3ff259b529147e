"""The tables under comparison, as arrays with the same columns and the same category codes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sharekit.encoding.frame import Frame
from sharekit.errors import InputError

MIN_ROWS = 30
NO_FAMILY = -1

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]

_LARGEST = 1e37


@dataclass(frozen=True)
class Columns:
    names: tuple[str, ...]
    vocabularies: tuple[tuple[str, ...] | None, ...]
    """None for a number."""
    label: str | None
    families: tuple[str, ...]
    """The commonest come first."""
    is_attack: Flags
    """For each family."""


@dataclass(frozen=True)
class Rows:
    columns: Columns
    values: Floats
    """Features × rows: numbers, and categories as their codes. NaN is missing."""
    families: Indices
    times: NDArray[np.uint64]
    """A hash of each row's timestamps; zero where the tables have none."""
    weights: Floats | None = None
    """Where common families were thinned: how many rows each of these stands for."""

    def __len__(self) -> int:
        return len(self.families)

    def __getitem__(self, chosen: Indices | Flags | slice) -> Self:
        if isinstance(chosen, slice):
            values = self.values[:, chosen]
        else:
            # Indexing would lay the result out by rows, and slow all work on its features.
            values = self.values.take(np.flatnonzero(chosen) if chosen.dtype == bool else chosen, 1)
        weights = None if self.weights is None else self.weights[chosen]
        return type(self)(self.columns, values, self.families[chosen], self.times[chosen], weights)

    def __add__(self, other: Self) -> Self:
        return self.joined([self, other])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            parts[0].columns,
            np.hstack([part.values for part in parts]),
            np.concatenate([part.families for part in parts]),
            np.concatenate([part.times for part in parts]),
        )

    def sample(self, most: int, rng: np.random.Generator) -> Self:
        """Rows that stand for more are drawn more often, and then count as one."""
        if self.weights is None or len(self) <= most:
            return self if len(self) <= most else self[at_most(most, len(self), rng)]
        chosen = np.argpartition(rng.exponential(size=len(self)) / self.weights, most)[:most]
        return replace(self[np.sort(chosen)], weights=None)

    @property
    def varies(self) -> bool:
        return any(np.ptp(values.view(np.uint32)) for values in self.values)

    def as_table(self) -> pa.Table:
        arrays = [*map(np.ascontiguousarray, self.values), self.families, self.times]
        return pa.table(arrays, names=list(map(str, range(len(arrays)))))

    @classmethod
    def of_table(cls, columns: Columns, table: pa.Table) -> Self:
        """From what `as_table` made, which may have gained columns at its end."""
        *values, families, times = (c.to_numpy() for c in table.columns[: len(columns.names) + 2])
        return cls(columns, np.array(values), families, times)

    def hashes(self, features: Sequence[int] | None = None) -> NDArray[np.uint64]:
        """Equal for rows that are equal in these features."""
        hashes = np.zeros(len(self), np.uint64)
        for feature in range(len(self.values)) if features is None else features:
            hashes ^= self.values[feature].view(np.uint32)
            hashes *= np.uint64(0x9E3779B97F4A7C15)
            hashes ^= hashes >> np.uint64(29)
        return hashes


def at_most(most: int, population: int, rng: np.random.Generator) -> Indices:
    """A random choice of indices, in order."""
    return np.sort(rng.choice(population, min(most, population), replace=False))


class Alignment:
    """The first frame is the real one, whose features the others must have.

    A category that none of the frames has, but only a later part of a table, counts as missing.
    """

    def __init__(self, frames: Sequence[Frame]) -> None:
        real = frames[0]
        # A JSON table has no column for a key that none of its rows happens to have.
        rare = [name for name in real.features if real.values[name].isna().mean() > 0.5]
        self._rare = real.values[rare].iloc[:0].copy()
        frames = list(map(self._with_rare_columns, frames))
        for frame in frames:
            _check(frame, real)
        self._timestamps = shared_timestamps(frames)
        vocabularies = tuple(
            _vocabulary([frame.values[name] for frame in frames])
            if isinstance(real.values[name].dtype, pd.CategoricalDtype)
            else None
            for name in real.features
        )
        families = _vocabulary([frame.families() for frame in frames] if real.label else [])
        is_attack = np.array([not real.is_harmless(family) for family in families], bool)
        self.columns = Columns(real.features, vocabularies, real.label, families, is_attack)

    def rows_of(self, frame: Frame) -> Rows:
        frame, columns = self._with_rare_columns(frame), self.columns
        families = np.full(len(frame.values), NO_FAMILY)
        if columns.label:
            families = _codes(frame.families(), columns.families)
        times = _time_hashes(frame.values[self._timestamps])
        return Rows(columns, _values(frame, columns), families, times)

    def _with_rare_columns(self, frame: Frame) -> Frame:
        absent = [name for name in self._rare if name not in frame.values]
        empty = self._rare[absent].reindex(frame.values.index)
        return replace(frame, values=frame.values.join(empty)) if absent else frame


def align(frames: Sequence[Frame]) -> list[Rows]:
    return list(map(Alignment(frames).rows_of, frames))


def shared_timestamps(frames: Sequence[Frame]) -> list[str]:
    return [name for name in frames[0].timestamps if all(name in f.values for f in frames)]


def _time_hashes(times: pd.DataFrame) -> NDArray[np.uint64]:
    if times.empty:
        return np.zeros(len(times), np.uint64)
    return np.asarray(pd.util.hash_pandas_object(times.round(6), index=False), np.uint64)


def _check(frame: Frame, real: Frame) -> None:
    if not real.features:
        raise InputError(
            f"cannot evaluate {real.name}: it has no column but labels, times and identifiers"
        )
    needed = [*real.features, *([real.label] if real.label else [])]
    if missing := [name for name in needed if name not in frame.values]:
        listed = ", ".join(map(repr, missing[:5])) + ", ..." * (len(missing) > 5)
        raise InputError(
            f"cannot compare {frame.name} with {real.name}: it lacks {len(missing)} of that "
            f"table's columns ({listed}); give tables with the same columns"
        )
    if len(frame.values) < MIN_ROWS:
        raise InputError(
            f"cannot evaluate with {frame.name}: it has {len(frame.values)} row(s), too few for "
            f"any test to mean something; give at least {MIN_ROWS}, or --anonymized for a table "
            "that `anonymize` made"
        )
    numbers = real.values[list(real.features)].select_dtypes("number")
    lost = [n for n in numbers if frame.values[n].isna().all() and numbers[n].notna().mean() > 0.9]
    if real.label and not frame.label:
        lost.append(real.label)
    if lost:
        raise InputError(
            f"cannot compare {frame.name} with {real.name}: its column {lost[0]!r} is empty or "
            "holds another kind of value; give tables with the same columns"
        )


def _vocabulary(columns: Sequence["pd.Series[Any]"]) -> tuple[str, ...]:
    """Every value that occurs, the commonest first.

    All the tables count alike, or a value's code would tell which table has it.
    """
    counts: Counter[str] = Counter()
    for column in columns:
        counts += Counter({str(value): count for value, count in column.value_counts().items()})
    return tuple(sorted(counts, key=lambda value: (-counts[value], value)))


def _codes(column: "pd.Series[Any]", vocabulary: Sequence[str]) -> Indices:
    positions = pd.Index(vocabulary).get_indexer(column.cat.categories.astype(str))
    return np.append(positions, -1)[column.cat.codes.to_numpy()].astype(np.int64)


def _values(frame: Frame, columns: Columns) -> Floats:
    values = np.empty((len(columns.names), len(frame.values)), np.float32)
    for row, name, vocabulary in zip(values, columns.names, columns.vocabularies, strict=True):
        if vocabulary is None:
            # Adding zero turns -0 into 0, so that equal numbers have equal bits.
            row[:] = frame.values[name].to_numpy().clip(-_LARGEST, _LARGEST) + 0.0
            row[np.isnan(row)] = np.nan
        else:
            codes = _codes(frame.values[name], vocabulary)
            row[:] = np.where(codes < 0, np.nan, codes)
    return values
