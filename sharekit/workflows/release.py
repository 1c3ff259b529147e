"""A synthetic table with its statement: what `synth` and `sample` both produce."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sharekit.errors import UsageError
from sharekit.evaluate.report import Evaluation
from sharekit.files import together
from sharekit.privacy.history import RunningTotal
from sharekit.progress import Progress
from sharekit.synth.card import data_card
from sharekit.synth.conditions import Condition
from sharekit.synth.model import Model
from sharekit.synth.model_file import MAX_ROWS, write_model
from sharekit.workflows.drawn import Drawn, draw


@dataclass(frozen=True)
class Release:
    model: Model
    rows: int
    statement: dict[str, Any]
    """The contents of `OUT.privacy.json`."""
    drawn: Drawn = field(repr=False)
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
        return self.drawn.table()


def check_rows(rows: int | None) -> None:
    if rows is not None and not (isinstance(rows, int | np.integer) and 1 <= rows <= MAX_ROWS):
        raise UsageError(f"rows must be an integer from 1 to {MAX_ROWS:,}, but is {rows!r}")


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
    seed = secrets.randbits(128) if seed is None else seed
    drawn = draw(model, None if rows is None else int(rows), conditions, balance=balance, seed=seed)
    where = [condition.text for condition in conditions]
    files = output_files(output, model_path)
    with together() as group:
        if output is not None:
            with group.write(output) as file:
                drawn.write(file, output, progress)
        card = data_card(
            model, rows=drawn.rows, labels=drawn.labels, conditions=where, balanced=balance
        )
        drawn.describe(card)
        if output is not None:
            with group.write(files[1]) as file:
                file.write(f"{json.dumps(card, indent=2)}\n".encode())
        if model_path is not None:
            with group.write(model_path) as file:
                write_model(model, file)
    return Release(model, drawn.rows, card, drawn, files)
