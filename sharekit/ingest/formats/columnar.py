"""Parquet files and DataFrames, whose typed cells are read as text like any other's.

One odd cell can change a whole column's type, so a cell's text must not depend on that type.
"""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from sharekit.ingest.formats.reading import Reading, TextChunk
from sharekit.ingest.header import Expectation, is_numbering, judge_header
from sharekit.ingest.layout import Layout, MismatchError
from sharekit.ingest.matching import check_width
from sharekit.ingest.premises import Premise, Rows, sampled_places

_CHUNK_ROWS = 32_768
_CHUNK_CELLS = 1 << 20
# As pandas and Dask store their row numbers.
_UNNAMED_INDICES = ("__index_level", "__null_dask_index__")


class ParquetRows:
    """One file's columns, and then those that the names of its folders give."""

    def __init__(self, file: io.BufferedReader, folder_cells: Mapping[str, str]) -> None:
        # Left to itself, Arrow would hold all that it has read.
        self._file = pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16)
        fields = [f for f in self._file.schema_arrow if not f.name.startswith(_UNNAMED_INDICES)]
        self._own = [field.name for field in fields]
        self._added = {name: cell for name, cell in folder_cells.items() if name not in self._own}
        self.names = (*self._own, *self._added)
        self.types = [*(field.type for field in fields), *[pa.string()] * len(self._added)]
        self.count: int = self._file.metadata.num_rows
        check_width(len(self.names))

    def batches(self) -> Iterator[list[pa.Array]]:
        rows = _chunk_rows(self.names)
        for batch in self._file.iter_batches(rows, columns=self._own, use_threads=False):
            yield [*batch.columns, *(pa.repeat(cell, len(batch)) for cell in self._added.values())]


def read_parquet(rows: ParquetRows, expected: Expectation) -> Reading:
    layout = Layout(format="parquet", headings=rows.names)
    sample = partial(sampled_rows, rows.batches(), rows.count)
    return typed_reading(layout, len(rows.names), rows.batches(), sample, expected, rows.types)


def sampled_rows(batches: Iterable[list[pa.Array]], count: int) -> Rows:
    places, start = np.array(sampled_places(count), np.int64), 0
    rows: list[Sequence[str]] = []
    for batch in batches:
        inside = places[(places >= start) & (places < start + len(batch[0]))] - start
        rows += _as_rows(column.take(inside) for column in batch)
        start += len(batch[0])
    return rows


def _as_rows(columns: Iterable[Any]) -> Rows:
    return list(zip(*(as_text(column).to_pylist() for column in columns), strict=True))


def read_dataframe(frame: pd.DataFrame, expected: Expectation) -> Reading:
    names: list[object] = list(frame.columns)
    check_width(len(names))
    is_bare = names == list(range(len(names))) or expected.header is False
    layout = Layout(format="csv", headings=None if is_bare else tuple(map(str, names)))
    rows = _chunk_rows(names)
    parts = (frame.iloc[at : at + rows] for at in range(0, len(frame), rows))
    batches = ([column for _, column in part.items()] for part in parts)

    @cache
    def sample() -> Rows:
        return _as_rows(column for _, column in frame.iloc[sampled_places(len(frame))].items())

    return typed_reading(layout, len(names), batches, sample, expected, ())


def _chunk_rows(names: Sequence[object]) -> int:
    return min(_CHUNK_ROWS, _CHUNK_CELLS // max(len(names), 1))


def typed_reading(
    layout: Layout,
    width: int,
    batches: Iterator[Sequence[Any]],
    sample: Callable[[], Rows],
    expected: Expectation,
    types: Sequence[pa.DataType],
) -> Reading:
    if not width:
        raise MismatchError("it is empty; give a table with rows")
    chunks = (
        TextChunk([as_text(c).dictionary_encode() for c in batch], np.zeros(len(batch[0]), bool))
        for batch in batches
    )
    premises: list[Premise] = []
    if layout.headings is not None and not expected.guess_header:
        # A format holds its names apart, so the premises' noisy count is check enough.
        below = list if types else sample
        verdict, premises = judge_header(layout.headings, below, expected, typed=bool(types))
        if not verdict:
            raise MismatchError(
                "its column names could be a data row, and names are made public; read a file "
                "that has no header with header=None, or confirm the names with --header "
                "(header=True)"
            )
    is_nameless = not layout.headings or is_numbering([n for n in layout.headings if n.strip()])
    some = sample() if is_nameless else ()
    return Reading(layout, width, chunks, some, arrow_types=types, premises=premises)


def as_text(column: "pd.Series[Any] | pa.Array") -> pa.StringArray:
    """Each cell's text, which is empty for a missing one."""
    if isinstance(column, pd.Series):
        if isinstance(column.dtype, pd.CategoricalDtype):
            texts = pa.concat_arrays([as_text(pd.Series(column.cat.categories)), pa.array([""])])
            return texts.take(column.cat.codes.to_numpy(np.int64) % len(texts))
        if column.dtype == object or column.dtype.kind in "cm":
            return _objects_as_text(column.to_numpy(object))
        column = pa.chunked_array(pa.table({"cells": column})["cells"]).combine_chunks()
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_floating(column.type):
        numbers = np.asarray(column.to_numpy(zero_copy_only=False), np.float64)
        is_whole = (numbers == np.round(numbers)) & (abs(numbers) < 2**63)
        wholes = pa.array(np.where(is_whole, numbers, 0).astype(np.int64)).cast(pa.string())
        column = pc.if_else(
            np.isnan(numbers), "", pc.if_else(is_whole, wholes, column.cast(pa.string()))
        )
    elif pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
    elif pa.types.is_boolean(column.type):
        column = pc.if_else(column, "True", "False")
    elif pa.types.is_nested(column.type) or "binary" in str(column.type):
        return _objects_as_text(column.to_pylist())
    return column.cast(pa.string()).fill_null("")


def _objects_as_text(cells: Any) -> pa.StringArray:
    def text_of(cell: object) -> str:
        if cell is None or cell is pd.NA or cell is pd.NaT:
            return ""
        if isinstance(cell, datetime):
            return cell.strftime("%Y-%m-%d %H:%M:%S.%f%z")
        text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
        return text.encode(errors="replace").decode()

    is_float = np.array([isinstance(cell, float) for cell in cells], bool)
    floats = pa.array([cell for cell in cells if isinstance(cell, float)], pa.float64())
    texts = pa.array(list(map(text_of, cells)), pa.string())
    return pc.replace_with_mask(texts, is_float, as_text(floats))
