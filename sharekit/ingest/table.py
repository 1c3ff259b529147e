"""The one table reader: files or a DataFrame as a stream of chunks of text columns."""

import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa

from sharekit.errors import InputError, UsageError
from sharekit.ingest.formats.arff import is_arff, read_arff
from sharekit.ingest.formats.columnar import read_dataframe, read_parquet
from sharekit.ingest.formats.folders import InputFile, part_files
from sharekit.ingest.formats.json_lines import (
    PATH_SEPARATOR,
    ChooseKeys,
    all_keys,
    is_json,
    read_json,
)
from sharekit.ingest.formats.lines import line_blocks, unpacked
from sharekit.ingest.formats.reading import HEAD_LINES, Reading, TextChunk
from sharekit.ingest.formats.separated import read_separated
from sharekit.ingest.formats.zeek import is_zeek, read_zeek
from sharekit.ingest.header import Expectation
from sharekit.ingest.layout import Layout, MismatchError, known_extension
from sharekit.ingest.matching import NO_SCHEMA, column_called, match
from sharekit.ingest.premises import Premise
from sharekit.ingest.schema import Schema, builtin_schemas, load_schema
from sharekit.ingest.spool import Spool
from sharekit.ingest.writer import OutputColumn

Source = str | Path | pd.DataFrame | Sequence[str | Path]

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)


@dataclass(frozen=True)
class Table:
    name: str
    schema: Schema
    """An entry for each column of the file, in its order: a schema's, or what the heading says."""
    layout: Layout
    notes: tuple[str, ...]
    chunks: Iterator[TextChunk]
    output_columns: tuple[OutputColumn, ...]
    """With `title` and `layout`, what `write_table` needs to write the chunks back as they were."""
    title: str
    premises: tuple[Premise, ...] = ()
    later: tuple["LaterFile", ...] = ()
    """The files whose rows follow those of `chunks`, if the caller asked to read them itself."""

    def column_called(self, heading: str) -> str | None:
        return column_called(heading, self.schema, self.layout.headings)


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
        with _blamed_on(str(self.file.path)), ExitStack() as stack:
            reading = _read_file(self.file, stack, self.expected, refuse)
            own, _ = match(reading.layout.headings, reading.width, reading.sample, self.expected)
            if odd := set(own.columns) ^ set(wanted):
                raise MismatchError(
                    f"only one of it and the first input has the column {min(odd)!r}; "
                    "give tables with the same columns"
                )
            order = list(map(list(own.columns).index, wanted))
            for chunk in reading.chunks:
                yield replace(chunk, columns=[chunk.columns[index] for index in order])


def paths_of(source: Source) -> list[Path]:
    """The files. A folder stands for the Parquet files in it."""
    return [file.path for file in _files_of(source)]


def folders_of(source: Source) -> list[Path]:
    return [path for path in _given(source) if path.is_dir()]


def _given(source: Source) -> list[Path]:
    if isinstance(source, pd.DataFrame):
        return []
    return [Path(source)] if isinstance(source, str | Path) else list(map(Path, source))


def _files_of(source: Source) -> list[InputFile]:
    groups = (part_files(path) if path.is_dir() else [InputFile(path)] for path in _given(source))
    return list(chain.from_iterable(groups))


