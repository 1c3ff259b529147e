"""Writing tables. Envelopes are made anew from the columns, never copied from an input."""

import bz2
import gzip
import json
import lzma
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from sharekit.errors import UsageError
from sharekit.ingest.formats.columnar import as_text
from sharekit.ingest.formats.spelled import (
    arff_cells,
    csv_cells,
    json_objects,
    typed_cells,
    zeek_cells,
)
from sharekit.ingest.formats.zeek import LABEL_SEPARATOR
from sharekit.ingest.layout import OTHER_EXTENSIONS, Layout, compression_of, known_extension

Block = pd.DataFrame | Sequence[pa.Array]


@dataclass(frozen=True)
class OutputColumn:
    heading: str
    spell: Callable[[float], str] | None = None
    """How a number is written, where a block holds numbers and not their text."""
    nominal_values: Sequence[str] | None = None
    arrow_type: pa.DataType | None = None
    """What the column is in a typed format; by default, what it is in the blocks."""
    zeek_type: str | None = None


def layout_for(path: Path, layout: Layout) -> Layout:
    """The input's layout, unless the file name asks for another format than the input's did."""
    suffix = known_extension(path)
    changes: Mapping[str, Mapping[str, str]] = {
        ".arff": {"format": "arff", "delimiter": ","},
        ".parquet": {"format": "parquet"},
        ".log": {"format": "zeek", "delimiter": "\t"},
        ".json": {"format": "json"},
        ".jsonl": {"format": "json"},
        ".tsv": {"format": "csv", "delimiter": "\t"},
        ".csv": {"format": "csv", "delimiter": re.sub("[\t ]", ",", layout.delimiter)},
        ".txt": {"format": "csv"},
    }
    if suffix != layout.extension or layout.format == "parquet":
        layout = layout.model_copy(update=changes.get(suffix, {}))
    if suffix in OTHER_EXTENSIONS or (layout.format == "parquet" and compression_of(path)):
        raise UsageError(
            f"cannot write {path} in that format; use .parquet, or .csv, .tsv, .txt, .arff, .log "
            "or .jsonl, each with or without .gz, .bz2, .xz or .zst"
        )
    return layout


def write_table(
    file: BinaryIO,
    blocks: Iterable[Block],
    *,
    columns: Sequence[OutputColumn],
    layout: Layout,
    title: str,
    compress: bool | str,
) -> None:
    """`compress` is a compression's extension, or True for gzip."""
    blocks = iter(blocks)
    first = next(blocks, [pa.array([], pa.string())] * len(columns))
    types = list(map(_type_of, columns, _parts(first)))
    cells = (list(map(_text, columns, _parts(block))) for block in chain([first], blocks))
    if layout.format == "parquet":
        schema = pa.schema(zip(_distinct(c.heading for c in columns), types, strict=True))
        with pyarrow.parquet.ParquetWriter(file, schema) as writer:
            for block in cells:
                writer.write_table(pa.table(list(map(typed_cells, block, types)), schema=schema))
        return
    with _compressed(file, ".gz" if compress is True else compress or "") as write:
        write("".join(f"{line}\n" for line in _header(columns, types, layout, title)).encode())
        for block in cells:
            lines = pa.concat_arrays([_lines(block, columns, types, layout), pa.array([""])])
            text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
            write(text[0].as_buffer().to_pybytes())


def _parts(block: Block) -> Sequence[Any]:
    return [part for _, part in block.items()] if isinstance(block, pd.DataFrame) else block


def _text(column: OutputColumn, part: Any) -> pa.StringArray:
    if column.spell is None:
        return as_text(part)
    codes, values = pd.factorize(part, use_na_sentinel=False)
    return pa.array(list(map(column.spell, values.tolist())), pa.string()).take(codes)


def _type_of(column: OutputColumn, part: Any) -> pa.DataType:
    kind = column.arrow_type
    if kind is None and isinstance(part, pd.Series) and part.dtype.kind in "iufb":
        kind = pa.array(part).type
    is_plain = kind is not None and (pa.types.is_primitive(kind) or pa.types.is_decimal(kind))
    return kind if is_plain and not pa.types.is_null(kind) else pa.string()


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def _distinct(headings: Iterable[str]) -> list[str]:
    """For the formats in which no two columns may share a name."""
    names: list[str] = []
    for heading in headings:
        options = (f"{heading}.{n}" if n else heading for n in range(len(names) + 1))
        names.append(next(name for name in options if name not in names))
    return names


@contextmanager
def _compressed(file: BinaryIO, extension: str) -> Iterator[Callable[[bytes], object]]:
    if extension == ".zst":
        # Frames may follow one another.
        yield lambda text: file.write(pa.compress(text, "zstd", asbytes=True))
    elif extension:
        openers: dict[str, Callable[[], Any]] = {
            # No name and no time go into the gzip header.
            ".gz": lambda: gzip.GzipFile("", "wb", 4, file, mtime=0),
            ".bz2": lambda: bz2.BZ2File(file, "wb"),
            ".xz": lambda: lzma.LZMAFile(file, "wb", preset=1),  # noqa: SIM115
        }
        with openers[extension]() as out:
            yield out.write
    else:
        yield file.write


def _header(
    columns: Sequence[OutputColumn], types: Sequence[pa.DataType], layout: Layout, title: str
) -> list[str]:
    headings = [column.heading for column in columns]

    def quoted(*texts: str) -> list[str]:
        return list(arff_cells(pa.array(texts, pa.string()), blank="''").to_pylist())

    def line(texts: Sequence[str]) -> str:
        return str(_lines([pa.array([text]) for text in texts], columns, types, layout)[0].as_py())

    if layout.format == "arff":
        lines = [f"@relation {quoted(title)[0]}"]
        for name, column, kind in zip(quoted(*_distinct(headings)), columns, types, strict=True):
            values = [value for value in column.nominal_values or () if value not in ("", "?")]
            declared = "real" if _is_number(kind) else "string"
            listed = "{" + ",".join(quoted(*values)) + "}"
            lines.append(f"@attribute {name} {listed if values else declared}")
        return [*lines, "@data"]
    if layout.format == "zeek":
        zeek_types = [
            column.zeek_type or ("double" if _is_number(kind) else "string")
            for column, kind in zip(columns, types, strict=True)
        ]
        return [
            "#separator \\x09",
            "#set_separator\t,",
            "#empty_field\t(empty)",
            "#unset_field\t-",
            f"#path\t{json.dumps(title)[1:-1]}",
            "#open\t1970-01-01-00-00-00",
            f"#fields\t{line(headings)}",
            f"#types\t{line(zeek_types)}",
        ]
    return [line(headings)] if layout.format == "csv" and layout.headings is not None else []


def _lines(
    block: Sequence[pa.StringArray],
    columns: Sequence[OutputColumn],
    types: Sequence[pa.DataType],
    layout: Layout,
) -> pa.StringArray:
    if layout.format == "json":
        paths = layout.key_paths or [(name,) for name in _distinct(c.heading for c in columns)]
        return json_objects(block, paths)
    if layout.format == "arff":
        cells = [
            arff_cells(texts, is_number=_is_number(kind) and not column.nominal_values)
            for texts, column, kind in zip(block, columns, types, strict=True)
        ]
    elif layout.format == "zeek":
        cells = list(map(zeek_cells, block))
        tail = -layout.spaced_tail - 1
        cells[tail:] = [pc.binary_join_element_wise(*cells[tail:], LABEL_SEPARATOR)]
    else:
        cells = [csv_cells(texts, layout.delimiter) for texts in block]
    return pc.binary_join_element_wise(*cells, layout.delimiter)
