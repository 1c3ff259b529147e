"""Blocks of a table in a scratch file, which is read far faster than the table's own text."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from sharekit.ingest.table import Table


def without_rows(table: Table) -> Table:
    """All the rest, which can travel to a job."""
    return replace(table, chunks=iter(()), premises=())


def store_blocks(path: Path, blocks: Iterable[Sequence[pa.Array]]) -> None:
    with path.open("xb") as file, ExitStack() as stack:
        writer = None
        for block in blocks:
            batch = pa.record_batch(block, names=[*map(str, range(len(block)))])
            writer = writer or stack.enter_context(pa.ipc.new_stream(file, batch.schema))
            writer.write_batch(batch)


def stored_blocks(path: Path) -> Iterator[list[pa.Array]]:
    with pa.OSFile(str(path)) as file:
        if file.size():
            yield from (batch.columns for batch in pa.ipc.open_stream(file))
