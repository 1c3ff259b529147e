"""The one table reader: a file or DataFrame as a stream of chunks of text columns."""

import gzip
import io
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from sharekit.errors import InputError
from sharekit.ingest.layout import (
    Delimiter,
    Format,
    Layout,
    Match,
    MismatchError,
    known_extension,
    match_names,
    match_width,
)
from sharekit.ingest.schema import Schema
from sharekit.ingest.text import CHUNK_ROWS, TextChunk, read_text

_Reading = tuple[Format, Delimiter, Match, Iterator[TextChunk]]


@dataclass(frozen=True)
class Table:
    name: str
    schema: Schema
    layout: Layout
    notes: tuple[str, ...]
    chunks: Iterator[TextChunk]


@contextmanager
def open_table(
    source: Path | pd.DataFrame, schemas: Sequence[Schema], *, label: str | None = None
) -> Iterator[Table]:
    """Recognise a table by one of the schemas. Its chunks can be read until the block ends."""
    name = "the DataFrame" if isinstance(source, pd.DataFrame) else str(source)
    try:
        with ExitStack() as stack:
            if isinstance(source, pd.DataFrame):
                starts = range(0, len(source), CHUNK_ROWS)
                frames = (source.iloc[start : start + CHUNK_ROWS] for start in starts)
                reading = _read_frames("csv", list(source.columns), frames, schemas, label)
            else:
                reading = _read_file(stack.enter_context(source.open("rb")), schemas, label)
            form, delimiter, match, chunks = reading
            layout = Layout(
                format=form,
                delimiter=delimiter,
                extension=known_extension(Path(name)),
                headings=match.headings,
                row_number_heading=match.row_number_heading,
            )
            yield Table(name, match.schema, layout, match.notes, chunks)
    except MismatchError as error:
        raise InputError(f"cannot use {name}: {error}") from error
    except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or "it is damaged or cut short"
        raise InputError(f"cannot read {name}: {cause}; give the path of a whole table") from error
    finally:
        pa.default_memory_pool().release_unused()


def _read_file(file: io.BufferedReader, schemas: Sequence[Schema], label: str | None) -> _Reading:
    magic = file.peek(4)[:4]
    if magic != b"PAR1":
        is_gzip = magic[:2] == b"\x1f\x8b"
        return read_text(gzip.GzipFile(fileobj=file) if is_gzip else file, schemas, label)
    parquet = pyarrow.parquet.ParquetFile(file)
    names = [name for name in parquet.schema_arrow.names if not name.startswith("__index_level")]
    batches = parquet.iter_batches(CHUNK_ROWS, columns=names)
    frames = (batch.to_pandas(ignore_metadata=True) for batch in batches)
    return _read_frames("parquet", names, frames, schemas, label)


def _read_frames(
    form: Format,
    names: Sequence[object],
    frames: Iterable[pd.DataFrame],
    schemas: Sequence[Schema],
    label: str | None,
) -> _Reading:
    if names == list(range(len(names))):
        match = match_width(list(range(len(names))), schemas, label)
    else:
        match = match_names(list(map(str, names)), schemas, label)
    chunks = (TextChunk([_as_text(f.iloc[:, i]) for i in match.positions]) for f in frames)
    return form, ",", match, chunks


def _as_text(column: "pd.Series[Any]") -> pa.DictionaryArray:
    """One odd cell can change a column's type, so a cell's text must not depend on that type."""
    # Arrow tells values apart by their bits, where pandas would let -0.0 stand for every zero.
    cells = column if column.dtype.kind in "iuf" else column.astype(str)
    encoded = pa.table({"cells": cells})["cells"].combine_chunks()
    encoded = encoded.dictionary_encode(null_encoding="encode")
    values = encoded.dictionary.to_pylist()
    texts = ["" if value is None else str(value).removesuffix(".0") for value in values]
    return pa.DictionaryArray.from_arrays(encoded.indices, pa.array(texts, pa.string()))
