"""A table of any size: a random sample in memory, and all of it part by part. For the owner."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sharekit.encoding.frame import Frame, frame_of, opener
from sharekit.errors import InputError
from sharekit.ingest.formats.reading import TextChunk
from sharekit.ingest.gathered import LineCounts, TextColumn, TextTable, text_parts
from sharekit.ingest.patterns import Mask
from sharekit.ingest.schema import Schema
from sharekit.ingest.spool import Spool
from sharekit.ingest.table import Source, Table, paths_of
from sharekit.progress import Progress, silent

Open = Callable[[], AbstractContextManager[Table]]

# Not one that the table itself may have been made or split with, which would bias the sample.
SEED = 0x5A3D_91C7_E4B2
_FEWEST_ROWS = 5_000
_OF_EACH_LABEL, _MOST_LABELS = 20, 1_000


@dataclass(frozen=True)
class Limit:
    """On what is held in memory."""

    rows: int
    cells: int

    def rows_for(self, width: int) -> int:
        return min(self.rows, max(self.cells // width, _FEWEST_ROWS))


@dataclass(frozen=True, kw_only=True)
class SampledFrame(Frame):
    """Rows drawn at random, and the first few with each label, in the table's order."""

    open: Open
    lines: LineCounts
    places: NDArray[np.int64]
    """Of each of these rows, in the whole table."""
    is_drawn: Mask
    """False for a row that is here only for its label."""

    @property
    def total_rows(self) -> int:
        return self.lines.records

    def parts(self) -> Iterator[Frame]:
        plain = Frame(**{field.name: getattr(self, field.name) for field in fields(Frame)})
        return map(plain.with_rows, self.text_parts())

    def text_parts(self) -> Iterator[TextTable]:
        rows = 0
        with self.open() as table:
            for part in text_parts(list(table.schema.columns), table.chunks):
                rows += len(part.damaged)
                if rows > self.total_rows or list(part.columns) != list(self.text.columns):
                    break
                yield part
        if rows != self.total_rows:
            raise InputError(f"{self.name} changed while it was read; give a file that is finished")


def read_sample(
    source: Source,
    limit: Limit,
    *,
    schema: Schema | str | Path | None = None,
    label: str | None = None,
    like: Frame | None = None,
    header: bool | None = None,
    seed: int | None = SEED,
    progress: Progress = silent,
) -> Frame:
    """As `read_frame`, but a table past the limit gives a `SampledFrame`."""
    open = opener(source, schema, label, like, header)
    if not all(map(Path.is_file, paths_of(source))):
        open = _set_down(open)
    return sample_of(open, limit, like, seed, progress)


def _set_down(open: Open) -> Open:
    """A pipe cannot be read twice."""
    spool, lines = Spool(), []
    with open() as table:
        for chunk in table.chunks:
            arrays = [*chunk.columns, chunk.damaged]
            spool.add(pa.table(arrays, names=list(map(str, range(len(arrays))))))
            lines.append(chunk.skipped_lines)

    def chunk_of(stored: pa.Table, skipped_lines: int) -> TextChunk:
        *cells, damaged = (column.combine_chunks() for column in stored.columns)
        return TextChunk(cells, np.asarray(damaged), skipped_lines)

    return lambda: nullcontext(replace(table, chunks=map(chunk_of, spool, lines)))


def sample_of(
    open: Open,
    limit: Limit,
    like: Frame | None = None,
    seed: int | None = SEED,
    progress: Progress = silent,
) -> Frame:
    """With one seed, tables of one size give the rows from the same places."""
    with open() as table:
        reservoir = _Reservoir(table, limit.rows_for(len(table.schema.columns)), seed)
        for chunk in table.chunks:
            reservoir.add(chunk)
            progress(f"Reading {table.name}", reservoir.lines.records, None)
    progress(f"Reading {table.name}", reservoir.lines.records, reservoir.lines.records)
    if reservoir.whole is not None:
        return frame_of(table, TextTable.of(table.schema.columns, reservoir.whole), like)
    text, places, is_drawn = reservoir.emptied()
    frame = frame_of(table, text, like, reservoir.lines)
    return SampledFrame(
        **vars(frame), open=open, lines=reservoir.lines, places=places, is_drawn=is_drawn
    )


