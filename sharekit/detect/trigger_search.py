"""The search for values that suspect records share and the trusted ones lack."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy.special import xlogy

from sharekit.detect.image_features import ImageFeatures
from sharekit.detect.table_features import TableFeatures
from sharekit.detect.training import at_most
from sharekit.ingest.schema import Document

MAX_CONDITIONS = 256
_FEWEST_CARRIERS = 8
# In nats. The search tries some hundred thousand conditions, and chance gives the best about 13.
_LEAST_EVIDENCE, _LEAST_GAIN = 25.0, 10.0
_SEARCHED_CELLS = 20_000_000
_LANDMARKS = 32
_SHARED, _UNCOMMON = 0.95, 0.1


class Condition(Document):
    column: int = Field(ge=0)
    low: float
    high: float

    def holds(self, rows: NDArray[Any]) -> NDArray[np.bool_]:
        values = rows[:, self.column]
        return (values >= self.low) & (values <= self.high)

    def spell(self, features: TableFeatures | ImageFeatures) -> str:
        low, high = (features.spell(self.column, value) for value in (self.low, self.high))
        return f"{features.name(self.column)} = {low if low == high else f'{low} to {high}'}"


def carriers_of(conditions: Sequence[Condition], rows: NDArray[Any]) -> NDArray[np.bool_]:
    carriers = np.ones(len(rows), bool)
    for condition in conditions:
        carriers &= condition.holds(rows)
    return carriers


def shared_values(
    rows: NDArray[Any],
    is_suspect: NDArray[np.bool_],
    is_ordered: Sequence[bool],
    rng: np.random.Generator,
) -> tuple[list[Condition], list[Condition]]:
    """The conditions that together best tell some suspects from all other rows, if any do.

    Those that few other rows meet come first, and the everyday ones second.
    """
    limit = max(_SEARCHED_CELLS // rows.shape[1], 500)
    suspects, trusted = (
        rows[group[at_most(most, len(group), rng)]].astype(np.float32)
        for group, most in (
            (np.flatnonzero(is_suspect), limit // 5),
            (np.flatnonzero(~is_suspect), limit),
        )
    )
    totals, others = (len(suspects), len(trusted)), trusted
    if min(totals) < _FEWEST_CARRIERS:
        return [], []
    conditions: dict[int, Condition] = {}
    evidence = _LEAST_EVIDENCE - _LEAST_GAIN
    while len(trusted) and len(conditions) < MAX_CONDITIONS:
        columns = zip(suspects.T.copy(), trusted.T.copy(), is_ordered, strict=True)
        ranges = [_best_range(*column, totals) for column in columns]
        column = int(np.argmax([found[0] for found in ranges]))
        if ranges[column][0] < evidence + _LEAST_GAIN:
            break
        evidence, low, high = ranges[column]
        condition = conditions[column] = Condition(column=column, low=low, high=high)
        suspects, trusted = suspects[condition.holds(suspects)], trusted[condition.holds(trusted)]
    if not conditions:
        return [], []
    # One value may be enough to find the carriers, but the owner wants to see them all.
    for column, values in enumerate(suspects.T):
        shared = _shared_range(column, values, is_ordered[column])
        if shared is None or len(conditions) == MAX_CONDITIONS:
            continue
        if column in conditions or shared.holds(others).mean() < _UNCOMMON:
            conditions[column] = shared
    found = [conditions[column] for column in sorted(conditions)]
    uncommon = [condition for condition in found if condition.holds(others).mean() < _UNCOMMON]
    return uncommon, [condition for condition in found if condition not in uncommon]


def _best_range(
    suspects: NDArray[Any], trusted: NDArray[Any], is_ordered: bool, totals: tuple[int, int]
) -> tuple[float, float, float]:
    """The evidence for one column's best range of values, and its two ends."""
    suspects, trusted = np.sort(suspects[np.isfinite(suspects)]), np.sort(trusted)
    if len(suspects) < _FEWEST_CARRIERS:
        return 0.0, 0.0, 0.0
    marks = np.unique(suspects[np.linspace(0, len(suspects) - 1, _LANDMARKS).astype(int)])
    first, last = np.triu_indices(len(marks)) if is_ordered else np.diag_indices(len(marks))
    hits, misses = (
        np.searchsorted(values, marks, "right")[last] - np.searchsorted(values, marks)[first]
        for values in (suspects, trusted)
    )
    # The likelihood ratio of two rates of suspects, inside and outside, against one.
    evidence = _fit(hits, misses) + _fit(totals[0] - hits, totals[1] - misses) - _fit(*totals)
    evidence[(hits < _FEWEST_CARRIERS) | (hits * totals[1] <= misses * totals[0])] = 0
    best = np.argmax(evidence)
    return float(evidence[best]), float(marks[first[best]]), float(marks[last[best]])


def _fit(hits: Any, misses: Any) -> Any:
    return xlogy(hits, hits) + xlogy(misses, misses) - xlogy(hits + misses, hits + misses)


def _shared_range(column: int, values: NDArray[Any], is_ordered: bool) -> Condition | None:
    values = np.sort(values)
    usual = values[len(values) // 2]
    low, high = (usual, usual) if np.mean(values == usual) >= _SHARED else values[[0, -1]]
    if not np.isfinite([low, high]).all() or (low < high and not is_ordered):
        return None
    return Condition(column=column, low=float(low), high=float(high))
