"""The evaluation of a synthetic table, from its frames to its report."""

from sharekit.encoding.frame import Frame
from sharekit.evaluate.report import Evaluation, put_together
from sharekit.evaluate.tables.fidelity_report import report_fidelity
from sharekit.evaluate.tables.guarantee import Claim, report_claim
from sharekit.evaluate.tables.measure import measure
from sharekit.evaluate.tables.privacy_report import report_privacy
from sharekit.evaluate.tables.rows import align
from sharekit.evaluate.tables.utility_report import report_utility
from sharekit.progress import Progress


def evaluate_table(
    frames: dict[str, Frame],
    *,
    claim: Claim | None,
    min_accuracy: float | None,
    progress: Progress,
) -> Evaluation:
    """`frames` holds "real", "release" and perhaps "holdout". It is emptied, to free its memory."""
    inputs = {role: f"{frame.name} ({len(frame.values):,} rows)" for role, frame in frames.items()}
    notes = [note for frame in frames.values() for note in frame.notes]
    real, release, *holdout = align(list(frames.values()))
    frames.clear()
    found = measure(real, release, holdout[0] if holdout else None, progress)
    parts = [
        report_privacy(found, claim.limits if claim else None),
        report_utility(found.utility, min_accuracy),
        report_fidelity(found.fidelity),
        report_claim(claim),
    ]
    return put_together(parts, inputs=inputs, notes=notes)
