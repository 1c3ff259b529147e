"""`detect outliers` and `detect backdoor`, on tables and arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from sharekit.encoding.sampled import Limit
from sharekit.ingest.spool import Spool
from sharekit.workflows.detect_inputs import Dataset, blamed_on, name_of
from sharekit.workflows.detect_result import FLAG_ALL, Detection, Job, sampling_note, stored

# As many rows as the networks are trained on.
OUTLIER_LIMIT, BACKDOOR_LIMIT = Limit(200_000, 16_000_000), Limit(300_000, 16_000_000)


def detect_outliers(job: Job) -> Detection:
    detector: Any = None
    if job.model is not None:
        from sharekit.detect.outliers import OutlierDetector

        detector = OutlierDetector.load(job.model)
    teacher, data = _datasets(job, OUTLIER_LIMIT, detector)
    if detector is None:
        from sharekit.detect.outliers import OutlierDetector

        teacher = teacher.drawn()
        with blamed_on(job.teacher):
            detector = OutlierDetector(**job.settings).fit(teacher.features(), **job.fitting)
    return _scored(job, teacher, data, detector, lambda part: (part.everything(),))


def detect_backdoor(job: Job) -> Detection:
    detector: Any = None
    if job.model is not None:
        from sharekit.detect.backdoor import BackdoorDetector

        detector = BackdoorDetector.load(job.model)
    teacher, data = _datasets(job, BACKDOOR_LIMIT, detector)
    if detector is None:
        with blamed_on(job.teacher):
            labels = teacher.labeller([str(job.settings.get("target"))])(teacher)
            from sharekit.detect.backdoor import BackdoorDetector

            detector = BackdoorDetector(**job.settings)
            detector.fit(teacher.features(), labels, **job.fitting)
    with blamed_on(job.data):
        labels_of = data.labeller(detector.model_.classes)
    return _scored(job, teacher, data, detector, lambda part: (part.everything(), labels_of(part)))


def _datasets(job: Job, limit: Limit, saved: Any) -> tuple[Dataset, Dataset]:
    """The one to learn from, and the one to score."""
    reading = {**job.reading, "limit": limit, "progress": job.progress}
    learned = None if saved is None else saved.model_.table
    teacher = Dataset.read(job.teacher, **reading, learned=learned)
    data = teacher if job.train is None else Dataset.read(job.data, **reading, like=teacher)
    if job.cleaned:
        data.check_output(job.cleaned)
    return teacher, data


def _scored(
    job: Job,
    teacher: Dataset,
    data: Dataset,
    detector: Any,
    arguments_of: Callable[[Dataset], tuple[Any, ...]],
) -> Detection:
    alerts = {"budget": job.budget, "threshold": job.threshold}
    if job.budget is not None and data.count > data.held:
        alerts = {"threshold": FLAG_ALL}
    scores = Spool()
    for part in data.parts():
        with blamed_on(job.data):
            report: pd.DataFrame = detector.report(*arguments_of(part), **alerts)
        scores.add(stored(report))
        job.progress("Scoring", scores.rows, data.count)
    notes = list(dict.fromkeys((*teacher.content.notes, *data.content.notes)))
    if job.model is None:
        detector.model_ = detector.model_.model_copy(update={"table": teacher.schema()})
        if teacher.count > teacher.held:
            notes.append(sampling_note(name_of(job.teacher), teacher.held, teacher.count, "rows"))
    found = Detection(
        scores, job.threshold_for(scores, detector.threshold_), detector, tuple(notes)
    )
    if job.cleaned:
        kept = [table["score"].to_numpy() <= found.threshold for table in scores]
        data.content.write(job.cleaned, np.concatenate(kept))
    return found
