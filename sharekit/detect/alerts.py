"""From scores to flags."""

import math
from collections.abc import Callable, Iterable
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
    return threshold_over(lambda: [scores], len(scores), budget)


def threshold_over(
    blocks: Callable[[], Iterable[NDArray[np.float64]]], count: int, budget: float
) -> float:
    """As `threshold_for`, for `count` scores that come in blocks and are read four times."""
    allowed = math.ceil(round(budget * count, 6))
    if allowed >= count:
        return min(float(block.min()) for block in blocks()) - 1
    # No score is negative, so their bits sort as they do. Each pass settles sixteen.
    found, below = 0, count - allowed - 1
    for shift in (48, 32, 16, 0):
        counts = np.zeros(1 << 16, np.int64)
        for block in blocks():
            leading = np.abs(block, dtype=np.float64).view(np.int64) >> shift
            counts += np.bincount(leading[leading >> 16 == found] & 0xFFFF, minlength=1 << 16)
        digit = int(np.searchsorted(counts.cumsum(), below, "right"))
        found, below = found << 16 | digit, below - int(counts[:digit].sum())
    return float(np.int64(found).view(np.float64))
