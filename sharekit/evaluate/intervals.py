"""Rates with their confidence intervals. Every check decides on these, never on a bare rate."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtri
from scipy.stats import binom, rankdata

ERROR_RATE = 0.01
Scores = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"

    def scaled(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.low * factor, self.high * factor)


def share(hits: int, trials: int, error_rate: float = ERROR_RATE) -> Estimate:
    """Clopper and Pearson's exact interval."""
    low = betaincinv(hits, trials - hits + 1, error_rate / 2) if hits else 0
    high = betaincinv(hits + 1, trials - hits, 1 - error_rate / 2) if hits < trials else 1
    return Estimate(hits / max(trials, 1), float(low), float(high))


def difference(first: Estimate, second: Estimate) -> Estimate:
    """Of two independent shares, by Newcombe's square-and-add rule."""
    gap = first.value - second.value
    return Estimate(
        gap,
        gap - math.hypot(first.value - first.low, second.high - second.value),
        gap + math.hypot(first.high - first.value, second.value - second.low),
    )


def share_of(hits: NDArray[np.bool_], error_rate: float = ERROR_RATE) -> Estimate:
    return share(int(hits.sum()), len(hits), error_rate)


def auc(positives: Scores, negatives: Scores, error_rate: float = ERROR_RATE) -> Estimate:
    """With DeLong's variance."""
    ranks = rankdata(np.concatenate([positives, negatives]))
    beaten = (ranks[: len(positives)] - rankdata(positives)) / len(negatives)
    beating = (ranks[len(positives) :] - rankdata(negatives)) / len(positives)
    variance = beaten.var(ddof=1) / len(positives) + beating.var(ddof=1) / len(negatives)
    value, margin = float(beaten.mean()), float(-ndtri(error_rate / 2) * math.sqrt(variance))
    return Estimate(value, max(value - margin, 0), min(value + margin, 1))


def success_rate(positives: Scores, negatives: Scores) -> Estimate:
    """Of calling the higher half positive, were the two groups equally large. Needs no ties."""
    scores = np.concatenate([positives, negatives])
    sizes = [len(positives), len(negatives)]
    order = np.argsort(scores)
    mass = np.cumsum(np.repeat(1 / np.array(sizes), sizes)[order])
    middle = scores[order][np.searchsorted(mass, 1 - 1e-9)]
    gap = difference(share_of(positives > middle), share_of(negatives > middle))
    return Estimate(*((1 + end) / 2 for end in (gap.value, gap.low, gap.high)))


def true_positive_rate(
    positives: Scores, negatives: Scores, false_positive_rate: float, error_rate: float = ERROR_RATE
) -> Estimate | None:
    """None if there are too few negatives to see so low a rate. Needs no ties.

    The threshold is itself estimated, so each end of the interval takes the strictest or the
    most lenient threshold that the negatives leave plausible.
    """
    allowed = int(len(negatives) * false_positive_rate)
    if not allowed:
        return None
    falling = np.concatenate([[np.inf], np.sort(negatives)[::-1], [-np.inf]])
    fewest, most = binom.interval(1 - error_rate / 2, len(negatives), false_positive_rate)
    value, strict, lenient = (
        share_of(positives > falling[int(rank)], error_rate / 2)
        for rank in (allowed + 1, fewest, most + 1)
    )
    return Estimate(value.value, strict.low, lenient.high)


def without_ties(scores: Scores, rng: np.random.Generator) -> Scores:
    """Ranks, with equal scores in random order."""
    order = rng.permutation(len(scores))
    ranks = np.empty(len(scores))
    ranks[order[np.argsort(scores[order], kind="stable")]] = np.arange(len(scores))
    return ranks
