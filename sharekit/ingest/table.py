"""The one table reader: files or a DataFrame as a stream of chunks of text columns."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa

from sharekit.errors import UsageError
from sharekit.ingest.formats.columnar import read_dataframe
from sharekit.ingest.formats.folders import InputFile, part_files
from sharekit.ingest.formats.json_lines import PATH_SEPARATOR, ChooseKeys, all_keys
from sharekit.ingest.formats.reading import Reading, TextChunk
from sharekit.ingest.header import Expectation
from sharekit.ingest.layout import Layout, known_extension
from sharekit.ingest.matching import NO_SCHEMA, column_called, match
from sharekit.ingest.premises import Premise
from sharekit.ingest.schema import Schema, builtin_schemas, load_schema
from sharekit.ingest.table_files import LaterFile, blamed_on, checked, read_file, read_folder
from sharekit.ingest.writer import OutputColumn

Source = str | Path | pd.DataFrame | Sequence[str | Path]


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
    later: tuple[LaterFile, ...] = ()
    """The files whose rows follow those of `chunks`, if the caller asked to read them itself."""

    def column_called(self, heading: str) -> str | None:
        return column_called(heading, self.schema, self.layout.headings)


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
    given, others = _given(source), files[1:]
    name = str(given[0]) if given else "the DataFrame"
    try:
        with ExitStack() as stack:
            with blamed_on(name):
                if isinstance(source, pd.DataFrame):
                    reading = read_dataframe(source, expected)
                elif given[0].is_dir():
                    reading, others = read_folder(part_files(given[0]), expected)
                    others += _files_of(given[1:])
                else:
                    reading = read_file(files[0], stack, expected, choose_keys, paths[1:])
                found, premises = match(
                    reading.layout.headings, reading.width, reading.sample, expected
                )
            layout = reading.layout.model_copy(update={"extension": known_extension(Path(name))})
            like_first = replace(expected, given=with_headings(found, layout), label=None)
            later = tuple(LaterFile(file, like_first) for file in others if layout.format != "json")
            chunks = checked(name, reading.chunks)
            if not leaves_later_files:
                chunks, later = chain(chunks, *(file.chunks() for file in later)), ()
            notes = []
            if paths and layout.headings is None and found.name == NO_SCHEMA and header is None:
                notes.append("No header was found. If the first line is one, pass --header.")
            name += f" and {len(given) - 1} more" * (len(given) > 1)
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
