"""The one table reader: a file or DataFrame as a stream of chunks of text columns."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import cast, get_args

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from sharekit.errors import InputError
from sharekit.ingest.layout import (
    Delimiter,
    Format,
    Layout,
    Match,
    MismatchError,
    is_header,
    match_header,
    match_width,
)
from sharekit.ingest.schema import MAX_COLUMNS, Schema

CHUNK_ROWS = 8_192
MAX_LINE_CHARACTERS = 65_536
# A header, or the usual number of fields, must show within this many lines.
_HEAD_LINES = 100
_ARFF_ATTRIBUTE = re.compile(r"""\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))""", re.I)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_TEXT = pa.dictionary(pa.int32(), pa.string())


@dataclass(frozen=True)
class TextChunk:
    columns: list[pa.DictionaryArray]
    """In the schema's order, without nulls."""
    broken_lines: int = 0
    """Lines left out for a wrong number of fields or an unclosed quote."""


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
        if isinstance(source, pd.DataFrame):
            starts = range(0, len(source), CHUNK_ROWS)
            frames = (source.iloc[start : start + CHUNK_ROWS] for start in starts)
            yield _from_frames(name, "csv", list(source.columns), frames, schemas, label)
            return
        with source.open("rb") as file:
            magic = file.peek(4)[:4]
            if magic == b"PAR1":
                parquet = pyarrow.parquet.ParquetFile(file)
                names = [n for n in parquet.schema_arrow.names if not n.startswith("__index_level")]
                frames = (
                    batch.to_pandas(ignore_metadata=True)
                    for batch in parquet.iter_batches(CHUNK_ROWS, columns=names)
                )
                yield _from_frames(name, "parquet", list(names), frames, schemas, label)
            else:
                binary = gzip.GzipFile(fileobj=file) if magic[:2] == b"\x1f\x8b" else file
                yield _from_text(name, _lines(binary), schemas, label)
    except MismatchError as error:
        raise InputError(f"cannot use {name}: {error}") from error
    except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or "it is damaged or cut short"
        raise InputError(f"cannot read {name}: {cause}; give the path of a whole table") from error
    finally:
        pa.default_memory_pool().release_unused()


def _table(
    name: str, form: Format, match: Match, chunks: Iterator[TextChunk], delimiter: Delimiter = ","
) -> Table:
    layout = Layout(
        format=form,
        delimiter=delimiter,
        headings=match.headings,
        row_number_heading=match.row_number_heading,
    )
    return Table(name, match.schema, layout, match.notes, chunks)


def _match_names(names: list[str], schemas: Sequence[Schema], label: str | None) -> Match:
    """Names that are no header may be a data row read as one, so they are never passed on."""
    if is_header(names, schemas):
        return match_header(names, schemas, label)
    raise MismatchError(
        f"its column names are not those of {' or '.join(schema.name for schema in schemas)}; "
        "read a file that has no header with header=None, or pass a schema (see docs/schemas.md)"
    )


def _from_frames(
    name: str,
    form: Format,
    names: list[object],
    frames: Iterable[pd.DataFrame],
    schemas: Sequence[Schema],
    label: str | None,
) -> Table:
    if names == list(range(len(names))):
        match = match_width(list(range(len(names))), schemas, label)
    else:
        match = _match_names(list(map(str, names)), schemas, label)

    def as_text(column: "pd.Series[float]") -> pa.DictionaryArray:
        # Cell by cell, so that one odd cell cannot change how the others read.
        cells = column.astype(str) if column.dtype == object else column
        codes, values = pd.factorize(cells, use_na_sentinel=False)
        texts = [str(value).removesuffix(".0") for value in values]
        return pa.DictionaryArray.from_arrays(codes, pa.array(texts, pa.string()))

    chunks = (TextChunk([as_text(f.iloc[:, i]) for i in match.positions]) for f in frames)
    return _table(name, form, match, chunks)


