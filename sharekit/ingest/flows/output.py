"""Blocks of columns as a CSV file, a Parquet file or a DataFrame. There is always a first block."""

import gzip
import itertools
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from sharekit.errors import UsageError
from sharekit.files import atomic_write
from sharekit.ingest.capture.overlap import overlapped
from sharekit.ingest.flows.columns import Addresses, Block, Column, Names
from sharekit.ingest.flows.spelling import spell

if TYPE_CHECKING:
    import pandas as pd

_BLOCKS_PER_ROW_GROUP = 16


def check_format(path: Path) -> None:
    if not path.name.lower().endswith((".csv", ".csv.gz", ".parquet")):
        raise UsageError(f"cannot write {path} in that format; use .csv, .csv.gz or .parquet")


def write_file(path: Path, blocks: Iterable[Block]) -> None:
    check_format(path)
    with atomic_write(path, owner_only=True) as file:
        write_into(file, path, blocks)


def write_into(file: BinaryIO, path: Path, blocks: Iterable[Block]) -> None:
    """In the format that the path's name asks for."""
    if path.suffix.lower() == ".parquet":
        _write_parquet(file, blocks)
        return
    compress = path.suffix.lower() == ".gz"
    with gzip.GzipFile("", "wb", 1, file, mtime=0) if compress else nullcontext(file) as out:
        write_csv(out.write, blocks)


def write_csv(write: Callable[[bytes | memoryview], object], blocks: Iterable[Block]) -> None:
    blocks = iter(blocks)
    first = next(blocks)
    write(",".join(first).encode() + b"\n")
    for lines in overlapped(_lines, itertools.chain([first], blocks)):
        write(lines)


def _lines(block: Block) -> memoryview:
    return spell(map(_quoted, block.values())).data


def to_frame(blocks: Iterable[Block]) -> "pd.DataFrame":
    import pyarrow as pa

    table = pa.concat_tables(map(_to_arrow, blocks))
    plain = [(f.name, getattr(f.type, "value_type", f.type)) for f in table.schema]
    frame: pd.DataFrame = table.cast(pa.schema(plain)).to_pandas()
    return frame


def read_back(path: Path) -> "pd.DataFrame":
    import pandas as pd

    if path.suffix.lower() == ".parquet":
        return pd.read_parquet(path)
    return pd.read_csv(path, dtype={"label": str}, na_filter=False)


def _quoted(column: Column) -> Column:
    # Only users' labels have other characters, so only they load the table writer's rules.
    if not isinstance(column, Names) or "".join(column.names).replace("_", "").isalnum():
        return column
    import pyarrow as pa

    from sharekit.ingest.formats.spelled import csv_cells

    return replace(column, names=csv_cells(pa.array(column.names, pa.string()), ",").to_pylist())


def _write_parquet(file: BinaryIO, blocks: Iterable[Block]) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    tables = map(_to_arrow, blocks)
    group = [next(tables)]
    schema = group[0].schema
    named = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    # Readers get plain strings, not categoricals that list every protocol there is.
    options = {"use_dictionary": named, "store_schema": False, "write_statistics": ["start"]}
    with pyarrow.parquet.ParquetWriter(file, schema, **options) as writer:
        while group := [*group, *itertools.islice(tables, _BLOCKS_PER_ROW_GROUP)]:
            writer.write_table(pa.concat_tables(group))
            group = []


def _to_arrow(block: Block) -> Any:
    """Built from buffers, since `pyarrow.array` would import pandas."""
    import pyarrow as pa

    def numbers(values: Any, dtype: type) -> Any:
        buffer = pa.py_buffer(np.array(values, dtype))
        return pa.Array.from_buffers(pa.from_numpy_dtype(dtype), len(values), [None, buffer])

    def strings(text: Any, offsets: Any) -> Any:
        buffers = [None, pa.py_buffer(np.array(offsets, np.int32)), pa.py_buffer(text)]
        return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)

    def convert(column: Column) -> Any:
        if isinstance(column, Addresses):
            lines = spell([column])
            is_end = lines == ord("\n")
            ends = np.flatnonzero(is_end)
            return strings(lines[~is_end], np.append(0, ends - np.arange(len(ends))))
        if isinstance(column, Names):
            encoded = [name.encode() for name in column.names]
            names = strings(b"".join(encoded), np.cumsum([0, *map(len, encoded)]))
            return pa.DictionaryArray.from_arrays(numbers(column.values, np.int32), names)
        if column.decimals:
            return numbers(column.values / 10**column.decimals, np.float64)
        return numbers(column.values, np.int64)

    return pa.Table.from_arrays([*map(convert, block.values())], names=[*block])
