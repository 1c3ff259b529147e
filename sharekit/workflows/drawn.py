"""What is drawn from a model: rows, series of rows, or a capture's flows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, Protocol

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
from sharekit.synth.series.model import SeriesModel

CAPTURE_ENDINGS = (".pcap", ".cap", ".pcap.gz", ".cap.gz")


class Drawn(Protocol):
    rows: int
    labels: list[str]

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
    blocks = of_series.series(rows, np.random.default_rng(seed))
    key = model.roles.key
    series = {
        "column": key and model.decoder.headings[key],
        "count": sum(len(block.lengths) for block in blocks),
        "max_length": model.roles.max_length,
    }
    if key is None:
        from sharekit.workflows.drawn_flows import DrawnFlows

        return DrawnFlows(model, of_series, blocks, seed, series)
    rows = sum(len(block.records) for block in blocks)
    return _Rows(model, rows, of_series.labels, partial(of_series.texts, blocks, seed), series)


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
    rows: int
    labels: list[str]
    blocks: Callable[[Layout | None], Iterator[list[pa.StringArray]]]
    series: dict[str, Any] | None = None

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
            card["data"]["series"] = self.series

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
            progress("Writing rows", done, self.rows)
