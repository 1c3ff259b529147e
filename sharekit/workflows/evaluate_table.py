"""The evaluation of a synthetic table, from its frames to its report."""

from pathlib import Path

import pandas as pd

from sharekit.encoding.frame import Frame, read_frame
from sharekit.errors import UsageError
from sharekit.evaluate.report import Check, Evaluation, Part, put_together
from sharekit.evaluate.tables.fidelity_report import report_fidelity
from sharekit.evaluate.tables.guarantee import Claim, report_claim
from sharekit.evaluate.tables.identifiers import report_identifiers
from sharekit.evaluate.tables.measure import measure
from sharekit.evaluate.tables.privacy_report import report_privacy
from sharekit.evaluate.tables.rows import align
from sharekit.evaluate.tables.utility_report import report_utility
from sharekit.progress import Progress

Source = str | Path | pd.DataFrame


def read_claim(release: Source, epsilon: float | None, delta: float | None) -> Claim | None:
    claim = None if isinstance(release, pd.DataFrame) else Claim.beside(Path(release))
    if epsilon is None:
        return claim
    if claim is not None:
        raise UsageError(f"{release} has a privacy statement beside it; leave out --epsilon")

    from sharekit.privacy.plan import DEFAULT_DELTA, Budget

    budget = Budget(epsilon, DEFAULT_DELTA if delta is None else delta)
    return Claim(epsilon=budget.epsilon, delta=budget.delta)


def read_frames(
    real: Source,
    release: Source,
    holdout: Source | None,
    *,
    schema: str | Path | None,
    label: str | None,
    header: bool | None,
    progress: Progress,
) -> dict[str, Frame]:
    frames = {"real": read_frame(real, schema=schema, label=label, header=header)}
    for role, source in (("release", release), ("holdout", holdout)):
        progress("Reading", len(frames), 3)
        if source is not None:
            frames[role] = read_frame(source, like=frames["real"])
    progress("Reading", 3, 3)
    return frames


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
    identifiers = report_identifiers(frames["real"], frames["release"])
    added = _report_added_columns(frames["real"], frames["release"])
    frames.clear()
    found = measure(real, release, holdout[0] if holdout else None, progress)
    if found.is_same_table and identifiers.checks:
        notes.append("To vet a table that was anonymized and not synthesized, pass --anonymized.")
    parts = [
        report_privacy(found, claim.limits if claim else None),
        identifiers,
        added,
        report_utility(found.utility, min_accuracy),
        report_fidelity(found.fidelity),
        report_claim(claim),
    ]
    return put_together(parts, inputs=inputs, notes=notes)


def _report_added_columns(real: Frame, release: Frame) -> Part:
    added = [n for n in release.values if n not in real.values and release.values[n].notna().any()]
    if not added:
        return Part()
    listed = ", ".join(map(repr, added[:5])) + ", ..." * (len(added) > 5)
    finding = (
        f"It has {len(added)} column(s) that the real table lacks ({listed}), so they could not "
        "be compared with anything; remove them."
    )
    return Part([Check("added_columns", "Do its added columns leak?", "not tested", finding)])
