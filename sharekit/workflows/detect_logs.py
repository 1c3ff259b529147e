"""`detect logs`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sharekit.detect.log_model import UNSEEN_RANK, LogModel
from sharekit.detect.log_parts import PLACE, LogParts
from sharekit.detect.logs import LogDetector
from sharekit.detect.sessions import usual_session
from sharekit.encoding.frame import Frame
from sharekit.errors import InputError, UsageError
from sharekit.ingest.logs import Log, StoredLog, read_log, store_log
from sharekit.ingest.spool import KEY, Piles, Spool
from sharekit.workflows.detect_inputs import blamed_on, name_of
from sharekit.workflows.detect_result import (
    FLAG_ALL,
    Detection,
    Job,
    budget_threshold,
    sampling_note,
    stored,
)


def detect_logs(job: Job) -> Detection:
    raw, label = _checked_format(job), job.reading["label"]
    notes: list[str] = []
    if job.model is not None:
        detector = LogDetector.load(job.model)
        if raw == (detector.model_.templates is None):
            raise UsageError(f"{job.model} reads logs in the other format; leave out the format")
        raw = detector.model_.templates is not None
    teacher = _read(job.teacher, raw, label or "label")
    log = teacher if job.train is None else _read(job.data, teacher.is_raw, label)
    if label is not None and not (teacher.has_labels or log.has_labels):
        raise InputError(f"{name_of(job.data)} has no column {label!r}; correct or drop --label")
    if job.model is None:
        detector, notes = _trained(job, teacher)
    model = detector.model_
    with blamed_on(job.data):
        scores, of_sessions = _scored(job, detector, log)
    threshold = job.threshold_for(of_sessions, detector.threshold_)
    found = Detection(scores, threshold, detector)
    judges_itself = all(o is None for o in (job.train, job.model, job.budget, job.threshold))
    if judges_itself and model.fallback_budget and not found.count_flagged():
        threshold = budget_threshold(of_sessions, model.fallback_budget)
    if job.train is not None and detector.all_normal is None and not model.all_normal:
        notes.append(
            f"Some sessions of {name_of(job.train)} look abnormal, so their like is flagged too; "
            "if they are normal, give --all-normal."
        )
    if 2 * sum((t["rank"].to_numpy() == UNSEEN_RANK).sum() for t in scores) > scores.rows:
        notes.append("Most records have new events; check that this is the kind of log it learned.")
    return replace(found, threshold=threshold, notes=(model.describe(), *notes))


def _checked_format(job: Job) -> bool | None:
    """Whether the options say that the lines are raw."""
    raw = None if job.format == "auto" else job.format == "raw"
    if "session" in job.settings:
        if raw is False:
            raise UsageError("a session pattern is for raw lines; leave out it or the format")
        raw = True
    # Naming a rule's own parameter chooses that rule.
    implied = [name.replace("_", "-") for name in ("top_k", "probability") if name in job.settings]
    if implied and implied != [job.settings.setdefault("rule", implied[0])]:
        raise UsageError(f"--{implied[-1]} is for the rule {implied[-1]} alone; choose one rule")
    return raw


def _read(source: Any, raw: bool | None, label: str | None) -> Log | StoredLog:
    """A list is in memory already, and is taken whole."""
    read = store_log if isinstance(source, str | Path | pd.DataFrame) else read_log
    return read(source, raw=raw, label=label)


def _trained(job: Job, teacher: Log | StoredLog) -> tuple[LogDetector, list[str]]:
    detector, notes = LogDetector(raw=teacher.is_raw, **job.settings), []
    if isinstance(teacher, StoredLog):
        pattern = detector.session if teacher.is_raw else None
        if teacher.is_raw and pattern != "auto":
            teacher = replace(teacher, has_sessions=False)
        elif pattern == "auto":
            pattern = None if teacher.has_sessions else usual_session(teacher.some_lines())
        parts = LogParts(teacher, pattern)
        sample = parts.sample()
        if not parts.is_whole:
            # The sample's lines must be grouped as they were drawn.
            detector.session = "auto" if teacher.has_sessions else pattern
            total = teacher.tables.rows
            notes.append(sampling_note(name_of(job.teacher), len(sample), total, "records"))
        teacher = teacher.log_of(sample)
    with blamed_on(job.teacher):
        if job.train is None:
            detector.fit(teacher.lines, _all_normal=False, **job.fitting)
        elif normal := _normal_lines(teacher):
            detector.fit(normal, _all_normal=True, **job.fitting)
        else:
            detector.fit(teacher.lines, **job.fitting)
    return detector, notes


def _normal_lines(log: Log) -> list[Any]:
    """What a log's labels call normal, if it has any."""
    names = set(log.labels or ())
    normal = {n for n in names if Frame.is_harmless(n) or n.casefold() in ("-", "success")}
    return [
        line for line, label in zip(log.lines, log.labels or (), strict=False) if label in normal
    ]


def _scored(job: Job, detector: LogDetector, log: Log | StoredLog) -> tuple[Spool, Spool]:
    """The scores of the records in order, and those of which a budget is a share."""
    if isinstance(log, Log):
        scores = Spool([stored(detector.report(log.lines, threshold=FLAG_ALL))])
        return scores, scores
    model = detector.model_
    if log.is_raw and not model.has_named_sessions:
        log = replace(log, has_sessions=False)
    parts, of_sessions = LogParts(log, model.session), Spool()

    def blocks() -> Iterator[pa.Table]:
        before: list[Any] = []
        done = 0
        for table in parts.parts():
            part = log.log_of(table)
            lines = before + part.lines
            scores = stored(detector.report(lines, threshold=FLAG_ALL))[len(before) :]
            of_sessions.add(pa.table({"score": scores["score"].to_numpy().copy()}))
            before = [] if parts.is_grouped else _context(lines, model)
            done += len(table)
            job.progress("Scoring", done, log.tables.rows)
            scores = scores if part.of_records is None else scores.take(part.of_records)
            yield scores.append_column(KEY, [parts.keys_in_order(table[PLACE].to_numpy())])

    tables: Iterator[pa.Table] = blocks()
    if parts.is_grouped and not parts.is_whole:
        tables = (t.take(np.argsort(t[KEY].to_numpy())) for t in Piles(parts.most_rows, tables))
    return Spool(table.drop_columns(KEY) for table in tables), of_sessions


def _context(lines: list[Any], model: LogModel) -> list[Any]:
    """The lines of a stream that the next ones are predicted from."""
    if model.templates is None:
        return []
    return [line for line in lines if line.strip()][-model.window :]