def _lines(binary: io.BufferedReader | gzip.GzipFile) -> Iterator[str]:
    """The lines that hold anything, whatever the line ends."""
    # Only a byte-order mark is heeded: a guess from the rows would let one row change them all.
    encoding = "utf-16" if binary.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    text = io.TextIOWrapper(binary, encoding, errors="replace")
    while line := text.readline(MAX_LINE_CHARACTERS + 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise MismatchError(
                f"it has a line of over {MAX_LINE_CHARACTERS:,} characters; give a text table"
            )
        if line.strip(',;|\t \n"\x1a'):
            yield line.rstrip("\n")


def _from_text(
    name: str, lines: Iterator[str], schemas: Sequence[Schema], label: str | None
) -> Table:
    head = list(islice(lines, _HEAD_LINES))
    if not head:
        raise MismatchError("it is empty; give a table with rows")
    if 2 * sum(bool(_CONTROL.search(line)) for line in head) > len(head):
        raise MismatchError("it is not text; give a CSV, ARFF or Parquet table, plain or gzipped")
    if next((line for line in head if line[0] != "%"), "").lstrip().lower().startswith("@relation"):
        return _from_arff(name, chain(head, lines), schemas, label)

    def usual_width(delimiter: str) -> int:
        return Counter(len(_split(line, delimiter)) for line in head).most_common(1)[0][0]

    # On a tie the comma loses, since it may be the decimal mark.
    delimiter = cast(Delimiter, max(reversed(get_args(Delimiter)), key=usual_width))
    width = usual_width(delimiter)
    if width > 2 * MAX_COLUMNS:
        raise MismatchError(f"it has {width:,} columns; the limit is {MAX_COLUMNS}")
    rows = [_split(line, delimiter) for line in head]
    # Titles and notes above the table fill few of its columns.
    start = next((i for i, row in enumerate(rows) if 2 * sum(map(bool, row)) > width), 0)
    if is_header(rows[start], schemas):
        match = match_header(rows[start], schemas, label)
        start += 1
    else:
        start = 0
        match = match_width(list(range(width)), schemas, label)
    chunks = _parse(chain(head[start:], lines), delimiter, match.positions)
    return _table(name, "csv", match, chunks, delimiter)


def _from_arff(
    name: str, lines: Iterator[str], schemas: Sequence[Schema], label: str | None
) -> Table:
    names = []
    for line in islice(lines, 10_000):
        if line.strip().lower().startswith("@data"):
            break
        if found := _ARFF_ATTRIBUTE.match(line):
            names.append(found[1] or found[2] or found[3] or "")
    else:
        raise MismatchError("its ARFF header has no @data line; give the whole file")
    match = _match_names(names, schemas, label)
    rows = (line for line in lines if line[0] != "%")
    return _table(name, "arff", match, _parse(rows, ",", match.positions))


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line.rstrip(f"{delimiter} ")], delimiter=delimiter))


def _parse(lines: Iterator[str], delimiter: str, positions: list[int]) -> Iterator[TextChunk]:
    # One row is one line. An unclosed quote would swallow its neighbours, so such lines go first,
    # with those of another width. Empty fields past the last column are let go.
    width = positions[-1] + 1
    separator = f"\\x{ord(delimiter):02x}"
    field = f'(?:"(?:[^"]|"")*" *|[^"{separator}][^{separator}]*)?'
    whole_row = f"^{field}(?:{separator}{field}){{{width - 1}}}$"
    names = list(map(str, range(width)))

    def is_whole(block: pa.StringArray) -> pa.BooleanArray:
        return pc.match_substring_regex(block, whole_row)

    while block := list(islice(lines, CHUNK_ROWS)):
        as_given = pa.array(block)
        trimmed = pc.utf8_rtrim(as_given, f"{delimiter} ")
        candidates = pc.if_else(is_whole(as_given), as_given, trimmed)
        rows = candidates.filter(is_whole(candidates)).to_pylist()
        text = "\n".join([delimiter.join(names), *rows, ""]).encode()
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(text) + 1),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, _TEXT)),
        )
        columns = [table.column(position).combine_chunks() for position in positions]
        yield TextChunk(columns, len(block) - len(rows))
