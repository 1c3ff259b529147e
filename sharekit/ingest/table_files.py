"""One file of a table: read in the format that its content shows, and named in any error."""

import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

import pyarrow as pa

from sharekit.errors import InputError
from sharekit.ingest.formats.arff import is_arff, read_arff
from sharekit.ingest.formats.columnar import ParquetRows, read_parquet, sampled_rows, typed_reading
from sharekit.ingest.formats.folders import InputFile
from sharekit.ingest.formats.json_lines import (
    ChooseKeys,
    is_json,
    read_json,
)
from sharekit.ingest.formats.lines import line_blocks, unpacked
from sharekit.ingest.formats.reading import HEAD_LINES, Reading, TextChunk
from sharekit.ingest.formats.separated import read_separated
from sharekit.ingest.formats.zeek import is_zeek, read_zeek
from sharekit.ingest.header import Expectation
from sharekit.ingest.layout import Layout, MismatchError
from sharekit.ingest.matching import match
from sharekit.ingest.spool import Spool

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)


@dataclass(frozen=True)
class LaterFile:
    file: InputFile
    expected: Expectation
    """With the first file's schema as given."""

    def chunks(self) -> Iterator[TextChunk]:
        """With the columns in the first file's order."""

        def refuse(_: object) -> list[str]:
            raise MismatchError("it is JSON lines, as the first input is not; give one format")

        assert self.expected.given is not None
        wanted = list(self.expected.given.columns)
        with blamed_on(str(self.file.path)), ExitStack() as stack:
            reading = read_file(self.file, stack, self.expected, refuse)
            own, _ = match(reading.layout.headings, reading.width, reading.sample, self.expected)
            if odd := set(own.columns) ^ set(wanted):
                raise MismatchError(
                    f"only one of it and the rest of the table has the column {min(odd)!r}; "
                    "give tables with the same columns"
                )
            order = list(map(list(own.columns).index, wanted))
            for chunk in reading.chunks:
                yield replace(chunk, columns=[chunk.columns[index] for index in order])


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    try:
        yield
    except MismatchError as error:
        raise InputError(f"cannot use {name}: {error}") from error
    except (*_DAMAGE, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or "it is damaged or cut short"
        raise InputError(f"cannot read {name}: {cause}; give the path of a whole table") from error


def checked(name: str, chunks: Iterator[TextChunk]) -> Iterator[TextChunk]:
    with blamed_on(name):
        yield from chunks


def read_file(
    source: InputFile,
    stack: ExitStack,
    expected: Expectation,
    choose_keys: ChooseKeys,
    later: Sequence[Path] = (),
) -> Reading:
    path = source.path
    file = unpacked(stack.enter_context(path.open("rb")), stack)
    if file.peek(4)[:4] == b"PAR1":
        return read_parquet(ParquetRows(file, source.cells), expected)
    first, rest = _lines(file)
    if is_zeek(first):
        return read_zeek(first, rest)
    if is_arff(first):
        return read_arff(first, rest)
    if is_json(first):
        return read_json(chain([first], rest, *map(_json_lines, later)), choose_keys)
    if path.is_file():
        return read_separated(first, rest, _blocks_again(path), expected)
    # A pipe cannot be opened twice.
    spool = Spool(pa.table({"lines": block}) for block in rest)
    rest, spare = ((table["lines"].combine_chunks() for table in spool) for _ in range(2))
    return read_separated(first, rest, chain([first], spare), expected)


def read_folder(
    files: Sequence[InputFile], expected: Expectation
) -> tuple[Reading, list[InputFile]]:
    """A header with no rows below it, and the parts that hold the rows.

    One row can add a part, and its value can name that part's folder so that it comes first. So
    the header is the least of those that the parts have, and a sample is drawn from all of them.
    """

    def opened(parts: Sequence[InputFile]) -> Iterator[ParquetRows]:
        for part in parts:
            with blamed_on(str(part.path)), ExitStack() as stack:
                file = unpacked(stack.enter_context(part.path.open("rb")), stack)
                yield ParquetRows(file, part.cells)

    shapes = [(rows.names, rows.types, rows.count) for rows in opened(files)]
    filled = [file for file, shape in zip(files, shapes, strict=True) if shape[2]]
    names, types, _ = min(shapes, key=lambda shape: (not shape[2], shape[0]))
    batches = chain.from_iterable(rows.batches() for rows in opened(filled))
    sample = partial(sampled_rows, batches, sum(shape[2] for shape in shapes))
    layout = Layout(format="parquet", headings=names)
    return typed_reading(layout, len(names), iter(()), sample, expected, types), filled


def _blocks_again(path: Path) -> Iterator[pa.StringArray]:
    with ExitStack() as stack:
        yield from line_blocks(unpacked(stack.enter_context(path.open("rb")), stack))


def _lines(file: io.BufferedReader) -> tuple[pa.StringArray, Iterator[pa.StringArray]]:
    blocks = line_blocks(file)
    first = pa.array([], pa.string())
    while len(first) < HEAD_LINES and (block := next(blocks, None)) is not None:
        first = pa.concat_arrays([first, block])
    head = first[:HEAD_LINES].to_pylist()
    if not head:
        raise MismatchError("it is empty; give a table with rows")
    is_binary = [bool(_CONTROL.search(line)) for line in head]
    if is_binary[0] and 2 * sum(is_binary) > len(head):
        raise MismatchError(
            "it is not text; give a table as CSV, ARFF, Parquet, JSON lines or a Zeek log. "
            "For a capture, run `sharekit flows` first; for nfdump's own files, `nfdump -o csv`"
        )
    return first, blocks


def _json_lines(path: Path) -> Iterator[pa.StringArray]:
    with blamed_on(str(path)), ExitStack() as stack:
        first, rest = _lines(unpacked(stack.enter_context(path.open("rb")), stack))
        if not is_json(first):
            raise MismatchError("it is not JSON lines, as the first input is; give one format")
        yield first
        yield from rest
