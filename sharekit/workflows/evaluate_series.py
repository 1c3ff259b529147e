"""The evaluation of synthetic series, from a table's frames or from captures, to its report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from sharekit.encoding.frame import Frame, read_frame
from sharekit.encoding.series import DEFAULT_LENGTH
from sharekit.evaluate.report import Evaluation, Part, put_together
from sharekit.evaluate.series.dynamics import measure_dynamics
from sharekit.evaluate.series.embedding import as_rows
from sharekit.evaluate.series.forecast import measure_forecast
from sharekit.evaluate.series.report import (
    about_series,
    report_dynamics,
    report_forecast,
    report_openings,
)
from sharekit.evaluate.series.sequences import Sequences, from_frames, require_enough
from sharekit.evaluate.tables.guarantee import Claim, SeriesClaim, report_claim
from sharekit.evaluate.tables.identifiers import report_identifiers
from sharekit.evaluate.tables.measure import measure
from sharekit.evaluate.tables.privacy_report import report_privacy
from sharekit.evaluate.tables.utility_report import report_utility
from sharekit.privacy.bounds import AttackLimits
from sharekit.progress import Progress

if TYPE_CHECKING:
    from sharekit.ingest.traffic.series import Series


def evaluate_series(
    frames: Mapping[str, Frame],
    *,
    series: str,
    claim: Claim | None,
    min_accuracy: float | None,
    progress: Progress,
) -> Evaluation:
    """`frames` holds "real", "release" and perhaps "holdout"."""
    max_length = _max_length(claim)
    sides = from_frames(list(frames.values()), series, max_length)
    parts = _parts(sides, max_length, claim, min_accuracy, progress)
    parts.insert(1, report_identifiers(frames["real"], frames["release"]))
    names = {role: frame.name for role, frame in frames.items()}
    notes = [note for frame in frames.values() for note in frame.notes]
    return put_together(parts, inputs=_described(names, sides), notes=notes)


def evaluate_flows(
    paths: Sequence[Path],
    *,
    claim: Claim | None,
    min_accuracy: float | None,
    progress: Progress,
) -> Evaluation:
    """As `evaluate_series`, for the real capture, the release and perhaps a holdout."""
    from sharekit.ingest.traffic.series import read_series, shared_addresses

    captures = [(str(p), read_series(p, _max_length(claim), progress=progress)) for p in paths]
    # A table needs a row, and the unspecified address names nobody.
    shared = read_frame(pd.DataFrame({"address": ["0.0.0.0", *shared_addresses(*paths[:2])]}))
    return judge_flows(
        captures,
        claim=claim,
        min_accuracy=min_accuracy,
        progress=progress,
        more=[report_identifiers(shared, shared)],
    )


def judge_flows(
    captures: Sequence[tuple[str, "Series"]],
    *,
    claim: Claim | None,
    min_accuracy: float | None,
    progress: Progress,
    more: Sequence[Part] = (),
) -> Evaluation:
    """As `evaluate_flows`, for captures that are read, each with its name."""
    from sharekit.evaluate.series.packets import from_captures, openings

    for name, flows in captures:
        require_enough(name, len(flows))
    titles, all_flows = zip(*captures, strict=True)
    sides = from_captures(all_flows)
    *parts, guarantee = _parts(sides, _max_length(claim), claim, min_accuracy, progress)
    parts += [*more, report_openings(*map(openings, all_flows[:2])), guarantee]
    names = dict(zip(("real", "release", "holdout"), titles, strict=False))
    return put_together(parts, inputs=_described(names, sides), notes=())


def for_whole_series(claim: Claim, column: str | None) -> Claim:
    """A budget that was given by hand is for the series that are judged, or a capture's flows."""
    unit = f"all rows with one value of {column}" if column else "all packets of one 5-tuple"
    series = SeriesClaim(column=column, max_length=DEFAULT_LENGTH)
    return claim.model_copy(update={"unit": unit, "series": series})


def _max_length(claim: Claim | None) -> int:
    return claim.series.max_length if claim and claim.series else DEFAULT_LENGTH


def _described(names: Mapping[str, object], sides: Sequence[Sequences]) -> dict[str, str]:
    return {
        role: f"{name} ({len(side):,} series, {len(side.records):,} records)"
        for (role, name), side in zip(names.items(), sides, strict=True)
    }


def _parts(
    sides: Sequence[Sequences],
    max_length: int,
    claim: Claim | None,
    min_accuracy: float | None,
    progress: Progress,
) -> list[Part]:
    real, release, *holdout = sides
    rows = [as_rows(side, real) for side in sides]
    found = measure(rows[0], rows[1], rows[2] if holdout else None, progress)
    if holdout and not found.control.overlaps:
        training, test = real, holdout[0]
    else:
        shuffled = np.random.default_rng(0).permutation(len(real))
        training, test = real[shuffled[len(real) // 4 :]], real[shuffled[: len(real) // 4]]
    limits = None
    # A guarantee for one row does not bound an attack on a whole series.
    if claim and claim.epsilon is not None and claim.series:
        limits = AttackLimits(claim.epsilon, claim.delta or 0)
    return [
        about_series(report_privacy(found, limits)),
        about_series(report_utility(found.utility, min_accuracy)),
        report_forecast(measure_forecast(training, release, test)),
        report_dynamics(measure_dynamics(real, release), found.fidelity.detection_auc, max_length),
        report_claim(claim),
    ]
