"""Synthesis as an experiment: the whole synthesizer, with nothing written and nothing recorded."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sharekit.privacy.plan import Budget
from sharekit.progress import Progress
from sharekit.synth.fit import Fitted, fit
from sharekit.synth.recipes import Recipe
from sharekit.workflows.release import draw_release
from sharekit.workflows.spending import Spending, read_real


@dataclass(frozen=True)
class Trial:
    fitted: Fitted
    table: pd.DataFrame


def try_synthesis(
    table: pd.DataFrame,
    budget: Budget | None,
    recipe: Recipe,
    *,
    rows: int | None = None,
    schema: str | Path | None = None,
    label: str | None = None,
    progress: Progress,
) -> Trial:
    """The result must stay in this process, since the running total does not count it."""
    real = read_real(
        table, Spending(budget, recipe), schema=schema, label=label, header=True, progress=progress
    )
    fitted = fit(real.ledger, real.rows, recipe, progress)
    return Trial(
        fitted, draw_release(fitted.model, rows=rows, output=None, progress=progress).table
    )
