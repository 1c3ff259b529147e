"""Membership inference: can someone who holds a real row tell whether it was trained on?"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sharekit.evaluate import intervals
from sharekit.evaluate.intervals import Estimate, Scores
from sharekit.evaluate.tables.judge import tell_apart
from sharekit.evaluate.tables.population import Proximity
from sharekit.evaluate.tables.rows import Flags
from sharekit.privacy.bounds import AttackLimits

MAX_AUC = 0.55
# A release is not passed while an attack this good remains plausible.
RULED_OUT_AUC = 0.65
# By false-positive rate.
MAX_TRUE_POSITIVE_RATES = {0.01: 0.03, 0.001: 0.01}

_ROC_POINTS = 60
_LOWEST_PLOTTED_RATE = 1e-4


@dataclass(frozen=True)
class Strength:
    auc: Estimate
    success_rate: Estimate
    true_positive_rates: Mapping[float, Estimate | None]
    """By false-positive rate; None where the holdout is too small to see one so low."""

    @classmethod
    def of(cls, members: Scores, others: Scores) -> "Strength":
        return cls(
            intervals.auc(members, others),
            intervals.success_rate(members, others),
            {
                rate: intervals.true_positive_rate(members, others, rate)
                for rate in MAX_TRUE_POSITIVE_RATES
            },
        )

    def exceeds(self, auc: float, true_positive_rates: Mapping[float, float]) -> bool:
        return self.auc.low > auc or any(
            found is not None and found.low > true_positive_rates[rate]
            for rate, found in self.true_positive_rates.items()
        )

    @property
    def is_too_high(self) -> bool:
        return self.exceeds(MAX_AUC, MAX_TRUE_POSITIVE_RATES)

    def breaks(self, limits: AttackLimits) -> bool:
        rates = {rate: limits.true_positive_rate(rate) for rate in self.true_positive_rates}
        return self.exceeds(limits.auc, rates)


@dataclass(frozen=True)
class Attack:
    name: str
    strength: Strength
    control: Strength
    """The same attack, with half of the holdout posing as members."""
    roc: tuple[list[float], list[float]]

    @classmethod
    def of(cls, name: str, members: Scores, others: Scores) -> "Attack":
        rng = np.random.default_rng(0)
        scores = intervals.without_ties(np.concatenate([members, others]), rng)
        members, others = scores[: len(members)], rng.permutation(scores[len(members) :])
        fewest = math.ceil(len(others) * _LOWEST_PLOTTED_RATE)
        alarms = np.unique(np.geomspace(fewest, len(others), _ROC_POINTS).round().astype(int))
        missed = np.searchsorted(np.sort(members), np.sort(others)[-alarms])
        return cls(
            name,
            Strength.of(members, others),
            Strength.of(others[::2], others[1::2]),
            ((alarms / len(others)).tolist(), (1 - missed / len(members)).tolist()),
        )


def attack_membership(proximities: Mapping[str, Proximity], is_member: Flags) -> list[Attack]:
    relative = proximities["relative"]
    evidence = []
    for proximity in proximities.values():
        real, released = proximity.target_to_real, proximity.target_to_release
        # Distances far under the usual one are all the same evidence: a match.
        blur = float(np.median(real[real > 0])) / 4 if real.any() else 1.0
        evidence += [np.log((real + blur) / (released + blur)), real[:, :1], released]
    # The ratio of the distances to the nearest rows estimates the ratio of the two densities.
    density_ratio = evidence[0][:, 0] + evidence[0][:, 1:].mean(axis=1) / 4
    closeness = -relative.target_to_release[:, 0]
    known = np.hstack(evidence)
    learned = tell_apart(
        known[is_member], known[~is_member], training_share=0.3, n_estimators=30, max_depth=3
    )
    return [
        *(
            Attack.of(name, scores[is_member].astype(float), scores[~is_member].astype(float))
            for name, scores in (("nearest record", closeness), ("density ratio", density_ratio))
        ),
        Attack.of("learned", *learned),
    ]
