"""What the reader of every format gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from sharekit.ingest.layout import Layout
from sharekit.ingest.patterns import Mask
from sharekit.ingest.premises import Premise, Rows

# A header must show within this many lines.
HEAD_LINES = 100


@dataclass(frozen=True)
class TextChunk:
    columns: list[pa.DictionaryArray]
    """Each cell's own text, in the schema's order, without nulls."""
    damaged: Mask
    """Records that could not be split into their fields. All their cells are empty."""
    skipped_lines: int = 0
    """Lines that are no records, such as footers and repeated headers."""


@dataclass(frozen=True)
class Reading:
    layout: Layout
    width: int
    chunks: Iterator[TextChunk]
    sample: Rows = ()
    """Some rows, where there are no names to go by."""
    title: str = "table"
    arrow_types: Sequence[pa.DataType | None] = ()
    zeek_types: Sequence[str] = ()
    premises: Sequence[Premise] = ()
