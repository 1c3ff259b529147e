"""The real rows that the attacks are tried on: the training rows, then the holdout's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sharekit.evaluate.tables.all_rows import AllRows
from sharekit.evaluate.tables.neighbours import Nearest, nearest_among
from sharekit.evaluate.tables.rows import Flags, Floats, Indices, Rows, at_most
from sharekit.evaluate.tables.space import Scale, Space

NEIGHBOURS = 3
SCALES: tuple[Scale, ...] = ("relative", "absolute")
# The relative scale, without the columns that the release has altered as a whole.
UNALTERED = "unaltered"

_COMPARED_ROWS = 5_000
_OUTNUMBERS = 2
# The mean step, in a space where a column spans one, that turns the real column into the released.
_ALTERED_BY = 0.1


@dataclass(frozen=True)
class Population:
    """An attack sees `rows` without knowing which are members.

    If the release owes nothing to any one row, members and the others then score alike.
    """

    rows: AllRows
    members: int

    @property
    def others(self) -> int:
        return self.rows.count - self.members

    def targets(self, most: int, rng: np.random.Generator) -> tuple[Indices, Flags]:
        """From the sample: up to `most` members and as many others, and which are which."""
        members = int(np.searchsorted(self.rows.places, self.members))
        others = members + at_most(most, len(self.rows.sample) - members, rng)
        chosen = np.concatenate([at_most(most, members, rng), others])
        return chosen, chosen < members


@dataclass(frozen=True)
class Proximity:
    """How close real and released rows lie, on one scale."""

    release_to_real: Nearest
    """For a sample of the released rows."""
    target_to_real: Floats
    """Distances from each target to the other real rows."""
    target_to_release: Floats
    on_a_grid: Flags
    """For each target, whether a blind step away from its neighbours lands on a real row."""
    release_to_release: Floats | None
    """From the same sample to the other released rows, if those far outnumber the real ones."""


def measure_proximity(
    population: Population,
    targets: Indices,
    release: AllRows,
    sampled: Indices,
    scale: Scale,
    features: Sequence[int] | None = None,
) -> Proximity:
    """`targets` and `sampled` are places in the samples. Their neighbours are sought among all."""
    real = population.rows
    points_of = partial(Space(real.sample, scale).points, features=features)
    aimed_at, released = points_of(real.sample[targets]), points_of(release.sample[sampled])
    around, sources = nearest_among(
        real, points_of, [(aimed_at, NEIGHBOURS + 1), (released, NEIGHBOURS)]
    )
    asked = [(aimed_at, NEIGHBOURS)]
    if release.count > _OUTNUMBERS * population.members:
        asked.append((released, NEIGHBOURS))
    in_release, *among_itself = nearest_among(release, points_of, asked)
    return Proximity(
        sources,
        around.distances[:, 1:],
        in_release.distances,
        _on_a_grid(real, targets, around.rows[:, 1:3], features),
        among_itself[0].distances[:, 1:] if among_itself else None,
    )


def unaltered_features(real: Rows, release: Rows) -> list[int]:
    """One column blanked, shifted or renamed would put every copy far from its original."""
    rng = np.random.default_rng(0)
    space, count = Space(real, "relative"), min(len(real), len(release), _COMPARED_ROWS)
    samples = [rows.sample(count, rng) for rows in (real, release)]

    def step(feature: int) -> float:
        before, after = (np.sort(space.points(rows, [feature]), axis=0) for rows in samples)
        return float(np.linalg.norm(np.abs(after - before).mean(axis=0)))

    return [feature for feature in range(len(real.values)) if step(feature) < _ALTERED_BY]


def _on_a_grid(
    real: AllRows, targets: Indices, neighbours: Indices, features: Sequence[int] | None
) -> Flags:
    """A port scan, or a narrow table without duplicates, takes each place once.

    Its rows never repeat each other, and yet any generator would repeat them.
    """
    rng = np.random.default_rng(0)
    rows = real.sample
    steps, is_new = [], []
    for neighbour in map(real.take, neighbours.T):
        stepped = rows[targets]
        before = stepped.hashes(features)
        for own, other, values, vocabulary in zip(
            stepped.values, neighbour.values, rows.values, rows.columns.vocabularies, strict=True
        ):
            differs = np.abs(own - other) > 0
            if vocabulary is None:
                own[differs] = (2 * own[differs].astype(float) - other[differs]).round(4) + 0.0
            else:
                own[differs] = rng.choice(values, differs.sum())
        steps.append(stepped.hashes(features))
        is_new.append((steps[-1] != before) & (steps[-1] != neighbour.hashes(features)))
    (counts,) = real.occurrences([(features, np.concatenate(steps))])
    return np.asarray((np.array(is_new) & (counts.reshape(len(steps), -1) > 0)).any(axis=0))
