"""The analyst: proposes bands, tests each release, and learns from it. Sees releases only."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from sharekit.errors import UsageError
from sharekit.outsource import detector
from sharekit.outsource.detector import Gaps, Mask
from sharekit.outsource.distribution import Floats, Grid
from sharekit.outsource.groups import group_by_level
from sharekit.outsource.sampler import Sampler
from sharekit.privacy.banded import BandedLaplace, Bands
from sharekit.privacy.laplace import Integers

KEPT_ROUNDS = 7
_LEARNED_FROM_ROUNDS = 3
# Learning goes on while two rounds take the sensitivity below this share of what it was.
_STILL_FALLING = 0.75
# Flagged this many rounds in a row, a series is taken to have a new normal.
_STREAK_WHILE_LEARNING, _STREAK_WHEN_FROZEN = 2, 3
_JUMP_SHARE, _JUMP_ROUNDS = 0.25, 2
_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True)
class Method:
    """The analyst's own choices. None of them bears on the worst-case ε."""

    sampler: Sampler = field(default_factory=lambda: Sampler.of(gamma=0.1, samples=5_000))
    level: float = 0.005
    learning_rounds: int = 5
    drops: bool = False
    """Centre each band on its median, where by default it leaves most room for surges."""

    @classmethod
    def of(
        cls,
        gamma: float | None = None,
        samples: int | None = None,
        level: float | None = None,
        learning_rounds: int | None = None,
        drops: bool | None = None,
    ) -> "Method":
        """None keeps a default. `gamma` or `samples` alone picks the sampler's rule for it."""
        sampler = None if gamma is samples is None else Sampler.of(gamma=gamma, samples=samples)
        given: dict[str, Any] = {
            "sampler": sampler,
            "level": level,
            "learning_rounds": learning_rounds,
            "drops": drops,
        }
        return cls(**{name: value for name, value in given.items() if value is not None})

    def __post_init__(self) -> None:
        if not 0 < self.level < 1:
            raise UsageError(f"--level {self.level:g} is no probability; try 0.005")
        if self.learning_rounds < 1:
            raise UsageError("--learning-rounds must be at least 1")


@dataclass(frozen=True)
class GroupBands:
    """A band for each group, and the group of each series."""

    bands: Bands
    group_of: Integers

    def by_series(self) -> Bands:
        return Bands(self.bands.low[self.group_of], self.bands.sensitivity[self.group_of])

    def members(self) -> list[Integers]:
        """Of each group that has any."""
        order = np.argsort(self.group_of, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(self.group_of[order])) + 1)


@dataclass(frozen=True)
class Seen:
    """One release, as the analyst remembers it. Every array has a row for each series."""

    low: Integers
    sensitivity: Integers
    values: Integers
    """Noisy counts, clipped to their band: how far noise took one beyond it says nothing."""
    level: Floats
    variance: Floats
    """Of the level's error."""
    flagged: Mask
    normal: Mask
    """Fit to learn from and to compare with."""


@dataclass(frozen=True)
class Findings:
    gaps: Gaps
    own_past: Mask
    """Whether a series was compared with its own past, and not with its peers."""
    level: Floats
    at_top: Mask


