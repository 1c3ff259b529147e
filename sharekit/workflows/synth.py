"""`synth`: from a real table to a differentially private synthetic one."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from sharekit.encoding.domain import Domain
from sharekit.encoding.encode import encode
from sharekit.errors import UsageError
from sharekit.files import check_outputs
from sharekit.ingest.table import open_table
from sharekit.ingest.writer import layout_for
from sharekit.privacy.history import History
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.plan import DEFAULT_DELTA, Budget, Plan
from sharekit.privacy.stream import SecureStream
from sharekit.progress import Progress, silent
from sharekit.synth.fit import fit, rows_needed
from sharekit.synth.recipes import RECIPES, Recipe
from sharekit.workflows.release import Release, check_rows, draw_release, file_path, output_files


def synth(
    data: str | Path | pd.DataFrame,
    *,
    epsilon: float | None = None,
    delta: float | None = None,
    output: str | Path | None = None,
    rows: int | None = None,
    schema: str | Path | None = None,
    label: str | None = None,
    recipe: str = "default",
    save_model: str | Path | None = None,
    unsafe_no_privacy: bool = False,
    progress: Progress = silent,
    _stream: SecureStream | None = None,
) -> Release:
    """Synthesize `data` with (epsilon, delta)-differential privacy for one row.

    `delta` defaults to 1e-6 and `rows` to a noisy count of the real ones. With `output`, the table
    and its statement are written there. Raises a `SharekitError` before any training if the
    options, the input or the outputs will not do.
    """
    if recipe not in RECIPES:
        raise UsageError(f"there is no recipe {recipe!r}; choose from {', '.join(RECIPES)}")
    check_rows(rows)
    plan = _plan(RECIPES[recipe], epsilon, delta, unsafe_no_privacy=unsafe_no_privacy)
    source = data if isinstance(data, pd.DataFrame) else Path(data)
    output_path, model_path = file_path(output), file_path(save_model)
    inputs = [Path(path) for path in (source, schema) if isinstance(path, str | Path)]
    check_outputs(output_files(output_path, model_path), inputs=inputs)

    with open_table(source, schema, label=label) as table:
        if table.schema.is_open:
            raise UsageError(f"{table.name} needs a schema that gives every column's domain")
        if output_path is not None:
            layout_for(output_path, table.layout)
        domain = Domain(table.schema)
        encoded = encode(table, domain, progress)
    history = History(encoded.content_hash)
    ledger = Ledger(plan, _stream=_stream)
    model = fit(ledger, table, domain, encoded, RECIPES[recipe], progress)

    # Recorded first: a run that fails from here on is counted, and none is ever missed.
    total = history.record(model.guarantee)
    release = draw_release(
        model, rows=rows, output=output_path, model_path=model_path, progress=progress
    )
    notes = [*table.notes, *encoded.findings.notes()]
    if model.noisy_rows < 20 * rows_needed(ledger):
        notes.append("These are few rows for this budget, so only common patterns will be right.")
    if plan.spent and plan.spent.delta * model.noisy_rows > 1:
        notes.append("Delta exceeds one over the number of rows; a smaller --delta is advisable.")
    return replace(release, owner_notes=tuple(notes), running_total=total)


def _plan(
    recipe: Recipe, epsilon: float | None, delta: float | None, *, unsafe_no_privacy: bool
) -> Plan:
    if unsafe_no_privacy:
        if epsilon is not None or delta is not None:
            raise UsageError("--unsafe-no-privacy gives no guarantee; leave out it or the budget")
        return Plan.without_privacy(recipe.queries())
    if epsilon is None:
        raise UsageError("a privacy budget is needed; pass one, such as --epsilon 6.7")
    budget = Budget(epsilon, DEFAULT_DELTA if delta is None else delta)
    return Plan.calibrate(budget, recipe.queries())
