"""Exact and near copies of real rows, beyond those that chance would put in a release."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sharekit.evaluate.intervals import ERROR_RATE, Estimate, difference, share, share_of
from sharekit.evaluate.tables.population import Population, Proximity
from sharekit.evaluate.tables.rows import Flags, Floats, Indices, Rows
from sharekit.evaluate.tables.space import Scale

MAX_EXCESS = 0.005
# A release is not passed while this much copying remains plausible.
RULED_OUT_EXCESS = 0.05
# A near copy lies this much closer to one real row than to any other.
NEAR_RATIO = 1 / 3

TIMED = "exact, with times"

_ISOLATION_QUANTILES = (0.5, 0.9)
# Over all the trials together, if there were no threshold to pass as well.
_FALSE_ALARM_RATE = 0.025
_RATIOS = (0.01, 0.1, NEAR_RATIO, 0.6)


@dataclass(frozen=True)
class Copies:
    """Shares of the release's rows."""

    kind: str
    found: float
    by_chance: float
    excess: Estimate


def is_same_table(real: Rows, release: Rows) -> bool:
    """Catches a copy even of a table in which no row is unique."""
    return bool(np.array_equal(np.sort(real.hashes()), np.sort(release.hashes())))


def copies_against_holdout(
    population: Population, release: Rows, proximities: Mapping[Scale, Proximity]
) -> list[Copies]:
    """Counts the real rows, each unique in the population, that the release reproduces."""
    hashes, rows, counts = np.unique(population.rows.hashes(), True, return_counts=True)
    matched = rows[(counts == 1) & np.isin(hashes, release.hashes())]
    found = [_against_holdout("exact", matched, population, len(release))]
    for scale, proximity in proximities.items():
        nearest = proximity.release_to_real
        near = nearest.distances[:, 0] < NEAR_RATIO * nearest.distances[:, 1]
        matched = np.unique(nearest.rows[near, 0])
        found.append(_against_holdout(f"near, {scale} scale", matched, population, len(near)))
    return found


def _against_holdout(kind: str, matched: Indices, population: Population, among: int) -> Copies:
    members = int((matched < population.members).sum())
    error_rate = ERROR_RATE / 3
    by_chance = share(len(matched) - members, population.others, error_rate)
    excess = difference(share(members, population.members, error_rate), by_chance)
    # More rows cannot be copied than the real table has.
    scale = population.members / min(among, population.members)
    found = members / population.members
    return Copies(kind, found * scale, by_chance.value * scale, excess.scaled(scale))


def copies_with_their_times(real: Rows, release: Rows) -> list[Copies]:
    """A timestamp makes a row distinctive even if thousands share its other values.

    Chance is how often a real row has exactly one twin, which needs no holdout.
    """
    if not real.times.any():
        return []
    hashes, counts = np.unique(real.hashes() ^ real.times, return_counts=True)
    found = share_of(np.isin(release.hashes() ^ release.times, hashes[counts == 1]))
    by_chance = share(2 * int((counts == 2).sum()), len(real))
    return [Copies(TIMED, found.value, by_chance.value, difference(found, by_chance))]


def copies_against_real_rows(proximities: Mapping[Scale, Proximity]) -> list[Copies]:
    """Needs no holdout: a real row lies as near to the other real rows as a fresh one would.

    Only rows in sparse regions count. In dense ones a generator hits real rows by chance, even
    where the real table, having had its duplicates removed, never hits itself.
    """
    error_rate = (
        _FALSE_ALARM_RATE * 2 / (len(proximities) * len(_ISOLATION_QUANTILES) * len(_RATIOS))
    )
    found = []
    for scale, proximity in proximities.items():
        released, real = proximity.release_to_real.distances, proximity.target_to_real
        trials = [
            _in_sparse_regions(f"near, {scale} scale", released, real, floor, ratio, error_rate)
            for floor in np.quantile(real[:, 1], _ISOLATION_QUANTILES)
            for ratio in _RATIOS
        ]
        clearest = max(trials, key=lambda copies: copies.excess.low)
        found.append(clearest if clearest.excess.low > MAX_EXCESS else trials[0])
    return found


def _in_sparse_regions(
    kind: str, released: Floats, real: Floats, floor: float, ratio: float, error_rate: float
) -> Copies:
    def near_copies(distances: Floats) -> Flags:
        sparse = distances[distances[:, 1] > floor]
        return np.asarray(sparse[:, 0] < ratio * sparse[:, 1])

    found, twins = share_of(near_copies(released), error_rate), near_copies(real)
    # Real rows that are near each other come in pairs, so they are half as many trials.
    by_chance = share(math.ceil(twins.sum() / 2), math.ceil(len(twins) / 2), error_rate)
    # Copies in the dense half go unseen, and are taken to be as many.
    scale = min(2 * float((released[:, 1] > floor).mean()), 1)
    excess = difference(found, by_chance).scaled(scale)
    return Copies(kind, found.value * scale, by_chance.value * scale, excess)
