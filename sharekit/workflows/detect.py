"""`detect`: score each record of a table, an array of images or a log."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from sharekit.detect.alerts import check_alerts
from sharekit.errors import UsageError
from sharekit.files import atomic_write, check_outputs
from sharekit.ingest.layout import Layout, compression_of
from sharekit.ingest.logs import FORMATS
from sharekit.ingest.writer import OutputColumn, layout_for, write_table
from sharekit.privacy.stream import SecureStream
from sharekit.progress import Progress, silent
from sharekit.workflows.detect_records import detect_backdoor, detect_outliers
from sharekit.workflows.detect_result import Detection, Job

_TRAINING = ("rule", "noise_multiplier", "steps")
_SETTINGS = {
    "outliers": _TRAINING,
    "backdoor": (*_TRAINING, "target"),
    "logs": (*_TRAINING, "top_k", "probability", "window", "session", "all_normal"),
}
_SCORES = Layout(format="csv", extension=".csv", headings=())
_BLOCK_ROWS = 65_536


def detect(
    kind: str,
    data: Any,
    *,
    output: str | Path | None = None,
    train: Any = None,
    model: str | Path | None = None,
    save_model: str | Path | None = None,
    budget: float | None = None,
    threshold: float | None = None,
    label: Any = None,
    schema: str | Path | None = None,
    header: bool | None = None,
    cleaned: str | Path | None = None,
    format: str = "auto",
    progress: Progress = silent,
    _stream: SecureStream | None = None,
    **settings: Any,
) -> Detection:
    """Look in `data` for one `kind` of trouble: "outliers", "backdoor" or "logs".

    `data` and `train` are paths, DataFrames, arrays (then `label` is the labels themselves) or,
    for logs, lists. The detector learns from `train`, or from `data` itself, or is the saved
    `model`. `budget` flags that share of the records, and `threshold` those that score above it.
    `cleaned` takes the rows or images that are not flagged. `settings` are the detector's own: see
    `OutlierDetector`, `BackdoorDetector` and `LogDetector`.

    From a large table or log, the detector learns on a random sample. It scores every record.
    """
    if kind not in _SETTINGS:
        raise UsageError(f"there is no detector {kind!r}; choose from {', '.join(_SETTINGS)}")
    if odd := [name for name in settings if name not in _SETTINGS[kind]]:
        raise UsageError(f"detect {kind} has no setting {odd[0]}; it has {_SETTINGS[kind]}")
    if model is not None and (train is not None or settings):
        option = "train" if train is not None else next(iter(settings))
        raise UsageError(f"a saved model is already trained; leave out {option} or the model")
    if format not in FORMATS:
        raise UsageError(f"there is no format {format!r}; choose from {', '.join(FORMATS)}")
    if kind == "logs" and cleaned is not None:
        raise UsageError("only tables and images can be cleaned; leave out cleaned")
    check_alerts(budget, threshold)
    scores_path, model_path, cleaned_path = (
        None if path is None else Path(path) for path in (output, save_model, cleaned)
    )
    outputs = tuple(path for path in (scores_path, cleaned_path, model_path) if path)
    given = (data, train, model, schema, label if str(label).endswith(".npy") else None)
    named = [path for path in given if isinstance(path, str | Path)]
    for tables in (data, train) if kind != "logs" else ():
        if isinstance(tables, list | tuple):
            named += [path for path in tables if isinstance(path, str | Path)]
    check_outputs(outputs, inputs=map(Path, named))
    if scores_path:
        layout_for(scores_path, _SCORES)

    job = Job(
        data,
        train,
        model,
        cleaned_path,
        format,
        reading={"label": label, "schema": schema, "header": header},
        settings=settings,
        fitting={"progress": progress, "_stream": _stream},
        budget=budget,
        threshold=threshold,
        progress=progress,
    )
    if kind == "logs":
        from sharekit.workflows.detect_logs import detect_logs

        found = detect_logs(job)
    else:
        found = detect_outliers(job) if kind == "outliers" else detect_backdoor(job)
    if budget is not None or threshold is not None:
        found.detector.threshold_ = found.threshold
    if scores_path:
        _write_scores(scores_path, found)
    if model_path:
        found.detector.save(model_path)
    return replace(found, files=outputs)


def _write_scores(path: Path, found: Detection) -> None:
    tables = (scores.astype({"flagged": int}) for scores in found.blocks())
    with atomic_write(path, owner_only=True) as file:
        write_table(
            file,
            (t.iloc[at : at + _BLOCK_ROWS] for t in tables for at in range(0, len(t), _BLOCK_ROWS)),
            columns=[OutputColumn(str(name)) for name in next(found.blocks())],
            layout=layout_for(path, _SCORES),
            title="scores",
            compress=compression_of(path),
        )
