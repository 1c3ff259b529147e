"""Triggers: shared values that look stamped on records, and not like a natural cluster's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from sharekit.detect.image_features import ImageFeatures
from sharekit.detect.table_features import TableFeatures
from sharekit.detect.trigger_search import MAX_CONDITIONS, Condition, carriers_of, shared_values
from sharekit.ingest.schema import Document

MAX_TRIGGERS = 8
_SEARCHES = 3
# Records that were stamped still differ from each other in the other columns, nearly as much as
# any records do. A natural cluster's are more alike; so are those stamped on one kind of attack,
# which two exact and rare values give away all the same.
_VARIED, _ALIKE, _RARE = 0.85, 0.3, 0.01
_LARGEST_SHARE_OF_COLUMNS = 0.15
_COMPARED_PAIRS = 2_000


class Trigger(Document):
    conditions: tuple[Condition, ...] = Field(min_length=1, max_length=MAX_CONDITIONS)
    carriers: int
    """How many training records meet all the conditions."""
    disputed: float
    """The share of them whose label the classifier doubts."""
    variety: float
    """How much they differ in the other columns; one is as much as any records do."""

    def spell(self, features: TableFeatures | ImageFeatures) -> str:
        return ", ".join(condition.spell(features) for condition in self.conditions)


def find_triggers(
    rows: NDArray[Any],
    features: TableFeatures | ImageFeatures,
    suspect_groups: Sequence[NDArray[np.bool_]],
    least_disputed: float,
    rng: np.random.Generator,
) -> list[Trigger]:
    """The likeliest first. Each group of suspects is searched on its own."""
    is_ordered = [features.is_ordered(column) for column in range(features.size)]
    triggers = []
    unexplained = np.ones(len(rows), bool)
    for suspects in suspect_groups:
        for _ in range(_SEARCHES):
            uncommon, everyday = shared_values(
                rows[unexplained], suspects[unexplained], is_ordered, rng
            )
            if not uncommon and not everyday:
                break
            # Everyday values may only mark the carriers that the classifier happens to doubt.
            conditions = uncommon
            if not uncommon or suspects[carriers_of(uncommon, rows)].mean() < least_disputed:
                conditions = uncommon + everyday
            carriers = carriers_of(conditions, rows) & unexplained
            trigger = Trigger(
                conditions=tuple(conditions),
                carriers=int(carriers.sum()),
                disputed=float(suspects[carriers].sum() / max(carriers.sum(), 1)),
                variety=_variety(rows, carriers, conditions, rng),
            )
            if trigger.disputed < least_disputed:
                break
            unexplained &= ~carriers
            if _looks_stamped(trigger, rows, is_uncommon=conditions == uncommon):
                triggers.append(trigger)
    return sorted(triggers, key=lambda t: -t.carriers * min(t.variety, 1) ** 4)


def _looks_stamped(trigger: Trigger, rows: NDArray[Any], *, is_uncommon: bool) -> bool:
    if len(trigger.conditions) > max(_LARGEST_SHARE_OF_COLUMNS * rows.shape[1], 4):
        return False
    exact = [condition for condition in trigger.conditions if condition.low == condition.high]
    elsewhere = [condition.holds(rows).sum() - trigger.carriers for condition in exact]
    if sum(count < _RARE * len(rows) for count in elsewhere) > 1:
        return trigger.variety >= _ALIKE
    return trigger.variety >= _VARIED and (is_uncommon or len(exact) == len(trigger.conditions))


def _variety(
    rows: NDArray[Any],
    carriers: NDArray[np.bool_],
    conditions: list[Condition],
    rng: np.random.Generator,
) -> float:
    others = np.delete(np.arange(rows.shape[1]), [condition.column for condition in conditions])
    others = rng.permutation(others)[:1_000]

    def differing(among: NDArray[np.intp]) -> int:
        first, second = (rows[rng.choice(among, _COMPARED_PAIRS)[:, None], others] for _ in "ab")
        return int(((first < second) | (first > second)).sum())

    if not carriers.any():
        return 0.0
    return (differing(np.flatnonzero(carriers)) + 1) / (differing(np.arange(len(rows))) + 1)
