"""`detect`: score each record of a table, an array of images or a log."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from sharekit.detect.alerts import check_alerts
from sharekit.errors import InputError, UsageError
from sharekit.files import atomic_write, check_outputs
from sharekit.ingest.layout import Layout, compression_of
from sharekit.ingest.logs import FORMATS, read_log
from sharekit.ingest.writer import OutputColumn, layout_for, write_table
from sharekit.privacy.stream import SecureStream
from sharekit.progress import Progress, silent
from sharekit.workflows.detect_inputs import Dataset, blamed_on, name_of, normal_lines

if TYPE_CHECKING:
    from sharekit.detect.estimator import Detector

_TRAINING = ("rule", "noise_multiplier", "steps")
_SETTINGS = {
    "outliers": _TRAINING,
    "backdoor": (*_TRAINING, "target"),
    "logs": (*_TRAINING, "top_k", "probability", "window", "session", "all_normal"),
}
_SCORES = Layout(format="csv", extension=".csv", headings=())
_BLOCK_ROWS = 65_536


@dataclass(frozen=True)
class Detection:
    """For the owner's eyes only: nothing here is differentially private."""

    scores: pd.DataFrame
    """For each record in order: `row` (from 0), `score`, `flagged`, and the detector's columns."""
    threshold: float
    """The records whose score exceeds this are flagged."""
    detector: "Detector[Any]"
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()


@dataclass(frozen=True)
class _Job:
    data: Any
    train: Any
    model: str | Path | None
    cleaned: Path | None
    format: str
    reading: dict[str, Any]
    settings: dict[str, Any]
    fitting: dict[str, Any]
    alerts: dict[str, float | None]

    @property
    def teacher(self) -> Any:
        return self.data if self.train is None else self.train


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
    check_outputs(outputs, inputs=[Path(path) for path in given if isinstance(path, str | Path)])
    if scores_path:
        layout_for(scores_path, _SCORES)

    job = _Job(
        data,
        train,
        model,
        cleaned_path,
        format,
        reading={"label": label, "schema": schema, "header": header},
        settings=settings,
        fitting={"progress": progress, "_stream": _stream},
        alerts={"budget": budget, "threshold": threshold},
    )
    found = _RUNS[kind](job)
    found.scores.insert(0, "row", range(len(found.scores)))
    if budget is not None or threshold is not None:
        found.detector.threshold_ = found.threshold
    if scores_path:
        _write_scores(scores_path, found.scores)
    if model_path:
        found.detector.save(model_path)
    return replace(found, files=outputs)


def _datasets(job: _Job) -> tuple[Dataset, Dataset]:
    """The one to learn from, and the one to score."""
    teacher = Dataset.read(job.teacher, **job.reading)
    data = teacher if job.train is None else Dataset.read(job.data, **job.reading, like=teacher)
    if job.cleaned:
        data.check_output(job.cleaned)
    return teacher, data


def _finished(
    job: _Job, teacher: Dataset, data: Dataset, detector: Any, scores: pd.DataFrame
) -> Detection:
    if job.cleaned:
        data.content.write(job.cleaned, ~scores["flagged"].to_numpy())
    notes = tuple(dict.fromkeys((*teacher.content.notes, *data.content.notes)))
    return Detection(scores, scores.attrs["threshold"], detector, notes)


def _outliers(job: _Job) -> Detection:
    teacher, data = _datasets(job)
    from sharekit.detect.outliers import OutlierDetector

    if job.model is not None:
        detector = OutlierDetector.load(job.model)
    else:
        with blamed_on(job.teacher):
            detector = OutlierDetector(**job.settings).fit(teacher.features(), **job.fitting)
    with blamed_on(job.data):
        scores = detector.report(data.everything(), **job.alerts)
    return _finished(job, teacher, data, detector, scores)


def _backdoor(job: _Job) -> Detection:
    teacher, data = _datasets(job)
    with blamed_on(job.teacher):
        labels = teacher.labels([str(job.settings.get("target"))])
    from sharekit.detect.backdoor import BackdoorDetector

    if job.model is not None:
        detector = BackdoorDetector.load(job.model)
    else:
        with blamed_on(job.teacher):
            detector = BackdoorDetector(**job.settings)
            detector.fit(teacher.features(), labels, **job.fitting)
    with blamed_on(job.data):
        labels = data.labels(detector.model_.classes)
        scores = detector.report(data.everything(), labels, **job.alerts)
    return _finished(job, teacher, data, detector, scores)


def _logs(job: _Job) -> Detection:
    raw = None if job.format == "auto" else job.format == "raw"
    if "session" in job.settings:
        if raw is False:
            raise UsageError("a session pattern is for raw lines; leave out it or the format")
        raw = True
    # Naming a rule's own parameter chooses that rule.
    implied = [name.replace("_", "-") for name in ("top_k", "probability") if name in job.settings]
    if implied and implied != [job.settings.setdefault("rule", implied[0])]:
        raise UsageError(f"--{implied[-1]} is for the rule {implied[-1]} alone; choose one rule")
    from sharekit.detect.log_model import UNSEEN_RANK
    from sharekit.detect.logs import LogDetector

    label = job.reading["label"]
    if job.model is not None:
        detector = LogDetector.load(job.model)
        if raw == (detector.model_.templates is None):
            raise UsageError(f"{job.model} reads logs in the other format; leave out the format")
        raw = detector.model_.templates is not None
    teacher = read_log(job.teacher, raw=raw, label=label or "label")
    log = teacher if job.train is None else read_log(job.data, raw=teacher.is_raw, label=label)
    if label is not None and teacher.labels is None and log.labels is None:
        raise InputError(f"{name_of(job.data)} has no column {label!r}; correct or drop --label")
    if job.model is None:
        with blamed_on(job.teacher):
            detector = LogDetector(raw=teacher.is_raw, **job.settings)
            if job.train is None:
                detector.fit(log.lines, _all_normal=False, **job.fitting)
            elif normal := normal_lines(teacher):
                detector.fit(normal, _all_normal=True, **job.fitting)
            else:
                detector.fit(teacher.lines, **job.fitting)
    with blamed_on(job.data):
        if job.train is None and job.model is None and set(job.alerts.values()) == {None}:
            scores = detector.self_report(log.lines)
        else:
            scores = detector.report(log.lines, **job.alerts)
    threshold = scores.attrs["threshold"]
    if log.of_records is not None:
        scores = scores.iloc[log.of_records].reset_index(drop=True)
    notes = [detector.model_.describe()]
    if job.train is not None and detector.all_normal is None and not detector.model_.all_normal:
        notes.append(
            f"Some sessions of {name_of(job.train)} look abnormal, so their like is flagged too; "
            "if they are normal, give --all-normal."
        )
    if (scores["rank"] == UNSEEN_RANK).mean() > 0.5:
        notes.append("Most records have new events; check that this is the kind of log it learned.")
    return Detection(scores, threshold, detector, tuple(notes))


_RUNS: dict[str, Callable[[_Job], Detection]] = {
    "outliers": _outliers,
    "backdoor": _backdoor,
    "logs": _logs,
}


def _write_scores(path: Path, scores: pd.DataFrame) -> None:
    table = scores.astype({"flagged": int})
    with atomic_write(path, owner_only=True) as file:
        write_table(
            file,
            (table.iloc[at : at + _BLOCK_ROWS] for at in range(0, len(table), _BLOCK_ROWS)),
            columns=[OutputColumn(str(name)) for name in table],
            layout=layout_for(path, _SCORES),
            title="scores",
            compress=compression_of(path),
        )
