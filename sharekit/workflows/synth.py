"""`synth`: from a real table to a differentially private synthetic one."""

from dataclasses import replace
from pathlib import Path

from sharekit.errors import UsageError
from sharekit.files import check_outputs
from sharekit.ingest.table import Source, paths_of
from sharekit.privacy.history import History
from sharekit.privacy.plan import DEFAULT_DELTA, Budget
from sharekit.privacy.stream import SecureStream
from sharekit.progress import Progress, silent
from sharekit.synth.fit import fit
from sharekit.synth.model_file import MAX_ROWS
from sharekit.synth.recipes import recipe_called
from sharekit.workflows.evaluate import check_report_outputs
from sharekit.workflows.holdout import HOLDOUT_SHARE, set_aside
from sharekit.workflows.release import Release, check_rows, draw_release, file_path, output_files
from sharekit.workflows.spending import Spending, read_real


def synth(
    data: Source,
    *,
    epsilon: float | None = None,
    delta: float | None = None,
    output: str | Path | None = None,
    rows: int | None = None,
    schema: str | Path | None = None,
    label: str | None = None,
    unit: str | None = None,
    header: bool | None = None,
    recipe: str = "default",
    save_model: str | Path | None = None,
    report: str | Path | None = None,
    unsafe_no_privacy: bool = False,
    progress: Progress = silent,
    _stream: SecureStream | None = None,
) -> Release:
    """Synthesize `data` with (epsilon, delta)-differential privacy.

    The guarantee is for one row, or for all rows with one value in the column `unit`. `data` is a
    path, several, or a DataFrame. `delta` defaults to 1e-6 and `rows` to a noisy count of the real
    ones. With `output`, the table and its statement are written there. With `report`, a fifth of
    the units are held out, and the release is evaluated against them. Raises a `SharekitError`
    before any training if the options, the input or the outputs will not do.
    """
    chosen = recipe_called(recipe)
    check_rows(rows)
    budget = _budget(epsilon, delta, unsafe_no_privacy=unsafe_no_privacy)
    output_path, model_path, page = file_path(output), file_path(save_model), file_path(report)
    inputs = [*paths_of(data), *paths_of(schema or [])]
    check_report_outputs(page, None, inputs=inputs)
    check_outputs([*output_files(output_path, model_path), *filter(None, [page])], inputs=inputs)

    real = read_real(
        data,
        Spending(budget, chosen, unit, _stream),
        schema=schema,
        label=label,
        header=header,
        output=output_path,
        progress=progress,
    )
    history = History(real.rows.content_hash())
    split = set_aside(real, page) if page else None
    fitted = fit(real.ledger, split.training if split else real.rows, chosen, progress)
    notes = (*real.owner_notes, *fitted.owner_notes)
    del real
    model = fitted.model
    if split:
        model = replace(
            model, noisy_rows=min(round(model.noisy_rows / (1 - HOLDOUT_SHARE)), MAX_ROWS)
        )

    # Recorded first: a run that fails from here on is counted, and none is ever missed.
    total = history.record(model.guarantee)
    release = draw_release(
        model, rows=rows, output=output_path, model_path=model_path, progress=progress
    )
    evaluation = split.vet(release, progress) if split else None
    return replace(release, owner_notes=notes, running_total=total, evaluation=evaluation)


def _budget(
    epsilon: float | None, delta: float | None, *, unsafe_no_privacy: bool
) -> Budget | None:
    if unsafe_no_privacy:
        if epsilon is not None or delta is not None:
            raise UsageError("--unsafe-no-privacy gives no guarantee; leave out it or the budget")
        return None
    if epsilon is None:
        raise UsageError("a privacy budget is needed; pass one, such as --epsilon 6.7")
    return Budget(epsilon, DEFAULT_DELTA if delta is None else delta)
