"""The real rows that the attacks are tried on: the training rows, then the holdout's."""

from dataclasses import dataclass

import numpy as np

from sharekit.evaluate.tables.neighbours import Nearest, Neighbours
from sharekit.evaluate.tables.rows import Flags, Floats, Indices, Rows, at_most
from sharekit.evaluate.tables.space import Scale, Space

NEIGHBOURS = 3
SCALES: tuple[Scale, ...] = ("relative", "absolute")


@dataclass(frozen=True)
class Population:
    """An attack sees `rows` without knowing which are members.

    If the release owes nothing to any one row, members and the others then score alike.
    """

    rows: Rows
    members: int

    @property
    def others(self) -> int:
        return len(self.rows) - self.members

    def targets(self, most: int, rng: np.random.Generator) -> tuple[Indices, Flags]:
        """Up to `most` members and as many others, and which are which."""
        others = self.members + at_most(most, self.others, rng)
        chosen = np.concatenate([at_most(most, self.members, rng), others])
        return chosen, chosen < self.members


@dataclass(frozen=True)
class Proximity:
    """How close real and released rows lie, on one scale."""

    release_to_real: Nearest
    """For a sample of the released rows."""
    target_to_real: Floats
    """Distances from each target to the other real rows."""
    target_to_release: Floats


def measure_proximity(
    population: Population, targets: Indices, release: Rows, sampled: Indices, scale: Scale
) -> Proximity:
    space = Space(population.rows, scale)
    real_points, release_points = space.points(population.rows), space.points(release)
    real, aimed_at = Neighbours(real_points), real_points[targets]
    return Proximity(
        real.nearest(release_points[sampled], NEIGHBOURS),
        real.nearest(aimed_at, NEIGHBOURS + 1).distances[:, 1:],
        Neighbours(release_points).nearest(aimed_at, NEIGHBOURS).distances,
    )
