"""Canaries: invented rows, as conspicuous as can be, whose presence an auditor then guesses."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import NDArray
from scipy.sparse.linalg import lsqr

from sharekit.evaluate.intervals import Scores, without_ties
from sharekit.evaluate.tables.neighbours import nearest_in
from sharekit.evaluate.tables.rows import Flags, Indices, Rows
from sharekit.evaluate.tables.space import Space
from sharekit.privacy.bounds import epsilon_at_least

ERROR_RATE = 0.05
CANARY_RANGE = (300, 20_000)

_GRID_POINTS = 200
_MAX_DECIMALS = 6
# The shares of the canaries, at each end of the ranking, on which a guess is made.
_GUESSED_SHARES = (0.02, 0.1, 0.25, 0.4, 0.47)


@dataclass(frozen=True)
class Guesses:
    attack: str
    guesses: int
    correct: int
    epsilon_at_least: float


def canaries_needed(epsilon: float) -> int:
    """Enough that an auditor who is always right could rule out this ε."""
    return int(np.clip(12 * math.exp(min(epsilon, 20)), *CANARY_RANGE))


def invent(values: pd.DataFrame, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Each value is within its column's range, and likelier the fewer real rows are near it."""
    invented = {}
    for name, column in values.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            counts = column.value_counts()
            choices, crowding = counts.index.to_numpy(), counts.to_numpy()
        else:
            known = column[np.isfinite(column)].to_numpy()
            choices = _grid(known)
            crowding = np.bincount(_cells(known, choices), minlength=len(choices))
        if len(choices):
            weights = 1 / (crowding + count / len(choices))
            invented[name] = rng.choice(choices, count, p=weights / weights.sum())
    return pd.DataFrame(invented)


def guess(
    real: Rows, canaries: Rows, release: Rows, included: Flags, *, delta: float
) -> tuple[Guesses, float]:
    """The best of several ways to guess, and the bound that they give on a plain copy.

    That is low where the columns have too few values to tell one canary from another.
    """
    on_a_copy = _best_guesses(real, canaries, real + canaries[included], included, delta)
    return _best_guesses(real, canaries, release, included, delta), on_a_copy.epsilon_at_least


def _best_guesses(
    real: Rows, canaries: Rows, release: Rows, included: Flags, delta: float
) -> Guesses:
    """The scores never see `included`. The error rate is divided among all the ways."""
    space = Space(real + canaries, "relative")
    (nearest,) = nearest_in([space.points(release)], [(space.points(canaries), 1)])
    attacks = {
        "nearest record": -nearest.distances[:, 0].astype(float),
        "value counts": _explained_counts(real, canaries, release),
    }

    def bound(guesses: int, correct: int) -> float:
        error_rate = ERROR_RATE / (len(attacks) * len(_GUESSED_SHARES))
        return epsilon_at_least(
            canaries=len(canaries),
            guesses=guesses,
            correct=correct,
            delta=delta,
            error_rate=error_rate,
        )

    tried = []
    for name, scores in attacks.items():
        ranked = included[np.argsort(without_ties(scores, np.random.default_rng()))]
        for share in _GUESSED_SHARES:
            each = math.ceil(share * len(ranked))
            correct = int((~ranked[:each]).sum() + ranked[-each:].sum())
            tried.append(Guesses(name, 2 * each, correct, bound(2 * each, correct)))
    return max(tried, key=lambda g: (g.epsilon_at_least, g.guesses))


def _explained_counts(real: Rows, canaries: Rows, release: Rows) -> Scores:
    """How much of each canary it takes to explain the release's counts of each value."""
    scale = (len(real) + len(canaries) / 2) / len(release)
    blocks, surpluses = [], []
    for feature, planted in enumerate(canaries.values):
        tables = [rows.values[feature] for rows in (real, canaries, release)]
        grid = np.union1d(planted, np.unique(np.quantile(np.nan_to_num(tables[0]), [0, 0.5, 1])))
        cells = [_cells(np.nan_to_num(values), np.nan_to_num(grid)) for values in tables]
        base, candidates, seen = (np.bincount(found, minlength=len(grid)) for found in cells)
        # A crowded cell says little about one row.
        weights = 1 / np.sqrt(base + candidates / 4 + 1)
        entries = (weights[cells[1]], (cells[1], np.arange(len(canaries))))
        blocks.append(scipy.sparse.coo_array(entries, shape=(len(grid), len(canaries))))
        surpluses.append(weights * (seen * scale - base - candidates / 2))
    amounts: Scores = lsqr(scipy.sparse.vstack(blocks), np.concatenate(surpluses), damp=2)[0]
    return amounts


def _grid(known: NDArray[np.float64]) -> NDArray[np.float64]:
    """Steps that grow with size, as precise as the column is."""
    if not len(known):
        return known
    precise_to = (d for d in range(_MAX_DECIMALS) if np.array_equal(known, known.round(d)))
    decimals = next(precise_to, _MAX_DECIMALS)
    unit = 30 * 10.0**-decimals
    low, high = math.asinh(known.min() / unit), math.asinh(known.max() / unit)
    return np.unique((np.sinh(np.linspace(low, high, _GRID_POINTS)) * unit).round(decimals))


def _cells(values: NDArray[Any], grid: NDArray[Any]) -> Indices:
    """The nearest point of the grid."""
    return np.searchsorted((grid[1:] + grid[:-1]) / 2, values)
