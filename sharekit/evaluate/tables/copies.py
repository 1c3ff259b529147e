"""Exact and near copies of real rows, beyond those that chance would put in a release."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from sharekit.evaluate.intervals import ERROR_RATE, Estimate, difference, share, share_of
from sharekit.evaluate.tables.all_rows import AllRows
from sharekit.evaluate.tables.equal_rows import EqualRows, tallies
from sharekit.evaluate.tables.population import UNALTERED, Population, Proximity
from sharekit.evaluate.tables.rows import Flags, Floats

MAX_EXCESS = 0.005
# A release is not passed while this much copying remains plausible.
RULED_OUT_EXCESS = 0.05
# A near copy lies this much closer to one real row than to any other.
NEAR_RATIO = 1 / 3

TIMED, _REPEATED = "exact, with times", "exact, of repeated rows"

_ISOLATION_QUANTILES = (0.5, 0.9)
# Over all the trials together, if there were no threshold to pass as well.
_FALSE_ALARM_RATE = 0.03
# Two tables of one size with fewer distinct rows may hold the same ones by chance.
_DISTINCT_ROWS = 10
_USUAL_SHARE = 0.2
_RATIOS = (0.01, 0.1, NEAR_RATIO, 0.6)
_TRIALS = len(_ISOLATION_QUANTILES) * len(_RATIOS) + len(_RATIOS[1:-1])


@dataclass(frozen=True)
class Copies:
    """Shares of the release's rows, or of the real ones."""

    kind: str
    found: float
    by_chance: float
    excess: Estimate
    of_real_rows: bool = False

    @property
    def rules_out_copying(self) -> bool:
        """Where chance gives most rows away, copies can hide among its hits."""
        can_hide = self.by_chance > 0.5 and self.found > RULED_OUT_EXCESS
        return self.excess.high < RULED_OUT_EXCESS and not can_hide


def is_same_table(real: AllRows, release: AllRows, equal: EqualRows) -> bool:
    """Catches a copy even of a table in which no row is unique."""
    if equal.mismatched or equal.distinct >= _DISTINCT_ROWS:
        return not equal.mismatched
    return equal.distinct > 1 and np.array_equal(real.sample.hashes(), release.sample.hashes())


def _near(scale: str) -> str:
    return "near, in the unaltered columns" if scale == UNALTERED else f"near, {scale} scale"


def copies_against_holdout(
    population: Population, release: AllRows, equal: EqualRows, proximities: Mapping[str, Proximity]
) -> list[Copies]:
    """Counts the real rows, each unique in the population, that the release reproduces."""
    exact = int(equal.released_members[1]), int(equal.released_others[1])
    found = [_against_holdout("exact", *exact, population, release.count)]
    for scale, proximity in proximities.items():
        nearest = proximity.release_to_real
        near = _is_near(nearest.distances, NEAR_RATIO)
        is_member = np.unique(nearest.rows[near, 0]) < population.members
        matched = int(is_member.sum()), int((~is_member).sum())
        found.append(_against_holdout(_near(scale), *matched, population, len(near)))
    return found


def _against_holdout(
    kind: str, members: int, others: int, population: Population, among: int
) -> Copies:
    error_rate = ERROR_RATE / 3
    by_chance = share(others, population.others, error_rate)
    excess = difference(share(members, population.members, error_rate), by_chance)
    # More rows cannot be copied than the real table has.
    scale = population.members / min(among, population.members)
    found = members / population.members
    are_fewer = population.members < among
    return Copies(kind, found * scale, by_chance.value * scale, excess.scaled(scale), are_fewer)


def copies_of_repeated_rows(
    population: Population, release: AllRows, equal: EqualRows
) -> Copies | None:
    """Where two sensors saw one link, no row is unique, and the other tests see no copy."""
    rows = (equal.by_count * np.arange(len(equal.by_count)))[:-2]
    count = int(rows.argmax())
    members = int(equal.members[count])
    if count < 2 or not members or rows[count] < _USUAL_SHARE * population.rows.count:
        return None
    found = share(int(equal.released_members[count]), members)
    scale = members / min(release.count, members)
    if population.others:
        by_chance = share(int(equal.released_others[count]), int(equal.others[count]))
    else:
        # Good and Turing's estimate of how often a fresh row is one of these.
        hits = release.count * (count + 1) * equal.by_count[count + 1] / population.rows.count
        by_chance = share(min(round(hits), members), members)
    excess = difference(found, by_chance).scaled(scale)
    return Copies(_REPEATED, found.value * scale, by_chance.value * scale, excess, scale == 1)


