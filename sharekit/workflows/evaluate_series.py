"""The evaluation of synthetic series, from a table's frames or from captures, to its report."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from sharekit.encoding.frame import Frame, read_frame
from sharekit.encoding.series import DEFAULT_LENGTH
from sharekit.evaluate.report import Evaluation, Part, put_together
from sharekit.evaluate.sampling import Basis, report_sampling
from sharekit.evaluate.series.dynamics import COMPARED_RECORDS, measure_dynamics
from sharekit.evaluate.series.embedding import as_rows
from sharekit.evaluate.series.forecast import RECORDS, measure_forecast
from sharekit.evaluate.series.report import (
    about_series,
    report_dynamics,
    report_forecast,
    report_openings,
)
from sharekit.evaluate.series.sequences import PART, Sequences, from_frames, require_enough
from sharekit.evaluate.tables.all_rows import AllRows
from sharekit.evaluate.tables.guarantee import Claim, SeriesClaim, report_claim
from sharekit.evaluate.tables.identifiers import report_identifiers
from sharekit.evaluate.tables.measure import measure
from sharekit.evaluate.tables.privacy_report import report_privacy
from sharekit.evaluate.tables.rows import Rows
from sharekit.evaluate.tables.utility_report import report_utility
from sharekit.evaluate.tables.watch import Watch
from sharekit.privacy.bounds import AttackLimits
from sharekit.progress import Progress

if TYPE_CHECKING:
    from sharekit.ingest.traffic.series import Series

_EMBEDDED_AT_ONCE = 100_000


def evaluate_series(
    frames: Mapping[str, Frame],
    *,
    series: str,
    claim: Claim | None,
    min_accuracy: float | None,
    progress: Progress,
) -> Evaluation:
    """`frames` holds "real", "release" and perhaps "holdout"."""
    watch = Watch(frames, progress)
    own_parts = [watch.parts(role, frame) for role, frame in frames.items()]
    tables = from_frames(list(frames.values()), series, _max_length(claim), own_parts)
    sides = _sides([frame.name for frame in frames.values()], tables)
    parts = _parts(sides, claim, min_accuracy, progress, watch.times_taken())
    parts[1:1] = watch.report()
    notes = [note for frame in frames.values() for note in frame.notes]
    return put_together(parts, inputs=_described(sides), notes=notes)


def evaluate_flows(
    paths: Sequence[Path],
    *,
    claim: Claim | None,
    min_accuracy: float | None,
    progress: Progress,
) -> Evaluation:
    """As `evaluate_series`, for the real capture, the release and perhaps a holdout."""
    from sharekit.ingest.traffic.parts import read_series_in_parts
    from sharekit.ingest.traffic.series import shared_addresses

    parts = [read_series_in_parts(p, _max_length(claim), PART.rows, progress) for p in paths]
    captures = [(str(path), next(own)) for path, own in zip(paths, parts, strict=True)]
    # A table needs a row, and the unspecified address names nobody.
    shared = read_frame(pd.DataFrame({"address": ["0.0.0.0", *shared_addresses(*paths[:2])]}))
    return judge_flows(
        captures,
        claim=claim,
        min_accuracy=min_accuracy,
        progress=progress,
        later=parts,
        more=[report_identifiers(shared, shared)],
    )


def judge_flows(
    captures: Sequence[tuple[str, "Series"]],
    *,
    claim: Claim | None,
    min_accuracy: float | None,
    progress: Progress,
    later: Sequence[Iterable["Series"]] = (),
    more: Sequence[Part] = (),
) -> Evaluation:
    """As `evaluate_flows`, for captures that are read, each with its name.

    Where they are only random samples, `later` has the other parts of each.
    """
    from sharekit.evaluate.series.packets import from_captures, openings

    for name, flows in captures:
        require_enough(name, len(flows))
    titles, all_flows = zip(*captures, strict=True)
    sides = _sides(titles, from_captures(all_flows, later or [()] * len(captures)))
    *parts, guarantee, sampling = _parts(sides, claim, min_accuracy, progress)
    parts += [*more, report_openings(*map(openings, all_flows[:2])), guarantee, sampling]
    return put_together(parts, inputs=_described(sides), notes=())


def for_whole_series(claim: Claim, column: str | None) -> Claim:
    """A budget that was given by hand is for the series that are judged, or a capture's flows."""
    unit = f"all rows with one value of {column}" if column else "all packets of one 5-tuple"
    series = SeriesClaim(column=column, max_length=DEFAULT_LENGTH)
    return claim.model_copy(update={"unit": unit, "series": series})


def _max_length(claim: Claim | None) -> int:
    return claim.series.max_length if claim and claim.series else DEFAULT_LENGTH


@dataclass(frozen=True)
class _Side:
    name: str
    sample: Sequences
    rows: AllRows
    """One for each series."""
    records: int


def _sides(names: Sequence[str], tables: Sequence[Iterator[Sequences]]) -> dict[str, _Side]:
    """By role. Each table comes in parts, of which the first serves as its sample."""
    sides: dict[str, _Side] = {}
    for role, name, parts in zip(("real", "release", "holdout"), names, tables, strict=False):
        sample = next(parts)
        require_enough(name, len(sample))
        sides[role] = _side(name, sample, parts, sides["real"].sample if sides else sample)
    return sides


def _side(name: str, sample: Sequences, later: Iterator[Sequences], real: Sequences) -> _Side:
    sizes = []

    def blocks() -> Iterator[Rows]:
        for part in chain([sample], later):
            sizes.append(len(part.records))
            for start in range(0, len(part), _EMBEDDED_AT_ONCE):
                yield as_rows(part[np.arange(len(part))[start:][:_EMBEDDED_AT_ONCE]], real)

    rows = AllRows.of(blocks())
    return _Side(name, sample, rows, sum(sizes))


def _described(sides: Mapping[str, _Side]) -> dict[str, str]:
    return {
        role: f"{side.name} ({side.rows.count:,} series, {side.records:,} records)"
        for role, side in sides.items()
    }


def _parts(
    sides: Mapping[str, _Side],
    claim: Claim | None,
    min_accuracy: float | None,
    progress: Progress,
    times_taken: float = 0,
) -> list[Part]:
    real, release, *holdout = (side.sample for side in sides.values())
    rows = [side.rows for side in sides.values()]
    found = measure(
        rows[0], rows[1], rows[2] if holdout else None, progress, times_taken=times_taken
    )
    if holdout and not found.control.overlaps:
        training, test = real, holdout[0]
    else:
        shuffled = np.random.default_rng(0).permutation(len(real))
        training, test = real[shuffled[len(real) // 4 :]], real[shuffled[: len(real) // 4]]
    compared = {"real": real, "release": release}
    bases = [
        *found.bases,
        Basis(
            "series",
            "Lengths and order",
            {r: s.about(COMPARED_RECORDS) for r, s in compared.items()},
        ),
        Basis(
            "forecast",
            "What comes next",
            {"real": training.about(RECORDS), "release": release.about(RECORDS)},
        ),
    ]
    limits = None
    # A guarantee for one row does not bound an attack on a whole series.
    if claim and claim.epsilon is not None and claim.series:
        limits = AttackLimits(claim.epsilon, claim.delta or 0)
    return [
        about_series(report_privacy(found, limits)),
        about_series(report_utility(found.utility, min_accuracy)),
        report_forecast(measure_forecast(training, release, test)),
        report_dynamics(
            measure_dynamics(real, release), found.fidelity.detection_auc, _max_length(claim)
        ),
        report_claim(claim),
        about_series(report_sampling(bases, {r: s.rows.count for r, s in sides.items()}, "series")),
    ]
