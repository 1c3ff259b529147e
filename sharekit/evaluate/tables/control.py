"""Whether a holdout can show what the attacks achieve by chance.

It can only if it differs from the training rows in nothing but having been left out.
"""

from dataclasses import dataclass

import numpy as np

from sharekit.evaluate.intervals import auc, difference, share, true_positive_rate
from sharekit.evaluate.tables.all_rows import AllRows
from sharekit.evaluate.tables.equal_rows import EqualRows
from sharekit.evaluate.tables.judge import tell_apart

MIN_CONTROL_ROWS = 100
JUDGED_ROWS = 10_000
_ERROR_RATE = 0.001
_OVERLAP_FOR_CONTROL = 0.005
# KDDTest+ has 2% of its rows in common with KDDTrain+, and is the usual test all the same.
_OVERLAP_FOR_UTILITY = 0.1
_ADVICE = "set real rows aside at random before synthesis, as synth --report does"
SEEN_BY_THE_RELEASE = (
    f"The release repeats the holdout's rows, so they were not held out from it: {_ADVICE}."
)


@dataclass(frozen=True)
class Control:
    objection: str | None
    """Why there is no control, and what would help."""
    overlaps: bool = False
    """The holdout repeats so many real rows that it cannot test detectors either."""


def check_control(real: AllRows, holdout: AllRows | None, equal: EqualRows) -> Control:
    if holdout is None:
        return Control(f"No holdout was given: {_ADVICE}, and pass them as --holdout.")
    shared = share(equal.shared, holdout.count, _ERROR_RATE)
    # A fresh row repeats a real one as often as a real row repeats another.
    overlap = difference(shared, share(equal.repeated, real.count, _ERROR_RATE)).low
    not_held_out = (
        f"{shared.value:.0%} of the holdout's rows are in the real table too, more than by "
        f"chance, so they were not held out: {_ADVICE}."
    )
    if overlap > _OVERLAP_FOR_UTILITY:
        return Control(not_held_out, overlaps=True)
    if min(real.count, holdout.count) < MIN_CONTROL_ROWS:
        return Control(
            f"The real table and the holdout each need at least {MIN_CONTROL_ROWS} rows for this."
        )
    rng = np.random.default_rng(0)
    samples = (rows.sample.sample(JUDGED_ROWS, rng) for rows in (real, holdout))
    scores = tell_apart(*(np.vstack([s.values, s.families]).T for s in samples), n_estimators=25)
    overall = auc(*scores, _ERROR_RATE)
    # A kind of traffic that only the training rows have would pass for a leak, however rare.
    tail = true_positive_rate(*scores, 0.01, _ERROR_RATE)
    if overall.low > 0.5 or (tail is not None and tail.low > 0.01):
        return Control(
            "The holdout comes from another distribution than the real table (a classifier tells "
            f"them apart, with an AUC of {overall.value:.2f}), so it serves for usefulness only: "
            f"{_ADVICE}."
        )
    return Control(not_held_out if overlap > _OVERLAP_FOR_CONTROL else None)