def copies_with_their_times(real: AllRows, release: AllRows, times_taken: float) -> list[Copies]:
    """A timestamp makes a row distinctive even if thousands share its other values.

    Chance is how often a real row has exactly one twin, which needs no holdout. Where the real
    rows take up most times, it is how often a released row fits with another one's time.
    """
    if not real.sample.times.any():
        return []
    sample = release.sample
    sides = [(block.hashes() ^ block.times for block in side.blocks()) for side in (real, release)]
    mixed = [sample.hashes() ^ np.random.default_rng(0).permutation(sample.times)]
    hits, twins = np.zeros(2, np.int64), 0
    for counts in tallies([*sides, mixed]):
        hits += counts[1:, counts[0] == 1].sum(axis=1)
        twins += 2 * int((counts[0] == 2).sum())
    found, swapped = share(int(hits[0]), release.count), hits[1] / len(sample)
    # Twice over, since a release learns roughly which values go with which times.
    blind = min(2 * swapped, 2 * times_taken, (1 + swapped) / 2)
    by_chance = max(
        share(twins, real.count),
        share(round(blind * release.count), release.count),
        key=lambda chance: chance.value,
    )
    return [Copies(TIMED, found.value, by_chance.value, difference(found, by_chance))]


def copies_against_real_rows(proximities: Mapping[str, Proximity]) -> list[Copies]:
    """Needs no holdout: a real row lies as near to the other real rows as a fresh one would.

    Only rows in sparse regions count. In dense ones a generator hits real rows by chance, even
    where the real table, having had its duplicates removed, never hits itself.
    """
    error_rate = _FALSE_ALARM_RATE * 2 / (len(proximities) * _TRIALS)
    found = []
    for scale, near in proximities.items():
        trials = _trials(
            scale, near.release_to_real.distances, near.target_to_real, near.on_a_grid, error_rate
        )
        clearest = max(trials, key=lambda copies: copies.excess.low)
        found.append(clearest if clearest.excess.low > MAX_EXCESS else trials[0])
        if near.release_to_release is not None:
            found += _among_many_more(scale, near, near.release_to_release, error_rate)
    return found


def _among_many_more(scale: str, near: Proximity, own: Floats, error_rate: float) -> list[Copies]:
    """The whole real table can be a tiny share of a release, so the two change places.

    A generator may repeat itself less than it hits real rows, so only a gross excess counts.
    """
    # A released row that lies amid several real ones is a copy of none.
    second = np.minimum(near.target_to_release[:, 1], near.target_to_real[:, 0])
    suspects = np.column_stack([near.target_to_release[:, 0], second])
    trials = _trials(scale, suspects, own, np.zeros(len(own), bool), error_rate)
    clearest = max(trials, key=lambda copies: copies.excess.low)
    return [replace(clearest, of_real_rows=True)] * (clearest.excess.low > RULED_OUT_EXCESS)


def _trials(
    scale: str, suspects: Floats, own: Floats, on_a_grid: Flags, error_rate: float
) -> list[Copies]:
    """From the distances to a table's two nearest rows: of the suspects, and of its own rows."""

    def trial(floor: float, ratio: float, *, among_near: bool = False) -> Copies:
        is_suspect, is_own = suspects[:, 1] > floor, own[:, 1] > floor
        # Copies in the dense half go unseen, and are taken to be as many.
        weight = min(2 * float(is_suspect.mean()), 1)
        if among_near:
            weight *= share_of(_is_near_but_unequal(suspects)[is_suspect]).value
            is_suspect &= _is_near_but_unequal(suspects)
            is_own &= _is_near_but_unequal(own) | on_a_grid
        found = share_of(_is_near(suspects, ratio)[is_suspect], error_rate)
        twins = (_is_near(own, ratio) | on_a_grid)[is_own]
        # Rows of one table that are near each other come in pairs, so they are half as many trials.
        by_chance = share(math.ceil(twins.sum() / 2), math.ceil(len(twins) / 2), error_rate)
        excess = difference(found, by_chance).scaled(weight)
        return Copies(_near(scale), found.value * weight, by_chance.value * weight, excess)

    floors = np.quantile(own[:, 1], _ISOLATION_QUANTILES)
    return [
        *(trial(floor, ratio) for floor in floors for ratio in _RATIOS),
        # A generator blurs, so few of its rows come near, and copies can hide in the shortfall.
        # But of those that do come near, no more come very near than real rows do.
        *(trial(floors[0], ratio, among_near=True) for ratio in _RATIOS[1:-1]),
    ]


def _is_near(distances: Floats, ratio: float) -> Flags:
    return np.asarray(distances[:, 0] < ratio * distances[:, 1])


def _is_near_but_unequal(distances: Floats) -> Flags:
    return _is_near(distances, _RATIOS[-1]) & (distances[:, 0] > 0)
