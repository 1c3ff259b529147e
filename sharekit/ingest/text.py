"""Tables in text: separated values and ARFF. One row is one line."""

import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sharekit.ingest.layout import (
    Delimiter,
    Format,
    Match,
    MismatchError,
    is_header,
    match_header,
    match_names,
    match_width,
    unknown_width,
)
from sharekit.ingest.schema import Schema

CHUNK_ROWS = 8_192
MAX_LINE_CHARACTERS = 1 << 16
# A longer line is left out; one of this many times the limit means that the file is no table.
_MAX_OVERRUN = 256
_BROKEN_LINE = '"?'
# A header, or the number of fields, must show within this many lines.
_HEAD_LINES = 100
# The comma comes last, since it may be the decimal mark.
_DELIMITERS: tuple[Delimiter, ...] = (";", "\t", "|", ",")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_ARFF_QUOTED = re.compile(r""" ?(['"])((?:\\.|(?!\1)[^\\])*)\1""")
_ARFF_ATTRIBUTE = re.compile(rf"\s*@attribute\s*(?:{_ARFF_QUOTED.pattern}|([^\s{{]+))", re.I)


@dataclass(frozen=True)
class TextChunk:
    columns: list[pa.DictionaryArray]
    """In the schema's order, without nulls."""
    broken_lines: int = 0
    """Lines left out for their length, their number of fields or an unclosed quote."""


def read_text(
    binary: io.BufferedReader | gzip.GzipFile, schemas: Sequence[Schema], label: str | None
) -> tuple[Format, Delimiter, Match, Iterator[TextChunk]]:
    lines = _lines(binary)
    head = list(islice(lines, _HEAD_LINES))
    if not head:
        raise MismatchError("it is empty; give a table with rows")
    if 2 * sum(bool(_CONTROL.search(line)) for line in head) > len(head):
        raise MismatchError("it is not text; give a CSV, ARFF or Parquet table, plain or gzipped")
    first = next((line for line in head if line[0] != "%"), "")
    if first.lstrip().lower().startswith("@relation") and any(map(_ARFF_ATTRIBUTE.match, head)):
        lines = chain(head, lines)
        match = match_names(_arff_names(lines), schemas, label)
        rows = (_as_csv_line(line) for line in lines if line[0] != "%")
        return "arff", ",", match, _parse(rows, ",", match.positions)

    if header := _find_header(head, schemas):
        index, delimiter = header
        match = match_header(_split(head[index], delimiter), schemas, label)
        del head[: index + 1]
    else:
        delimiter, width = _usual_shape(head, schemas)
        match = match_width(list(range(width)), schemas, label)
    return "csv", delimiter, match, _parse(chain(head, lines), delimiter, match.positions)


def _lines(binary: io.BufferedReader | gzip.GzipFile) -> Iterator[str]:
    """The lines that hold anything, whatever the line ends."""
    # Only a byte-order mark is heeded: a guess from the rows would let one row change them all.
    encoding = "utf-16" if binary.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    text = io.TextIOWrapper(binary, encoding, errors="replace")
    overrun = 0
    while line := text.readline(MAX_LINE_CHARACTERS + 1):
        if len(line) > MAX_LINE_CHARACTERS and line[-1] != "\n":
            overrun += 1
            if overrun >= _MAX_OVERRUN:
                raise MismatchError("it has a line of over 16 million characters; give a table")
            if overrun == 1:
                yield _BROKEN_LINE
        elif overrun:
            overrun = 0
        elif line.strip(',;|\t \n"\x1a'):
            yield line.rstrip("\n")


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter))


def _delimiters_in(line: str) -> list[Delimiter]:
    return [delimiter for delimiter in _DELIMITERS if delimiter in line] or [","]


def _find_header(head: list[str], schemas: Sequence[Schema]) -> tuple[int, Delimiter] | None:
    """A header alone settles the separator and the width, so no row has a say in them."""
    for index, line in enumerate(head):
        delimiter = max(_delimiters_in(line), key=lambda d: len(_split(line, d)))
        cells = _split(line, delimiter)
        if is_header(cells, schemas):
            # Titles fill few columns. After a data row, this is only a repeated header.
            filled = (sum(map(bool, _split(above, delimiter))) for above in head[:index])
            is_first = all(2 * count <= sum(map(bool, cells)) for count in filled)
            return (index, delimiter) if is_first else None
    return None


def _usual_shape(head: list[str], schemas: Sequence[Schema]) -> tuple[Delimiter, int]:
    """The separator and width of three lines in four: a margin that no one row can overturn."""
    widths = sorted({len(names) for schema in schemas for names in schema.headerless_forms()})

    def shape(line: str) -> tuple[Delimiter, int]:
        for delimiter in _delimiters_in(line):
            cells = _split(line, delimiter)
            for width in widths:
                if width <= len(cells) and not "".join(cells[width:]).strip():
                    return delimiter, width
        return max(((d, len(_split(line, d))) for d in _delimiters_in(line)), key=lambda s: s[1])

    (usual, count), *others = Counter(map(shape, head)).most_common(2)
    if usual[1] not in widths:
        raise unknown_width(usual[1], schemas)
    if 4 * count < 3 * len(head):
        raise MismatchError(
            f"it has no header, and its first lines fill {usual[1]} or {others[0][0][1]} columns "
            "or differ in their separator; add a header that names the columns"
        )
    return usual


def _arff_names(lines: Iterator[str]) -> list[str]:
    names: list[str] = []
    for line in islice(lines, 10_000):
        if line.strip().lower().startswith("@data"):
            return names
        if found := _ARFF_ATTRIBUTE.match(line):
            names.append(found[3] or _unescape(found[2]))
    raise MismatchError("its ARFF header has no @data line; give the whole file")


def _unescape(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text)


def _as_csv_line(line: str) -> str:
    if "'" not in line and '"' not in line:
        return line
    return _ARFF_QUOTED.sub(lambda text: '"' + _unescape(text[2]).replace('"', '""') + '"', line)


def _parse(lines: Iterator[str], delimiter: str, positions: list[int]) -> Iterator[TextChunk]:
    # An unclosed quote would swallow its neighbours, so such lines go first,
    # with those of another width. Empty fields past the last column are let go.
    width = positions[-1] + 1
    separator = f"\\x{ord(delimiter):02x}"
    field = f'(?:"(?:[^"]|"")*" *|[^"{separator}][^{separator}]*)?'
    whole_row = f"^{field}(?:{separator}{field}){{{width - 1}}}$"
    names = list(map(str, range(width)))
    text_type = pa.dictionary(pa.int32(), pa.string())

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
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, text_type)),
        )
        columns = [table.column(position).combine_chunks() for position in positions]
        yield TextChunk(columns, len(block) - len(rows))
