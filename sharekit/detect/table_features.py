"""How a table's rows become a network's inputs. The scales and vocabularies are the raw data's."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, model_validator

from sharekit.errors import InputError
from sharekit.ingest.schema import Document, name_key
from sharekit.privacy.tensors import tf

MAX_COLUMNS = 2_000
MAX_WIDTH = 20_000
_MAX_VALUES = 100
# In units of a column's range: how far a new value may count, and what a first gap counts for.
_FARTHEST, _FIRST_GAP = 3.0, 1.5
_PORT = re.compile(r"(?i:^(s|d|ds|src|dst|dest|source|destination|.*[\W_])?port$)|[a-z]Port$")
_PORT_ALIASES = {"sp", "dp", "srcpt", "dstpt", "idorigp", "idrespp"}
_FIRST_UNASSIGNED_PORT = 1_024
_PASSING_PORT = "1024 or above"


class _Number(Document):
    """On a logarithmic scale, as a part of its range. Z-scores would let rare values drown all."""

    kind: Literal["number"] = "number"
    name: str
    median: float = Field(ge=-100, le=100)
    span: float = Field(ge=1e-30, le=200)
    has_gaps: bool

    @classmethod
    def learn(cls, name: str, cells: "pd.Series[Any]") -> "_Number":
        numbers = _numbers(cells).astype(np.float64)
        finite = numbers[np.isfinite(numbers)]
        logs = np.sign(finite) * np.log1p(np.abs(finite)) if len(finite) else np.zeros(1)
        span = float(np.ptp(logs))
        return cls(
            name=name,
            median=float(np.median(logs)),
            span=span if span > 1e-5 * np.abs(logs).max() + 1e-30 else 1.0,
            has_gaps=len(finite) < len(numbers),
        )

    def compact(self, cells: "pd.Series[Any]") -> NDArray[Any]:
        return _numbers(cells)

    def spell(self, value: float) -> str:
        return np.format_float_positional(np.float32(value), trim="-")


class _Category(Document):
    kind: Literal["category", "port"]
    name: str
    values: tuple[str, ...] = Field(max_length=_MAX_VALUES)
    shares: tuple[Annotated[float, Field(gt=0, le=1)], ...]
    """Of the training rows: for each value, then for a typical value that is not listed."""

    @model_validator(mode="after")
    def _has_a_share_for_each_value(self) -> "_Category":
        if len(self.shares) != len(self.values) + 1:
            raise ValueError("shares and values do not fit together")
        return self

    @classmethod
    def learn(cls, name: str, cells: "pd.Series[Any]", *, is_port: bool) -> "_Category":
        codes, texts = _texts(cells)
        counts = pd.Series(np.bincount(codes, minlength=len(texts))).groupby(texts).sum()
        if is_port:
            # A client's port is drawn at random, so only a much used high port names a service.
            passing = _is_high_port(counts.index) & (counts < max(0.01 * len(cells), 10))
            counts = counts.groupby(counts.index.where(~passing, _PASSING_PORT)).sum()
        counts = counts[counts > 0].sort_values(ascending=False, kind="stable")
        listed, others = counts.iloc[:_MAX_VALUES], counts.iloc[_MAX_VALUES:]
        shares = np.append(listed, others.mean() if len(others) else 0.5) / len(cells)
        kind: Literal["category", "port"] = "port" if is_port else "category"
        return cls(kind=kind, name=name, values=tuple(listed.index), shares=tuple(shares))

    def compact(self, cells: "pd.Series[Any]") -> NDArray[Any]:
        codes, texts = _texts(cells)
        if self.kind == "port":
            texts = texts.where(texts.isin(self.values) | ~_is_high_port(texts), _PASSING_PORT)
        return places_of(list(texts), self.values, len(self.values))[codes]

    def spell(self, value: float) -> str:
        return (*self.values, "(a rare value)")[int(value)] or "(missing)"


class TableFeatures(Document):
    kind: Literal["table"] = "table"
    columns: tuple[Annotated[_Number | _Category, Field(discriminator="kind")], ...] = Field(
        min_length=1, max_length=MAX_COLUMNS
    )

    @model_validator(mode="after")
    def _is_narrow_enough(self) -> "TableFeatures":
        if len(self.owners()) > MAX_WIDTH:
            raise ValueError(f"the columns make more than {MAX_WIDTH:,} inputs")
        return self

    @classmethod
    def learn(cls, table: pd.DataFrame, *, ports_name_services: bool) -> "TableFeatures":
        columns: list[_Number | _Category] = []
        for heading, cells in table.items():
            name = str(heading)
            if cells.dtype.kind in "mM":
                continue
            if ports_name_services and (
                _PORT.search(name.strip()) or name_key(name) in _PORT_ALIASES
            ):
                columns.append(_Category.learn(name, cells, is_port=True))
            elif cells.dtype.kind in "biuf":
                columns.append(_Number.learn(name, cells))
            else:
                columns.append(_Category.learn(name, cells, is_port=False))
        try:
            return cls(columns=tuple(columns))
        except ValueError as error:
            raise InputError(
                f"it has {len(columns):,} columns to learn from; give from 1 to {MAX_COLUMNS:,}, "
                f"with at most {MAX_WIDTH:,} common values among them"
            ) from error

    def compact(self, table: Any) -> NDArray[np.float32]:
        """One number for each cell: its own value, or its category's place."""
        if not isinstance(table, pd.DataFrame):
            raise InputError("it holds images, but the detector learned a table; give a table")
        places = {name_key(str(name)): place for place, name in enumerate(table)}
        places |= {str(name): place for place, name in enumerate(table)}
        rows = np.empty((len(table), len(self.columns)), np.float32)
        for index, column in enumerate(self.columns):
            place = places.get(column.name, places.get(name_key(column.name)))
            if place is None:
                raise InputError(
                    f"it has no column {column.name!r}, which the detector learned from; "
                    "give a table with the same columns"
                )
            rows[:, index] = column.compact(table.iloc[:, place])
        return rows

    def expand(self, rows: tf.Tensor) -> tf.Tensor:
        """Compact rows as centred inputs: numbers, marks of their gaps, and one-hot categories."""
        numbers, categories = self._of(_Number), self._of(_Category)
        parts = []
        if numbers:
            raw = tf.gather(rows, list(numbers), axis=1)
            median, span, has_gaps = np.array(
                [(n.median, n.span, n.has_gaps) for n in numbers.values()], np.float32
            ).T
            scaled = (tf.sign(raw) * tf.math.log1p(tf.abs(raw)) - median) / span
            scaled, finite = tf.clip_by_value(scaled, -_FARTHEST, _FARTHEST), tf.math.is_finite(raw)
            parts.append(tf.where(finite, scaled, _FIRST_GAP * (1 - has_gaps)))
            parts.append(tf.cast(~tf.gather(finite, np.flatnonzero(has_gaps), axis=1), tf.float32))
        for index, category in categories.items():
            one_hot = tf.one_hot(tf.cast(rows[:, index], tf.int32), len(category.shares))
            parts.append(one_hot - np.array(category.shares, np.float32))
        return tf.concat(parts, axis=1)

    def owners(self) -> list[int]:
        """The column behind each input."""
        numbers, categories = self._of(_Number), self._of(_Category)
        gaps = [index for index, number in numbers.items() if number.has_gaps]
        return [*numbers, *gaps, *(i for i, column in categories.items() for _ in column.shares)]

    def rarities(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        """For each cell of a category, minus the logarithm of its value's share; else zero."""
        rarities = np.zeros_like(rows)
        for index, category in self._of(_Category).items():
            rarities[:, index] = -np.log(category.shares)[rows[:, index].astype(np.intp)]
        return rarities

    def name(self, column: int) -> str:
        return self.columns[column].name

    def spell(self, column: int, value: float) -> str:
        return self.columns[column].spell(value)

    def is_ordered(self, column: int) -> bool:
        return self.columns[column].kind == "number"

    @property
    def size(self) -> int:
        return len(self.columns)

    def _of(self, kind: type) -> dict[int, Any]:
        return {i: column for i, column in enumerate(self.columns) if isinstance(column, kind)}


def _numbers(cells: "pd.Series[Any]") -> NDArray[np.float32]:
    if cells.dtype.kind not in "biuf":
        cells = pd.to_numeric(cells.astype(object), errors="coerce")
    with np.errstate(over="ignore"):
        return cells.to_numpy(np.float32, na_value=np.nan)


def _texts(cells: "pd.Series[Any]") -> tuple[NDArray[np.intp], "pd.Index[str]"]:
    """Codes into texts, which are the same whether 80 was read as a number or as a word."""
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    return codes, pd.Index([text_of(value) for value in values], dtype=object)


def text_of(value: Any) -> str:
    if pd.isna(value):
        return ""
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def places_of(texts: Sequence[str], known: Sequence[str], otherwise: int) -> NDArray[np.int64]:
    """Where each text is among the known ones, in another letter case if need be."""
    places = {value.casefold(): place for place, value in enumerate(known)}
    places |= {value: place for place, value in enumerate(known)}
    return np.array([places.get(t, places.get(t.casefold(), otherwise)) for t in texts], np.int64)


def _is_high_port(texts: "pd.Index[str]") -> NDArray[np.bool_]:
    return np.asarray(pd.to_numeric(texts.to_numpy(), errors="coerce") >= _FIRST_UNASSIGNED_PORT)