@dataclass
class Analyst:
    mechanism: BandedLaplace
    classes: Integers
    method: Method
    proposal: GroupBands
    shares: Floats
    """The learned distribution of each group in the proposal."""
    past: list[Seen] = field(default_factory=list)
    rounds_learned: int = 0
    frozen: bool = False

    @classmethod
    def begin(cls, mechanism: BandedLaplace, classes: Integers, method: Method) -> "Analyst":
        """`classes` number the owner's classes of series from zero."""
        shares = np.tile(Grid(mechanism.max_count).uniform, (classes.max() + 1, 1))
        proposal = GroupBands(_bands(shares, mechanism, method), classes)
        return cls(mechanism, classes, method, proposal, shares)

    def receive(self, used: GroupBands, noisy_scores: Integers) -> Findings:
        """Test a release made with the bands `used`, and prepare the next proposal."""
        bands = used.by_series()
        noisy = noisy_scores + bands.low[:, None]
        top = self.mechanism.top(bands)
        values = np.clip(noisy, bands.low[:, None], top[:, None]).astype(np.int32)
        level = np.median(noisy, axis=1)
        spread = np.maximum(np.abs(noisy - level[:, None]).mean(axis=1), 1)
        # About the variance of a median, for Laplace noise and for bell-shaped counts alike.
        variance = 1.7 * spread**2 / noisy.shape[1]
        gaps, own_past = self._test(used, values)
        flagged = gaps.flagged
        seen = Seen(bands.low, bands.sensitivity, values, level, variance, flagged, ~flagged)
        self.past = [*self.past, seen][-KEPT_ROUNDS:]
        self._accept_lasting_changes()
        if not self.frozen:
            self._learn()
        elif all(recent.flagged.mean() > _JUMP_SHARE for recent in self.past[-_JUMP_ROUNDS:]):
            self.relearn()
        return Findings(gaps, own_past, level, self._at_top(seen))

    def relearn(self) -> None:
        """Take the latest rounds as normal, forget the others, and learn the bands again."""
        self.past = self.past[-_JUMP_ROUNDS:]
        for seen in self.past:
            seen.normal[:] = True
        self.rounds_learned = 0
        if self.past:
            self._learn()

    def _test(self, used: GroupBands, values: Integers) -> tuple[Gaps, Mask]:
        bands, level = used.by_series(), self.method.level
        # A reference with other noise or another clip would be told apart for that alone.
        alike = [
            seen.normal & (seen.low == bands.low) & (seen.sensitivity == bands.sensitivity)
            for seen in self.past
        ]
        own_past = np.any([np.zeros(len(values), np.bool_), *alike], axis=0) & self.frozen
        signed, limit = np.zeros(len(values)), np.zeros(len(values))
        for members in used.members():
            if not own_past[members].all():
                gaps = detector.against_peers(values[members], level)
                signed[members], limit[members] = gaps.signed, gaps.limit
        chosen, step = np.flatnonzero(own_past), _BLOCK_CELLS // values.shape[1] + 1
        for first in range(0, len(chosen), step):
            rows = chosen[first : first + step]
            past = [
                np.where(usable[rows, None], seen.values[rows], detector.ABSENT)
                for seen, usable in zip(self.past, alike, strict=True)
            ]
            gaps = detector.against_past(values[rows], np.hstack(past), level)
            signed[rows], limit[rows] = gaps.signed, gaps.limit
        return Gaps(signed, limit), own_past

    def _accept_lasting_changes(self) -> None:
        streak = _STREAK_WHEN_FROZEN if self.frozen else _STREAK_WHILE_LEARNING
        if len(self.past) < streak:
            return
        lasting = np.all([seen.flagged for seen in self.past[-streak:]], axis=0)
        if self.frozen:
            lasting &= ~self._at_top(self.past[-1])
        for age, seen in enumerate(reversed(self.past)):
            seen.normal[lasting] = age < streak

    def _at_top(self, seen: Seen) -> Mask:
        """Series so near the top of their band that no further surge would show."""
        top = self.mechanism.top(Bands(seen.low, seen.sensitivity))
        margin = np.minimum(seen.sensitivity / self.mechanism.epsilon, (top - seen.low) / 3)
        return (seen.level > top - margin) & (top < self.mechanism.max_count)

    def _learn(self) -> None:
        # A flagged round counts only for a series that has no other.
        weights = np.array([np.where(s.normal, 1, 1e-9) / s.variance for s in self.past])
        levels = np.average([seen.level for seen in self.past], axis=0, weights=weights)
        self._fit(group_by_level(self.classes, levels, 1 / weights.sum(axis=0)))
        self.rounds_learned += 1
        fall = np.median(self.proposal.by_series().sensitivity / self.past[-2:][0].sensitivity)
        long_enough = self.rounds_learned >= self.method.learning_rounds
        self.frozen = long_enough and float(fall) > _STILL_FALLING

    def _fit(self, group_of: Integers) -> None:
        grid, shares = Grid(self.mechanism.max_count), []
        for group in range(group_of.max() + 1):
            members = np.flatnonzero(group_of == group)
            origins = np.bincount(self.proposal.group_of[members], minlength=len(self.shares))
            evidence = []
            for seen in self.past[-_LEARNED_FROM_ROUNDS:]:
                rows = members[seen.normal[members]]
                evidence.append((Bands(seen.low[rows], seen.sensitivity[rows]), seen.values[rows]))
            shares.append(
                grid.learn(origins / len(members) @ self.shares, self.mechanism, evidence)
            )
        self.shares = np.array(shares)
        self.proposal = GroupBands(_bands(self.shares, self.mechanism, self.method), group_of)


def _bands(all_shares: Floats, mechanism: BandedLaplace, method: Method) -> Bands:
    # These draws protect nobody. A fixed seed makes a repeated analysis propose the same again.
    random, grid = np.random.default_rng(0), Grid(mechanism.max_count)
    lows, sensitivities = [], []
    for shares in all_shares:
        sensitivity = method.sampler.sensitivity(partial(grid.draw, shares, random=random))
        width = mechanism.cap_ratio * sensitivity
        low = grid.median(shares) - (width if method.drops else sensitivity) // 2
        lows.append(max(0, min(low, mechanism.max_count - width)))
        sensitivities.append(sensitivity)
    return Bands(np.array(lows), np.array(sensitivities))
