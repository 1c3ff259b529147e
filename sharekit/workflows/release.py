"""A synthetic table with its statement: what `synth` and `sample` both produce."""

import json
import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sharekit.errors import UsageError
from sharekit.evaluate.report import Evaluation
from sharekit.files import atomic_write
from sharekit.ingest.formats.spelled import typed_cells
from sharekit.ingest.layout import Layout, compression_of
from sharekit.ingest.writer import layout_for, write_table
from sharekit.privacy.history import RunningTotal
from sharekit.progress import Progress
from sharekit.synth.card import data_card
from sharekit.synth.conditions import Condition
from sharekit.synth.model import Model
from sharekit.synth.model_file import MAX_ROWS, write_model


@dataclass(frozen=True)
class Release:
    model: Model
    rows: int
    statement: dict[str, Any]
    """The contents of `OUT.privacy.json`."""
    _blocks: Callable[[Layout | None], Iterator[list[pa.StringArray]]] = field(repr=False)
    files: tuple[Path, ...] = ()
    owner_notes: tuple[str, ...] = field(default=(), repr=False)
    """Exact facts about the real data, such as skipped lines. For the owner's eyes only."""
    running_total: RunningTotal | None = field(default=None, repr=False)
    """All runs on this data so far, from `synth`. For the owner's eyes only."""
    evaluation: Evaluation | None = field(default=None, repr=False)
    """From `synth` with a report. For the owner's eyes only."""

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows, as in the output file. They are held in memory only once asked for."""
        columns = self.model.decoder.output_columns()
        types, names = [c.arrow_type for c in columns], list(map(str, range(len(columns))))
        parts = (pa.table(list(map(typed_cells, b, types)), names) for b in self._blocks(None))
        table: pd.DataFrame = pa.concat_tables(parts).to_pandas()
        return table.set_axis([column.heading for column in columns], axis=1)


def check_rows(rows: int | None) -> None:
    if rows is not None and not (isinstance(rows, int | np.integer) and 1 <= rows <= MAX_ROWS):
        raise UsageError(f"rows must be an integer from 1 to {MAX_ROWS:,}, but is {rows!r}")


def file_path(name: str | Path | None) -> Path | None:
    if isinstance(name, str) and name.endswith(("/", os.sep)):
        raise UsageError(f"{name} names a folder; give the name of a file")
    return None if name is None else Path(name)


def output_files(output: Path | None, model_path: Path | None = None) -> tuple[Path, ...]:
    statement = output and Path(f"{output}.privacy.json")
    return tuple(path for path in (output, statement, model_path) if path is not None)


def draw_release(
    model: Model,
    *,
    rows: int | None,
    conditions: Sequence[Condition] = (),
    balance: bool = False,
    seed: int | None = None,
    output: Path | None,
    model_path: Path | None = None,
    progress: Progress,
) -> Release:
    # TensorFlow takes seconds to load, so every refusal comes first.
    from sharekit.synth.sampling import Sampler

    rows = int(rows or model.noisy_rows)
    seed = secrets.randbits(128) if seed is None else seed
    sampler = Sampler(model, conditions, balance=balance)
    where = [condition.text for condition in conditions]
    card = data_card(model, rows=rows, labels=sampler.labels, conditions=where, balanced=balance)
    blocks = partial(sampler.blocks, rows, seed)
    release = Release(model, rows, card, blocks, output_files(output, model_path))
    # The files take their places only once all are whole, and the table takes its place last.
    with ExitStack() as stack:
        if output is not None:
            table_file = stack.enter_context(atomic_write(output))
            layout = layout_for(output, model.decoder.layout)
            write_table(
                table_file,
                _reported(release, layout, progress),
                columns=model.decoder.output_columns(),
                layout=layout,
                title=_title(model, layout),
                compress=compression_of(output),
            )
            table_file.flush()
            card_file = stack.enter_context(atomic_write(release.files[1]))
            card_file.write(f"{json.dumps(release.statement, indent=2)}\n".encode())
            card_file.flush()
        if model_path is not None:
            write_model(model, stack.enter_context(atomic_write(model_path)))
    return release


def _title(model: Model, layout: Layout) -> str:
    if not model.guarantee.private:
        return "synthetic-NOT-PRIVATE"
    # Zeek's tools tell logs apart by their path.
    is_conn = layout.format == "zeek" and model.decoder.domain.schema.name == "zeek-conn"
    return "conn" if is_conn else "synthetic"


def _reported(
    release: Release, layout: Layout, progress: Progress
) -> Iterator[list[pa.StringArray]]:
    done = 0
    for block in release._blocks(layout):
        yield block
        done += len(block[0])
        progress("Writing rows", done, release.rows)
