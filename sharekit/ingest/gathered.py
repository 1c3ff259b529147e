"""A whole table in memory, each distinct text once, so that it is also parsed only once."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sharekit.ingest.patterns import Mask
from sharekit.ingest.table import Table
from sharekit.progress import Progress, silent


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
class TextTable:
    columns: dict[str, TextColumn]
    damaged: Mask
    skipped_lines: int

    def take(self, rows: NDArray[np.int64]) -> "TextTable":
        columns = {n: replace(c, indices=c.indices[rows]) for n, c in self.columns.items()}
        return replace(self, columns=columns, damaged=self.damaged[rows])

    def notes(self) -> list[str]:
        notes = []
        if self.skipped_lines:
            notes.append(
                f"{self.skipped_lines:,} line(s) that are no rows, such as footers and repeated "
                "headers, were skipped."
            )
        if self.damaged.any():
            notes.append(
                f"{self.damaged.sum():,} row(s) could not be read, for their number of fields or "
                f"their quotes; the first is row {self.damaged.argmax() + 1:,}."
            )
        return notes


def gather(table: Table, progress: Progress = silent) -> TextTable:
    parts: dict[str, list[TextColumn]] = {name: [] for name in table.schema.columns}
    damaged, skipped_lines, rows = [np.empty(0, bool)], 0, 0
    for chunk in table.chunks:
        for own, cells in zip(parts.values(), chunk.columns, strict=True):
            own.append(TextColumn.of(cells))
        damaged.append(chunk.damaged)
        skipped_lines += chunk.skipped_lines
        rows += len(chunk.damaged)
        progress("Reading", rows, None)
    progress("Reading", rows, rows)
    columns = {name: _joined(parts.pop(name)) for name in list(parts)}
    return TextTable(columns, np.concatenate(damaged), skipped_lines)


def _joined(parts: list[TextColumn]) -> TextColumn:
    if len(parts) == 1:
        return parts[0]
    texts = pa.concat_arrays([pa.array([], pa.string()), *(part.texts for part in parts)])
    merged = TextColumn.of(texts.dictionary_encode())
    starts = np.cumsum([0, *(len(part.texts) for part in parts)])
    indices = [merged.indices[start:][p.indices] for start, p in zip(starts, parts, strict=False)]
    return TextColumn(merged.texts, np.concatenate([merged.indices[:0], *indices]))
