"""`synth`: from a real table to a differentially private synthetic one."""

import gc
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from sharekit.errors import OutputError, UsageError
from sharekit.files import check_outputs, file_path
from sharekit.ingest.table import Source, folders_of, paths_of
from sharekit.privacy.history import History
from sharekit.privacy.plan import DEFAULT_DELTA, Budget
from sharekit.privacy.stream import SecureStream
from sharekit.progress import Progress, silent
from sharekit.synth.fit import fit
from sharekit.synth.model_file import MAX_ROWS
from sharekit.synth.recipes import Recipe, recipe_called
from sharekit.synth.series.fit import checked_length, fit_table
from sharekit.workflows.drawn import check_packet_output
from sharekit.workflows.evaluate import check_report_outputs
from sharekit.workflows.evaluate_capture import is_capture_release
from sharekit.workflows.holdout import HOLDOUT_SHARE, Training, set_aside, vet
from sharekit.workflows.release import Release, check_rows, draw_release, output_files
from sharekit.workflows.spending import RealTable, Spending, open_site, read_real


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
    series: str | None = None,
    max_length: int | None = None,
    header: bool | None = None,
    recipe: str = "default",
    save_model: str | Path | None = None,
    report: str | Path | None = None,
    scheduler: str | None = None,
    unsafe_no_privacy: bool = False,
    progress: Progress = silent,
    _stream: SecureStream | None = None,
) -> Release:
    """Synthesize `data` with (epsilon, delta)-differential privacy.

    The guarantee is for one row, or for all rows with one value in the column `unit`. With
    `series`, such rows are also modelled in their order, up to `max_length` (64) of them, as are a
    capture's packets of one 5-tuple. `data` is a path, several, a folder of Parquet files or a
    DataFrame. `delta` defaults to 1e-6 and `rows` to a noisy count of the real ones. With `output`,
    the release and its statement are written there. With `report`, a fifth of the units are held
    out, and the release is evaluated against them. With `scheduler`, a table is counted on that
    Dask cluster, and noise is added here. Raises a `SharekitError` before any training if the
    options, the input or the outputs will not do.
    """
    paths = paths_of(data)
    is_capture = any(path.is_file() and is_capture_release(path) for path in paths)
    max_length = checked_length(max_length, has_series=is_capture or series is not None)
    chosen = recipe_called(recipe, for_series=max_length is not None)
    if is_capture and any(option is not None for option in (schema, label, unit, series, header)):
        raise UsageError(
            "a capture's series and units are its 5-tuples; leave out --schema, --label, --unit, "
            "--series and --header, or run `sharekit flows` first"
        )
    if is_capture and scheduler is not None:
        raise UsageError("--scheduler counts tables; leave it out, or run `sharekit flows` first")
    if series is not None and unit not in (None, series):
        raise UsageError("the unit is one whole series; leave out --unit, or else --series")
    check_rows(rows)
    budget = _budget(epsilon, delta, unsafe_no_privacy=unsafe_no_privacy)
    output_path, model_path, page = file_path(output), file_path(save_model), file_path(report)
    inputs = [*paths, *paths_of(schema or [])]
    _check_outside(folders_of(data), output_path)
    check_report_outputs(page, None, inputs=inputs)
    check_outputs([*output_files(output_path, model_path), *filter(None, [page])], inputs=inputs)

    with open_site(scheduler, output_path or model_path or page) as site:
        spending = Spending(budget, chosen, unit if series is None else series, _stream, site)
        holds_out = page is not None
        if is_capture and max_length:
            # Not before it is needed, as it loads the capture reader.
            from sharekit.workflows.synth_capture import read_capture

            check_packet_output(output_path)
            training = read_capture(paths, spending, max_length, progress, holds_out=holds_out)
        else:
            real = read_real(
                data,
                spending,
                schema=schema,
                label=label,
                header=header,
                output=output_path,
                progress=progress,
            )
            training = _of_table(real, chosen, max_length, progress, holds_out=holds_out)
            del real
        history, fitted = History(training.fingerprint), training.fit()
        name, evaluate = training.name, training.evaluate
        notes = (*training.owner_notes, *fitted.owner_notes)
        model = fitted.model
        # The rows' codes and the discriminators, whose graphs hold cycles, make room for drawing.
        del training, fitted
        gc.collect()
        if page:
            model = replace(
                model, noisy_rows=min(round(model.noisy_rows / (1 - HOLDOUT_SHARE)), MAX_ROWS)
            )

        # Recorded first: a run that fails from here on is counted, and none is ever missed.
        total = history.record(model.guarantee)
        release = draw_release(
            model, rows=rows, output=output_path, model_path=model_path, progress=progress
        )
        evaluation = vet(evaluate, release, name, page, progress) if evaluate and page else None
    return replace(release, owner_notes=notes, running_total=total, evaluation=evaluation)


def _check_outside(folders: Sequence[Path], output: Path | None) -> None:
    for folder in folders:
        if output is not None and output.resolve().is_relative_to(folder.resolve()):
            raise OutputError(
                f"{output} is inside {folder}, where it would pass for real rows; "
                "give -o a place outside"
            )


def _of_table(
    real: RealTable, recipe: Recipe, max_length: int | None, progress: Progress, *, holds_out: bool
) -> Training:
    split = set_aside(real) if holds_out else None
    rows = split.training if split else real.rows
    fitting = partial(fit, real.ledger, rows, recipe, progress)
    if max_length:
        fitting = partial(fit_table, real.ledger, rows, max_length, recipe, progress)
    evaluate = split.evaluate if split else None
    return Training(rows.name, rows.fingerprint, real.owner_notes, fitting, evaluate)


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
