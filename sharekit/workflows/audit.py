"""`audit`: a lower bound on the ε that the synthesizer really spends."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sharekit.encoding.frame import Frame, opener, read_frame
from sharekit.encoding.sampled import drawn_rows, sample_of
from sharekit.errors import InputError, UsageError
from sharekit.evaluate import canaries as planting
from sharekit.evaluate.tables.all_rows import LIMIT
from sharekit.evaluate.tables.rows import align, at_most
from sharekit.ingest.table import Source
from sharekit.privacy.plan import DEFAULT_DELTA, Budget
from sharekit.progress import Progress, silent
from sharekit.synth.recipes import recipe_called
from sharekit.workflows.trial import try_synthesis

# The guarantee holds for any table, and canaries stand out more in a small one.
MAX_REAL_ROWS = 20_000
# Many rows are drawn, so that the guesses rest on the model and not on the luck of the draw.
DRAWN_ROWS = 100_000


@dataclass(frozen=True)
class Audit:
    """What `audit` found. It is computed from real rows, so it is for the owner only."""

    claimed: Budget
    epsilon_at_least: float
    confidence: float
    highest_possible: float
    """What the same guesses show of a plain copy of the table."""
    canaries: int
    guesses: int
    correct: int
    attack: str
    rows_used: int
    """How many real rows, drawn at random, the canaries were planted among."""
    rows: int
    """How many the table has."""

    @property
    def refutes_claim(self) -> bool:
        return self.epsilon_at_least > self.claimed.epsilon

    @property
    def could_refute_claim(self) -> bool:
        """If not, even a copy of the table would have got through, and nothing was tested."""
        return self.highest_possible > self.claimed.epsilon


def audit(
    data: Source,
    *,
    epsilon: float,
    delta: float | None = None,
    canaries: int | None = None,
    schema: str | Path | None = None,
    label: str | None = None,
    recipe: str = "default",
    mechanism: Callable[[pd.DataFrame], pd.DataFrame] | None = None,
    progress: Progress = silent,
) -> Audit:
    """Add each canary to `data` on a coin flip, synthesize, and guess the flips from the output.

    `mechanism` audits another synthesizer: a function from a table of text cells to a table with
    the same columns. Nothing is written, and no budget is spent.
    """
    budget, chosen = (
        Budget(epsilon, DEFAULT_DELTA if delta is None else delta),
        recipe_called(recipe),
    )
    count = planting.canaries_needed(epsilon) if canaries is None else canaries
    fewest, most = planting.CANARY_RANGE
    if not fewest <= count <= most:
        raise UsageError(f"--canaries must be from {fewest} to {most:,}, but is {count:,}")
    whole = drawn_rows(sample_of(opener(data, schema, label, None, None), LIMIT, progress=progress))
    align([whole])
    rng = np.random.default_rng()
    cells = whole.cells.drop(index=list(whole.damaged))
    real = cells.iloc[at_most(MAX_REAL_ROWS, len(cells), rng)].astype(str)
    planted = _canary_cells(whole, real, count, rng)
    included = rng.random(count) < 0.5
    table = pd.concat([real, planted[included]]).sample(frac=1, random_state=rng, ignore_index=True)
    table.columns = pd.Index(whole.layout.headings or table.columns)
    if mechanism is None:
        try:
            release = try_synthesis(
                table,
                budget,
                chosen,
                rows=DRAWN_ROWS,
                schema=schema,
                label=label,
                progress=progress,
            ).table
        except InputError as error:
            raise InputError(str(error).replace("the DataFrame", whole.name)) from error
    else:
        release = mechanism(table)
    frames = [read_frame(rows, like=whole, header=True) for rows in (real, planted, release)]
    real_rows, canary_rows, release_rows = align(frames)
    best, highest = planting.guess(
        real_rows, canary_rows, release_rows, included, delta=budget.delta
    )
    return Audit(
        claimed=budget,
        epsilon_at_least=best.epsilon_at_least,
        confidence=1 - planting.ERROR_RATE,
        highest_possible=highest,
        canaries=count,
        guesses=best.guesses,
        correct=best.correct,
        attack=best.attack,
        rows_used=len(real),
        rows=whole.total_rows,
    )


def _canary_cells(
    frame: Frame, real: pd.DataFrame, count: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Invented features, in rows that are otherwise like real ones."""
    cells = real.sample(count, replace=True, random_state=rng, ignore_index=True)
    for name, values in planting.invent(frame.values[list(frame.features)], count, rng).items():
        is_number = values.dtype.kind == "f"
        cells[name] = values.map(_plain) if is_number else values
    return cells


def _plain(number: float) -> str:
    return np.format_float_positional(number, trim="-")
