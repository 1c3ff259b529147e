"""What is drawn from a model: rows, series of rows, or a capture's flows."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from sharekit.errors import UsageError
from sharekit.ingest.formats.spelled import typed_cells
from sharekit.ingest.layout import Layout, compression_of
from sharekit.ingest.writer import layout_for, write_table
from sharekit.progress import Progress
from sharekit.synth.conditions import Condition
from sharekit.synth.model import Model
from sharekit.synth.model_file import MAX_ROWS
from sharekit.synth.series.model import SeriesModel

if TYPE_CHECKING:
    from sharekit.synth.series.sampling import Block

CAPTURE_ENDINGS = (".pcap", ".cap", ".pcap.gz", ".cap.gz")
# Packets are put in the order of their times, in memory.
MAX_PACKETS = 50_000_000
_HELD_RECORDS = 1_000_000


class Drawn(Protocol):
    labels: list[str]

    @property
    def rows(self) -> int:
        """Free once they have been written."""

    def table(self) -> pd.DataFrame: ...

    def write(self, file: BinaryIO, path: Path, progress: Progress) -> None: ...

    def describe(self, card: dict[str, Any]) -> None:
        """Add to the statement what only this kind of release has."""


def draw(
    model: Model, rows: int | None, conditions: Sequence[Condition], *, balance: bool, seed: int
) -> Drawn:
    # TensorFlow takes seconds to load, so every refusal comes first.
    from sharekit.synth.sampling import Sampler
    from sharekit.synth.series.sampling import SeriesSampler

    if not isinstance(model, SeriesModel):
        sampler, rows = Sampler(model, conditions, balance=balance), rows or model.noisy_rows
        return _Rows(model, rows, sampler.labels, partial(sampler.blocks, rows, seed))
    of_series = SeriesSampler(model, conditions, balance=balance)
    most = MAX_PACKETS if model.roles.key is None else MAX_ROWS
    if of_series.expected_records(rows) > most:
        raise UsageError(
            f"this model draws up to {most:,} rows at a time; give --rows, and use "
            "`sharekit sample` for more"
        )
    series = DrawnSeries(model, lambda: of_series.series(rows, np.random.default_rng(seed)))
    if model.roles.key is None:
        from sharekit.workflows.drawn_flows import DrawnFlows

        return DrawnFlows(model, of_series, series, seed)
    return _Rows(model, rows, of_series.labels, partial(of_series.texts, series, seed), series)


class DrawnSeries:
    """Blocks of series. Unless they are few, they are drawn anew for each use, and never held."""

    def __init__(self, model: SeriesModel, draw_all: Callable[[], Iterator["Block"]]) -> None:
        self._model, self._draw_all = model, draw_all
        self._held: list[Block] | None = None
        self._totals: tuple[int, int] | None = None

    def __iter__(self) -> Iterator["Block"]:
        held: list[Block] = []
        count = records = 0
        for block in self._held or self._draw_all():
            count, records = count + len(block.lengths), records + len(block.records)
            held = [*held, block] if records <= _HELD_RECORDS else []
            yield block
        self._held, self._totals = held, (count, records)

    def totals(self) -> tuple[int, int]:
        """The series, and their records."""
        if self._totals is None:
            deque(self, maxlen=0)
        assert self._totals is not None
        return self._totals

    def description(self) -> dict[str, Any]:
        roles, headings = self._model.roles, self._model.decoder.headings
        column = roles.key and headings[roles.key]
        return {"column": column, "count": self.totals()[0], "max_length": roles.max_length}


def check_packet_output(path: Path | None) -> None:
    endings = (*CAPTURE_ENDINGS, ".csv", ".csv.gz", ".parquet")
    if path is not None and not path.name.lower().endswith(endings):
        raise UsageError(
            f"cannot write {path} in that format; use .pcap or .pcap.gz, or for a table of packets "
            ".csv, .csv.gz or .parquet"
        )


@dataclass
class _Rows:
    model: Model
    known_rows: int | None
    labels: list[str]
    blocks: Callable[[Layout | None], Iterator[list[pa.StringArray]]]
    series: DrawnSeries | None = None

    @property
    def rows(self) -> int:
        return self.series.totals()[1] if self.series else self.known_rows or 0

    def table(self) -> pd.DataFrame:
        columns = self.model.decoder.output_columns()
        types, names = [c.arrow_type for c in columns], list(map(str, range(len(columns))))
        parts = (pa.table(list(map(typed_cells, b, types)), names) for b in self.blocks(None))
        table: pd.DataFrame = pa.concat_tables(parts).to_pandas()
        return table.set_axis([column.heading for column in columns], axis=1)

    def write(self, file: BinaryIO, path: Path, progress: Progress) -> None:
        layout = layout_for(path, self.model.decoder.layout)
        write_table(
            file,
            self._reported(layout, progress),
            columns=self.model.decoder.output_columns(),
            layout=layout,
            title=self._title(layout),
            compress=compression_of(path),
        )

    def describe(self, card: dict[str, Any]) -> None:
        if self.series:
            card["data"]["series"] = self.series.description()

    def _title(self, layout: Layout) -> str:
        if not self.model.guarantee.private:
            return "synthetic-NOT-PRIVATE"
        # Zeek's tools tell logs apart by their path.
        is_conn = layout.format == "zeek" and self.model.decoder.domain.schema.name == "zeek-conn"
        return "conn" if is_conn else "synthetic"

    def _reported(self, layout: Layout, progress: Progress) -> Iterator[list[pa.StringArray]]:
        done = 0
        for block in self.blocks(layout):
            yield block
            done += len(block[0])
            progress("Writing rows", done, self.known_rows)
