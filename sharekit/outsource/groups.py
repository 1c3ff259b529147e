"""Groups of series at a similar level, found from the releases. Each gets a band of its own."""

import numpy as np

from sharekit.outsource.distribution import Floats
from sharekit.privacy.laplace import Integers

# A class is halved this many times at most.
MAX_DEPTH = 5


def group_by_level(classes: Integers, levels: Floats, variances: Floats) -> Integers:
    """Each series' group, numbered from zero. No group spans two classes."""
    groups = np.empty(len(classes), np.int64)
    order = np.lexsort((levels, classes))
    wholes = np.split(order, np.flatnonzero(np.diff(classes[order])) + 1)
    parts = (part for whole in wholes for part in _split(whole, levels, variances, MAX_DEPTH))
    for number, members in enumerate(parts):
        groups[members] = number
    return groups


def _split(members: Integers, levels: Floats, variances: Floats, depth: int) -> list[Integers]:
    """`members` ascend by level."""
    size = len(members)
    if size < 2 or depth == 0:
        return [members]
    own, weights = levels[members], 1 / variances[members]
    chi_square = weights @ (own - np.average(own, weights=weights)) ** 2
    # Split only if the levels vary more than their errors explain, by four standard deviations.
    if chi_square < size - 1 + 4 * np.sqrt(2 * (size - 1)):
        return [members]
    # The best cut into two means, on the scale where counts of any level vary alike.
    roots = np.sqrt(np.maximum(own, 0))
    lower = np.arange(1, size)
    between = np.cumsum(roots - roots.mean())[:-1] ** 2 / (lower * (size - lower))
    halves = np.split(members, [int(between.argmax()) + 1])
    return [part for half in halves for part in _split(half, levels, variances, depth - 1)]
