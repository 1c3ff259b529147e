"""Writing tables. Envelopes are made anew from the schema, never copied from an input."""

import gzip
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from sharekit.errors import UsageError
from sharekit.ingest.layout import OTHER_EXTENSIONS, Layout, known_extension

_FORMULA = re.compile(r"\s*[=+\-@](?![\d.,]*$)")


@dataclass(frozen=True)
class OutputColumn:
    heading: str
    spell: Callable[[float], str] | None = None
    """How a number is written; None for a column of text."""
    nominal_values: Sequence[str] | None = None


def layout_for(path: Path, layout: Layout) -> Layout:
    """The input's layout, unless the file name asks for another format than the input's did."""
    suffix = known_extension(path)
    if suffix == layout.extension and layout.format != "parquet":
        return layout
    if suffix in OTHER_EXTENSIONS or path.name.lower().endswith(".parquet.gz"):
        raise UsageError(
            f"cannot write {path} in that format; use .csv, .tsv, .txt or .arff (each with or "
            "without .gz), or .parquet"
        )
    changes: Mapping[str, Mapping[str, str]] = {
        ".arff": {"format": "arff", "delimiter": ","},
        ".parquet": {"format": "parquet"},
        ".tsv": {"format": "csv", "delimiter": "\t"},
        ".csv": {"format": "csv", "delimiter": layout.delimiter.replace("\t", ",")},
        ".txt": {"format": "csv"},
    }
    return layout.model_copy(update=changes.get(suffix, {}))


def write_table(
    file: BinaryIO,
    blocks: Iterable[pd.DataFrame],
    *,
    columns: Sequence[OutputColumn],
    layout: Layout,
    title: str,
    compress: bool,
) -> None:
    if layout.format == "parquet":
        _write_parquet(file, blocks, columns)
        return
    quote = _arff_text if layout.format == "arff" else lambda t: _csv_text(t, layout.delimiter)
    # No name and no time go into the gzip header.
    with gzip.GzipFile("", "wb", 4, file, mtime=0) if compress else nullcontext(file) as out:
        if layout.format == "arff":
            out.write(_arff_header(columns, title).encode())
        elif layout.headings is not None:
            out.write(f"{layout.delimiter.join(quote(c.heading) for c in columns)}\n".encode())
        for block in blocks:
            texts = []
            for index, column in enumerate(columns):
                codes, values = pd.factorize(block.iloc[:, index])
                spelled = map(column.spell or str, values.tolist())
                texts.append(pa.array(list(map(quote, spelled)), pa.string()).take(codes))
            lines = pc.binary_join_element_wise(*texts, layout.delimiter)
            out.write("\n".join([*lines.to_pylist(), ""]).encode())


def _write_parquet(
    file: BinaryIO, blocks: Iterable[pd.DataFrame], columns: Sequence[OutputColumn]
) -> None:
    names = [column.heading for column in columns]
    tables = (pa.table([pa.array(c) for _, c in block.items()], names=names) for block in blocks)
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _csv_text(text: str, delimiter: str) -> str:
    if _FORMULA.match(text):
        text = f"'{text}"
    if re.search(f'["\r\n{delimiter}]', text):
        return '"' + text.replace('"', '""') + '"'
    return text


def _arff_text(text: str) -> str:
    if re.fullmatch(r"[\w.+-]+", text):
        return text
    return "'" + re.sub(r"(['\\])", r"\\\1", text).replace("\n", r"\n") + "'"


def _arff_header(columns: Sequence[OutputColumn], title: str) -> str:
    lines = [f"@relation {_arff_text(title)}"]
    for column in columns:
        values = column.nominal_values
        kind = "real" if values is None else f"{{{','.join(map(_arff_text, values))}}}"
        lines.append(f"@attribute {_arff_text(column.heading)} {kind}")
    return "\n".join([*lines, "@data", ""])
