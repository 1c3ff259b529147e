"""`sample`: more rows from a saved model, at no further privacy cost."""

from collections.abc import Mapping
from pathlib import Path

from sharekit.errors import UsageError
from sharekit.files import check_outputs, file_path
from sharekit.progress import Progress, silent
from sharekit.synth.conditions import condition
from sharekit.synth.model import Model
from sharekit.synth.model_file import read_model
from sharekit.workflows.release import Release, check_rows, draw_release, output_files


def sample(
    model: str | Path | Model,
    *,
    output: str | Path | None = None,
    rows: int | None = None,
    where: Mapping[str, object] | None = None,
    balance: bool = False,
    seed: int | None = None,
    progress: Progress = silent,
) -> Release:
    """Draw rows from a model, by default as many as its noisy count of the real ones.

    `where` keeps rows with the given value, or one of a list, in each named column, and `balance`
    draws equally many of each label. `seed` repeats the draw; it has no bearing on privacy.
    """
    check_rows(rows)
    if seed is not None and seed < 0:
        raise UsageError(f"the seed must not be negative, but is {seed}")
    output_path = file_path(output)
    check_outputs(
        output_files(output_path), inputs=[] if isinstance(model, Model) else [Path(model)]
    )
    if not isinstance(model, Model):
        model = read_model(Path(model))
    return draw_release(
        model,
        rows=rows,
        conditions=[condition(model, name, _texts(value)) for name, value in (where or {}).items()],
        balance=balance,
        seed=seed,
        output=output_path,
        progress=progress,
    )


def _texts(values: object) -> list[str]:
    return [
        str(value) for value in (values if isinstance(values, list | tuple | set) else [values])
    ]
