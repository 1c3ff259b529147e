"""Arrow tables as parts: kept on a shelf, or regrouped so that rows with one key come together."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sharekit.cluster.parts import Load, Parts, Shelf, at_hand

Hashes = NDArray[np.uint64]
Bucket = Sequence[Load[pa.Table]]
"""A piece of each part, in the parts' order."""


def _keep_tables(shelf: Shelf, tables: Sequence[pa.Table]) -> list[Load[pa.Table]]:
    """They share their columns and one file, from which each can be read alone."""
    if shelf.folder is None:
        return list(map(at_hand, tables))
    path = shelf.new_file(lambda file: write_tables(file, tables))
    return [partial(read_table, path, index) for index in range(len(tables))]


def write_tables(file: BinaryIO, tables: Sequence[pa.Table]) -> None:
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_file(file, tables[0].schema, options=options) as writer:
        for table in tables:
            columns = [column.combine_chunks() for column in table.columns]
            writer.write_batch(pa.record_batch(columns, schema=table.schema))


def read_table(path: Path, index: int = 0) -> pa.Table:
    with pa.OSFile(str(path)) as file:
        reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
        return pa.Table.from_batches([reader.get_batch(index)])


def text_hashes(texts: pa.Array) -> Hashes:
    """The same in every process, which Python's own hash is not."""
    encoded = texts.dictionary_encode()
    distinct = encoded.dictionary.to_numpy(zero_copy_only=False)
    hashes: Hashes = pd.util.hash_array(distinct, categorize=False)[encoded.indices.to_numpy()]
    return hashes


@contextmanager
def regrouped(
    parts: Parts[pa.Table], hashes_of: Callable[[pa.Table], Hashes]
) -> Iterator[Parts[Bucket]]:
    """As many buckets as there are parts. Rows with one hash are in one, in their order."""
    count = len(parts.loads)
    if count == 1:
        yield Parts([at_hand(parts.loads)], parts.site)
        return
    with parts.site.shelf.for_a_while() as shelf:

        def deal(table: pa.Table) -> list[Load[pa.Table]]:
            buckets = (hashes_of(table) % np.uint64(count)).astype(np.min_scalar_type(count))
            ends = np.bincount(buckets, minlength=count).cumsum()
            table = table.take(np.argsort(buckets, kind="stable"))
            return _keep_tables(shelf, [table[start:end] for start, end in pairwise([0, *ends])])

        pieces = zip(*parts.each(deal), strict=True)
        yield Parts(list(map(at_hand, pieces)), parts.site)
