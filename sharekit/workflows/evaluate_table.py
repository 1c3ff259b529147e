"""The evaluation of a synthetic table, from its frames to its report."""

from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa

from sharekit.encoding.frame import Frame
from sharekit.encoding.sampled import read_sample
from sharekit.errors import UsageError
from sharekit.evaluate.report import Evaluation, put_together
from sharekit.evaluate.sampling import report_sampling
from sharekit.evaluate.tables.all_rows import LIMIT, AllRows
from sharekit.evaluate.tables.fidelity_report import report_fidelity
from sharekit.evaluate.tables.guarantee import Claim, report_claim
from sharekit.evaluate.tables.measure import measure
from sharekit.evaluate.tables.privacy_report import report_privacy
from sharekit.evaluate.tables.rows import Alignment
from sharekit.evaluate.tables.utility_report import report_utility
from sharekit.evaluate.tables.watch import Watch
from sharekit.ingest.table import Source
from sharekit.progress import Progress


def read_claim(
    release: str | Path | pd.DataFrame, epsilon: float | None, delta: float | None
) -> Claim | None:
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
    """Of a large table, a frame holds a sample, and reads the rest when it is asked to."""
    read = partial(read_sample, limit=LIMIT, progress=progress)
    frames = {"real": read(real, schema=schema, label=label, header=header)}
    for role, source in (("release", release), ("holdout", holdout)):
        if source is not None:
            frames[role] = read(source, like=frames["real"])
    return frames


def evaluate_table(
    frames: dict[str, Frame],
    *,
    claim: Claim | None,
    min_accuracy: float | None,
    progress: Progress,
) -> Evaluation:
    """`frames` holds "real", "release" and perhaps "holdout". It is emptied, to free its memory."""
    totals = {role: frame.total_rows for role, frame in frames.items()}
    inputs = {role: f"{frame.name} ({totals[role]:,} rows)" for role, frame in frames.items()}
    notes = [note for frame in frames.values() for note in frame.notes]
    has_identifiers = bool(frames["real"].identifiers)
    alignment, watch = Alignment(list(frames.values())), Watch(frames, progress)
    sides = {
        role: AllRows.of_frame(frames[role], watch.parts(role, frames.pop(role)), alignment)
        for role in totals
    }
    watched, taken = watch.report(), watch.times_taken()
    del watch
    pa.default_memory_pool().release_unused()
    found = measure(
        sides["real"], sides["release"], sides.get("holdout"), progress, times_taken=taken
    )
    if found.is_same_table and has_identifiers:
        notes.append("To vet a table that was anonymized and not synthesized, pass --anonymized.")
    parts = [
        report_privacy(found, claim.limits if claim else None),
        *watched,
        report_utility(found.utility, min_accuracy),
        report_fidelity(found.fidelity),
        report_claim(claim),
        report_sampling(found.bases, totals),
    ]
    return put_together(parts, inputs=inputs, notes=notes)
