"""How far known hosts tell the views apart. This is not differential privacy.

An adversary knows one host in each of several groups, and discards any view that puts two of them
under one prefix. A fake view survives with probability A, and the figure is -ln A. It counts
addresses only; in Scheme II the traffic usually gives the real view away regardless.
"""

import math

import numpy as np

from sharekit.anonymize.shuffles import Numbers, Shuffles

KNOWN_SHARE = 0.1


def scheme_two(shuffles: Shuffles, known_share: float = KNOWN_SHARE) -> float:
    """The figure when a host is known in that share of each stratum's groups, and in two or more.

    One known host rules out no view, which would make every small trace look perfect.
    """
    total = 0.0
    for slots in shuffles.slots.values():
        for stratum in np.unique(slots.group_strata):
            sizes = slots.group_sizes[slots.group_strata == stratum]
            known = max(2, math.ceil(known_share * len(sizes)))
            total += of_stratum(sizes, min(known, len(sizes)))
    return total


def of_stratum(sizes: Numbers, known: int) -> float:
    """-ln A, where A = e_α(sizes) / C(D, α) for α known hosts among D = sum(sizes)."""
    hosts = int(sizes.sum())
    if known < 2 or hosts == len(sizes):
        return 0.0
    log_choices = math.lgamma(hosts + 1) - math.lgamma(known + 1) - math.lgamma(hosts - known + 1)
    return max(0.0, log_choices - _log_symmetric_polynomial(sizes, known))


def _log_symmetric_polynomial(sizes: Numbers, degree: int) -> float:
    """ln e_degree(sizes), the coefficient of x^degree in the product of (1 + size * x).

    The coefficient is read off the product's values on a circle by a Fourier sum. The radius is
    chosen to make that coefficient's term the largest, so nothing is lost to cancellation.
    """
    if degree == len(sizes):
        return float(np.log(sizes).sum())
    values, counts = np.unique(sizes, return_counts=True)
    low, high = -60.0, 60.0
    for _ in range(60):
        log_radius = (low + high) / 2
        weights = 1 / (1 + np.exp(-log_radius) / values)
        low, high = (log_radius, high) if counts @ weights < degree else (low, log_radius)
    angles = np.linspace(0, 2 * np.pi, len(sizes) + 1, endpoint=False)
    turns, terms = np.exp(1j * angles), np.exp(-1j * degree * angles)
    for weight, count in zip(weights, counts, strict=True):
        terms *= (1 - weight + weight * turns) ** count
    log_scale = counts @ np.log1p(values * math.exp(log_radius)) - degree * log_radius
    return float(math.log(terms.mean().real) + log_scale)
