"""The series of a capture of any size, a part at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from sharekit.ingest.capture import tuples
from sharekit.ingest.capture.reader import open_capture
from sharekit.ingest.spool import KEY, Piles, keys_of_rows
from sharekit.ingest.traffic.series import KEPT_COLUMNS, Series, assemble, with_5_tuples
from sharekit.progress import Progress


def read_series_in_parts(
    source: Path, max_length: int, most_packets: int, progress: Progress
) -> Iterator[Series]:
    """The series of `read_series`. There is at least one part, and each is a random sample."""
    names = [KEY, *map(str, KEPT_COLUMNS)]

    def firsts(rows: np.ndarray) -> pa.Table:
        keys = keys_of_rows(rows[:, : tuples.KEY_WORDS])
        return _cut(pa.table([keys, *rows.T[KEPT_COLUMNS]], names=names), max_length)

    piles = Piles(most_packets, [firsts(np.empty((0, tuples.COLUMNS), np.int64))])
    with open_capture(source) as capture:
        for rows in tuples.read_tuples(capture):
            piles.add(firsts(with_5_tuples(rows)))
            progress("Reading packets", capture.packets_read, None)
    for part in piles:
        keys, *columns = (column.to_numpy() for column in _cut(part, max_length).columns)
        yield assemble(np.column_stack([pd.factorize(keys)[0], *columns]), max_length)


def _cut(packets: pa.Table, max_length: int) -> pa.Table:
    keys = pd.Series(packets[KEY].to_numpy())
    return packets.filter(keys.groupby(keys, sort=False).cumcount().to_numpy() < max_length)
