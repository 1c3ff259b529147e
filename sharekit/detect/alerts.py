"""From scores to flags."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharekit.errors import UsageError

DEFAULT_BUDGET = 0.05


def check_alerts(budget: float | None, threshold: float | None) -> None:
    if budget is not None and threshold is not None:
        raise UsageError("a budget and a threshold both say what to flag; give one of them")
    if budget is not None and not 0 <= budget <= 1:
        raise UsageError(
            f"the alert budget is a share from 0 to 1, but is {budget:g}; 0.05 flags the top 5%"
        )
    if threshold is not None and not math.isfinite(threshold):
        raise UsageError(f"the threshold must be a finite number, but is {threshold:g}")


def rounded(scores: NDArray[Any]) -> NDArray[np.float64]:
    """As they are written, so that a threshold means the same in the file as it does here."""
    return scores.astype(np.float64).round(6)


def threshold_for(scores: NDArray[np.float64], budget: float) -> float:
    """What no more than `budget` of the scores, rounded up, exceed. Ties are never split."""
    allowed = math.ceil(round(budget * len(scores), 6))
    if allowed >= len(scores):
        return float(scores.min()) - 1
    return float(np.partition(scores, -allowed - 1)[-allowed - 1])