@contextmanager
def open_table(
    source: Source,
    schema: Schema | str | Path | None = None,
    *,
    label: str | None = None,
    header: bool | None = None,
    named: Sequence[str] = (),
    guess_header: bool = False,
    choose_keys: ChooseKeys = all_keys,
    leaves_later_files: bool = False,
) -> Iterator[Table]:
    """Open one table, or several as one. Its chunks can be read until the block ends.

    `named` are further headings that the caller's options name. A first line that could be a
    header or a row is refused, unless `header` or `guess_header` settles it.
    """
    builtin = [] if schema == NO_SCHEMA else list(builtin_schemas().values())
    if isinstance(schema, str | Path):
        schema = None if schema == NO_SCHEMA else load_schema(schema)
    expected = Expectation(builtin, schema, label, tuple(named), header, guess_header)
    files = _files_of(source)
    paths = [file.path for file in files]
    if len({path.resolve() for path in paths}) < len(paths):
        raise UsageError("an input is given twice, which would count its rows twice; give it once")
    if not paths and not isinstance(source, pd.DataFrame):
        raise UsageError("no input is given; name a table")
    name = str(paths[0]) if paths else "the DataFrame"
    try:
        with ExitStack() as stack:
            with _blamed_on(name):
                if isinstance(source, pd.DataFrame):
                    reading = read_dataframe(source, expected)
                else:
                    reading = _read_file(files[0], stack, expected, choose_keys, paths[1:])
                found, premises = match(
                    reading.layout.headings, reading.width, reading.sample, expected
                )
            layout = reading.layout.model_copy(update={"extension": known_extension(Path(name))})
            like_first = replace(expected, given=with_headings(found, layout), label=None)
            others = [] if layout.format == "json" else files[1:]
            later = tuple(LaterFile(file, like_first) for file in others)
            chunks = _checked(name, reading.chunks)
            if not leaves_later_files:
                chunks, later = chain(chunks, *(file.chunks() for file in later)), ()
            notes = []
            if paths and layout.headings is None and found.name == NO_SCHEMA and header is None:
                notes.append("No header was found. If the first line is one, pass --header.")
            if given := _given(source):
                name = str(given[0]) + f" and {len(given) - 1} more" * (len(given) > 1)
            columns = _output_columns(reading, found)
            premises = [*reading.premises, *premises]
            yield Table(
                name,
                found,
                layout,
                tuple(notes),
                chunks,
                columns,
                reading.title,
                tuple(premises),
                later,
            )
    finally:
        pa.default_memory_pool().release_unused()


@contextmanager
def _blamed_on(name: str) -> Iterator[None]:
    try:
        yield
    except MismatchError as error:
        raise InputError(f"cannot use {name}: {error}") from error
    except (*_DAMAGE, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or "it is damaged or cut short"
        raise InputError(f"cannot read {name}: {cause}; give the path of a whole table") from error


def _checked(name: str, chunks: Iterator[TextChunk]) -> Iterator[TextChunk]:
    with _blamed_on(name):
        yield from chunks


def _read_file(
    source: InputFile,
    stack: ExitStack,
    expected: Expectation,
    choose_keys: ChooseKeys,
    later: Sequence[Path] = (),
) -> Reading:
    path = source.path
    file = unpacked(stack.enter_context(path.open("rb")), stack)
    if file.peek(4)[:4] == b"PAR1":
        return read_parquet(file, expected, source.cells)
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
    with _blamed_on(str(path)), ExitStack() as stack:
        first, rest = _lines(unpacked(stack.enter_context(path.open("rb")), stack))
        if not is_json(first):
            raise MismatchError("it is not JSON lines, as the first input is; give one format")
        yield first
        yield from rest


def later_chunks(
    path: Path, whole: Table, *, header: bool | None, named: Sequence[str]
) -> Iterator[TextChunk]:
    """The chunks of just one of the files that were opened as `whole`."""
    if whole.layout.format != "json":
        given = with_headings(whole.schema, whole.layout)
        expected = Expectation([], given, named=tuple(named), header=header)
        yield from LaterFile(InputFile(path), expected).chunks()
        return
    keys = list(map(PATH_SEPARATOR.join, whole.layout.key_paths))
    with open_table(path, NO_SCHEMA, choose_keys=lambda _: keys) as table:
        yield from table.chunks


def with_headings(schema: Schema, layout: Layout) -> Schema:
    """A table's schema, which also knows its columns by that table's headings."""
    pairs = zip(schema.columns.items(), layout.headings or schema.columns, strict=True)
    return schema.with_columns(
        {n: c.model_copy(update={"aliases": (*c.aliases, heading)}) for (n, c), heading in pairs}
    )


def _output_columns(reading: Reading, schema: Schema) -> tuple[OutputColumn, ...]:
    return tuple(
        OutputColumn(
            heading,
            arrow_type=reading.arrow_types[index] if reading.arrow_types else None,
            zeek_type=reading.zeek_types[index] if reading.zeek_types else None,
        )
        for index, heading in enumerate(reading.layout.headings or schema.columns)
    )