class _Reservoir:
    """Each row draws a ticket, and those with the lowest stay, wherever they stand."""

    def __init__(self, table: Table, size: int, seed: int | None) -> None:
        self._names, self._size = list(table.schema.columns), size
        self._label = table.schema.label and self._names.index(table.schema.label)
        self._rng, self._highest = np.random.default_rng(seed), 1.0
        self._labels: Counter[str] = Counter()
        self._batches: list[pa.RecordBatch] = []
        self._offered = self._held = 0
        self.lines = LineCounts()
        self.whole: list[TextChunk] | None = []
        """The chunks, until they are too many."""

    def add(self, chunk: TextChunk) -> None:
        self.lines += TextTable({}, chunk.damaged, chunk.skipped_lines).line_counts()
        waiting = [chunk]
        if self.whole is not None:
            self.whole.append(chunk)
            if self.lines.records <= self._size:
                return
            waiting, self.whole = self.whole, None
        while waiting:
            self._offer(waiting.pop(0))
        if self._held > 1.25 * self._size:
            self._thin()

    def emptied(self) -> tuple[TextTable, NDArray[np.int64], Mask]:
        self._thin()
        *cells, damaged, places, tickets, _ = pa.Table.from_batches(self._batches).columns
        self._batches.clear()
        columns = {
            name: TextColumn.of(cells.pop(0).combine_chunks().dictionary_encode())
            for name in self._names
        }
        text = TextTable(columns, damaged.to_numpy(), 0)
        return text, places.to_numpy(), tickets.to_numpy() <= self._highest

    def _offer(self, chunk: TextChunk) -> None:
        count = len(chunk.damaged)
        places, tickets = self._offered + np.arange(count), self._rng.random(count)
        is_early = self._early_in_its_label(chunk)
        chosen = pa.array(np.flatnonzero((tickets <= self._highest) | is_early))
        arrays = [cells.dictionary.take(cells.indices.take(chosen)) for cells in chunk.columns]
        arrays += [pa.array(a).take(chosen) for a in (chunk.damaged, places, tickets, is_early)]
        self._batches.append(pa.record_batch(arrays, names=list(map(str, range(len(arrays))))))
        self._offered += count
        self._held += len(chosen)

    def _early_in_its_label(self, chunk: TextChunk) -> Mask:
        is_early = np.zeros(len(chunk.damaged), bool)
        if not isinstance(self._label, int):
            return is_early
        cells = chunk.columns[self._label]
        indices = cells.indices.to_numpy()
        for index, label in enumerate(cells.dictionary[:_MOST_LABELS].to_pylist()):
            has_room = label in self._labels or len(self._labels) < _MOST_LABELS
            if has_room and (wanted := _OF_EACH_LABEL - self._labels[label]):
                rows = np.flatnonzero(indices == index)[:wanted]
                is_early[rows] = True
                self._labels[label] += len(rows)
        return is_early

    def _thin(self) -> None:
        tickets = np.concatenate([batch.columns[-2].to_numpy() for batch in self._batches])
        self._highest = float(np.partition(tickets, self._size - 1)[self._size - 1])
        thinned: list[pa.RecordBatch] = []
        while self._batches:
            batch = self._batches.pop(0)
            tickets, is_early = (np.asarray(column) for column in batch.columns[-2:])
            batch = batch.filter((tickets <= self._highest) | is_early)
            # Small batches are joined, or they would grow ever more and ever smaller.
            if thinned and len(thinned[-1]) < self._size // 16:
                batch = pa.concat_batches([thinned.pop(), batch])
            thinned.append(batch)
        self._batches, self._held = thinned, self._size


def drawn_rows(frame: Frame) -> Frame:
    """A table's rows, or a sample's without those that are there only for their label."""
    if not isinstance(frame, SampledFrame):
        return frame
    rows = np.flatnonzero(frame.is_drawn)
    return replace(
        frame,
        values=frame.values.iloc[rows].reset_index(drop=True),
        text=frame.text.take(rows),
        places=frame.places[rows],
        is_drawn=frame.is_drawn[rows],
    )
