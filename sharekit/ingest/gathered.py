"""A table or a part of one in memory, each distinct text once, so that it is parsed only once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sharekit.ingest.formats.reading import TextChunk
from sharekit.ingest.patterns import Mask
from sharekit.ingest.table import Table
from sharekit.progress import Progress, silent

# Parsed in every way, a part of this size takes some hundreds of megabytes at most.
_PART_CELLS = 6_000_000
_PART_ROWS = 400_000
_PART_TEXT_BYTES = 1 << 26


@dataclass(frozen=True)
class TextColumn:
    texts: pa.StringArray
    """Distinct, in no order that means anything. Not every one need be in a row."""
    indices: NDArray[np.integer[Any]]
    """Each row's text."""

    @classmethod
    def of(cls, cells: pa.DictionaryArray) -> "TextColumn":
        narrow = np.min_scalar_type(-len(cells.dictionary) - 1)
        return cls(cells.dictionary, cells.indices.to_numpy().astype(narrow))

    def cells(self) -> pa.DictionaryArray:
        return pa.DictionaryArray.from_arrays(self.indices, self.texts)

    def counts(self) -> NDArray[np.int64]:
        return np.bincount(self.indices, minlength=len(self.texts))


@dataclass(frozen=True)
class LineCounts:
    """Exact, so for the owner's eyes only."""

    records: int = 0
    damaged: int = 0
    first_damaged: int = 0
    skipped: int = 0

    def __add__(self, later: "LineCounts") -> "LineCounts":
        return LineCounts(
            self.records + later.records,
            self.damaged + later.damaged,
            self.first_damaged if self.damaged else self.records + later.first_damaged,
            self.skipped + later.skipped,
        )

    def notes(self) -> list[str]:
        notes = []
        if self.skipped:
            notes.append(
                f"{self.skipped:,} line(s) that are no rows, such as footers and repeated "
                "headers, were skipped."
            )
        if self.damaged:
            notes.append(
                f"{self.damaged:,} row(s) could not be read, for their number of fields or "
                f"their quotes; the first is row {self.first_damaged + 1:,}."
            )
        return notes


@dataclass(frozen=True)
class TextTable:
    columns: dict[str, TextColumn]
    damaged: Mask
    skipped_lines: int

    @classmethod
    def of(cls, names: Iterable[str], chunks: Iterable[TextChunk]) -> "TextTable":
        parts: dict[str, list[TextColumn]] = {name: [] for name in names}
        damaged, skipped_lines = [np.empty(0, bool)], 0
        for chunk in chunks:
            for own, cells in zip(parts.values(), chunk.columns, strict=True):
                own.append(TextColumn.of(cells))
            damaged.append(chunk.damaged)
            skipped_lines += chunk.skipped_lines
        columns = {name: _joined(parts.pop(name)) for name in list(parts)}
        return cls(columns, np.concatenate(damaged), skipped_lines)

    def take(self, rows: NDArray[np.int64]) -> "TextTable":
        columns = {n: replace(c, indices=c.indices[rows]) for n, c in self.columns.items()}
        return replace(self, columns=columns, damaged=self.damaged[rows])

    def line_counts(self) -> LineCounts:
        damaged = np.flatnonzero(self.damaged).tolist()
        first = min(damaged, default=0)
        return LineCounts(len(self.damaged), len(damaged), first, self.skipped_lines)

    def notes(self) -> list[str]:
        return self.line_counts().notes()


def gather(table: Table, progress: Progress = silent) -> TextTable:
    return TextTable.of(table.schema.columns, _reported(table.chunks, progress))


def text_parts(names: Sequence[str], chunks: Iterable[TextChunk]) -> Iterator[TextTable]:
    """At least one, each of a size that fits in memory."""
    rest = iter(chunks)
    first = list(islice(rest, 1))
    while True:
        yield TextTable.of(names, _filling_a_part(chain(first, rest)))
        if not (first := list(islice(rest, 1))):
            return


def _filling_a_part(chunks: Iterator[TextChunk]) -> Iterator[TextChunk]:
    rows = size = 0
    for chunk in chunks:
        yield chunk
        rows += len(chunk.damaged)
        size += sum(cells.dictionary.nbytes for cells in chunk.columns)
        if rows >= min(_PART_ROWS, _PART_CELLS / len(chunk.columns)) or size >= _PART_TEXT_BYTES:
            return


def _reported(chunks: Iterable[TextChunk], progress: Progress) -> Iterator[TextChunk]:
    rows = 0
    for chunk in chunks:
        yield chunk
        rows += len(chunk.damaged)
        progress("Reading", rows, None)
    progress("Reading", rows, rows)


def _joined(parts: list[TextColumn]) -> TextColumn:
    if len(parts) == 1:
        return parts[0]
    texts = pa.concat_arrays([pa.array([], pa.string()), *(part.texts for part in parts)])
    merged = TextColumn.of(texts.dictionary_encode())
    starts = np.cumsum([0, *(len(part.texts) for part in parts)])
    indices = [merged.indices[start:][p.indices] for start, p in zip(starts, parts, strict=False)]
    return TextColumn(merged.texts, np.concatenate([merged.indices[:0], *indices]))
