"""Flows drawn from a model, as a header-only capture or a table of packets."""

import gzip
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import fields
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
import pandas as pd

from sharekit.encoding import packets
from sharekit.ingest.flows import output
from sharekit.ingest.traffic.packets import Packets, lay_out
from sharekit.ingest.traffic.series import Series
from sharekit.ingest.traffic.writer import packet_table, write_pcap
from sharekit.progress import Progress
from sharekit.synth.series.model import SeriesModel
from sharekit.synth.series.sampling import SeriesSampler
from sharekit.workflows.drawn import CAPTURE_ENDINGS, DrawnSeries, check_packet_output


class DrawnFlows:
    def __init__(
        self, model: SeriesModel, sampler: SeriesSampler, series: DrawnSeries, seed: int
    ) -> None:
        rng, schema = np.random.default_rng([seed, 1]), model.decoder.domain.schema
        parts = [packets.as_packets(schema, sampler.values(b, rng), b.lengths, rng) for b in series]
        arrays = ([getattr(part, field.name) for part in parts] for field in fields(Series))
        self.flows, self._seed = Series(*map(np.concatenate, arrays)), seed
        self._series = series.description()
        self.rows, self.labels = len(self.flows.sizes), sampler.labels

    def table(self) -> pd.DataFrame:
        return output.to_frame(packet_table(lay_out(self.flows, seed=self._seed)))

    def write(self, file: BinaryIO, path: Path, progress: Progress) -> None:
        check_packet_output(path)
        blocks = self._reported(progress)
        if not path.name.lower().endswith(CAPTURE_ENDINGS):
            output.write_into(file, path, packet_table(blocks))
            return
        compress = path.suffix.lower() == ".gz"
        with gzip.GzipFile("", "wb", 1, file, mtime=0) if compress else nullcontext(file) as out:
            write_pcap(cast(BinaryIO, out), blocks)

    def describe(self, card: dict[str, Any]) -> None:
        card["public"] = "Only that the real file is a capture."
        kept = ("synthetic", "made_by", "recipe", "rows", "labels", "where", "balanced")
        card["data"] = {key: card["data"][key] for key in kept}
        card["data"] |= {"series": self._series, "invented": ["addresses", "sequence numbers"]}

    def _reported(self, progress: Progress) -> Iterator[Packets]:
        done = 0
        for block in lay_out(self.flows, seed=self._seed):
            yield block
            done += len(block.size)
            progress("Writing packets", done, self.rows)
