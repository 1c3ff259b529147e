"""Attribute inference and singling out, each against what works on rows never trained on."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from sharekit.evaluate.intervals import ERROR_RATE, Estimate, difference, share_of
from sharekit.evaluate.tables.all_rows import AllRows
from sharekit.evaluate.tables.neighbours import nearest_among
from sharekit.evaluate.tables.population import Population
from sharekit.evaluate.tables.rows import NO_FAMILY, Flags, Floats
from sharekit.evaluate.tables.space import Space

MAX_INFERENCE_GAIN = 0.05
MAX_SINGLING_OUT_GAIN = 0.02
# A release is not passed while a gain this large remains plausible.
RULED_OUT_GAIN = 0.3
CLOSE_ENOUGH = 0.05
DESCRIPTIONS = 24
MAX_DESCRIBED_FEATURES = 6
TARGETS = 5_000


@dataclass(frozen=True)
class Gain:
    """An attack's success on training rows and on holdout rows."""

    on_members: float
    on_others: float
    gain: Estimate

    @classmethod
    def of(cls, succeeded: Flags, is_member: Flags, error_rate: float = ERROR_RATE) -> "Gain":
        members, others = (share_of(succeeded[g], error_rate) for g in (is_member, ~is_member))
        return cls(members.value, others.value, difference(members, others))


def infer_attributes(population: Population, release: AllRows) -> dict[str, Gain]:
    """By column. The attacker knows every other feature of a row, takes the released row that is
    nearest in those, and reads the rest from it.
    """
    rng = np.random.default_rng(0)
    chosen, is_member = population.targets(TARGETS, rng)
    targets = population.rows.sample[chosen]
    columns, space = targets.columns, Space(population.rows.sample, "relative")
    features = range(len(columns.names))
    succeeded = {}
    for known, hidden in ((features[::2], features[1::2]), (features[1::2], features[::2])):
        if not known:
            continue
        points_of = partial(space.points, features=known)
        (nearest,) = nearest_among(release, points_of, [(points_of(targets), 1)])
        guessed = release.take(nearest.rows[:, 0])
        for feature in hidden:
            tolerance = CLOSE_ENOUGH if columns.vocabularies[feature] is None else 0
            right = _agree(guessed.values[feature], targets.values[feature], tolerance)
            succeeded[columns.names[feature]] = right
        if columns.label and columns.label not in succeeded:
            labelled = targets.families != NO_FAMILY
            succeeded[columns.label] = (guessed.families == targets.families) & labelled
    return {
        name: Gain.of(right, is_member, ERROR_RATE / len(succeeded))
        for name, right in succeeded.items()
    }


def _agree(guess: Floats, truth: Floats, tolerance: float) -> Flags:
    return np.isclose(guess, truth, rtol=tolerance, atol=0, equal_nan=True)


def single_out(population: Population, release: AllRows) -> Gain:
    """The attacker describes released rows by a few values that no other released row has.

    A real row is singled out if it alone fits one of those descriptions.
    """
    rng = np.random.default_rng(0)
    sample = release.sample.sample(5_000, rng)
    # Columns with many values describe a row best.
    weights = np.log([len(np.unique(values)) + 0.01 for values in sample.values]) ** 2
    real, sought, owners = population.rows, [], []
    for attempt in range(DESCRIPTIONS):
        size = min(attempt % MAX_DESCRIBED_FEATURES + 1, len(weights))
        features = rng.choice(len(weights), size, replace=False, p=weights / weights.sum()).tolist()
        hashes = real.sample.hashes(features)
        order = np.argsort(hashes)
        differs = np.concatenate([[True], np.diff(hashes[order]) != 0, [True]])
        owners.append(order[differs[1:] & differs[:-1]].astype(np.int32))
        sought.append((features, hashes[owners[-1]]))
    described = [counts == 1 for counts in release.occurrences(sought)]
    sought = [(f, hashes[fits]) for (f, hashes), fits in zip(sought, described, strict=True)]
    singled_out = np.zeros(len(real.sample), bool)
    for rows, fits, counts in zip(owners, described, real.occurrences(sought), strict=True):
        singled_out[rows[fits][counts == 1]] = True
    return Gain.of(singled_out, real.places < population.members)
