"""Counts clipped to a band and released under pure DP, and what that costs."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from sharekit.privacy.laplace import Integers, discrete_laplace
from sharekit.privacy.stream import SecureStream

MAX_COUNT = 10**9
_EPSILON_STEPS = 10**6


@dataclass(frozen=True)
class Bands:
    """What the analyst chooses, for each series. The guarantee's cap holds for any choice."""

    low: Integers
    sensitivity: Integers


@dataclass(frozen=True)
class BandedLaplace:
    """What the owner chooses. Neighbours differ in one cell's count, by any amount.

    A count is clipped to a band R·Δ wide and gets noise of scale Δ/ε, so telling any two counts
    apart costs at most R·ε, whatever Δ is.
    """

    epsilon: float
    cap_ratio: int
    max_count: int

    @property
    def exact_epsilon(self) -> Fraction:
        """What both the noise and the charge use: ε as written, rounded down to millionths."""
        return Fraction(math.floor(Fraction(str(self.epsilon)) * _EPSILON_STEPS), _EPSILON_STEPS)

    def cost(self, cells: int = 1) -> float:
        """The worst-case ε of this many cells together."""
        return float(cells * self.cap_ratio * self.exact_epsilon)

    def cost_with(self, bands: Bands) -> float:
        """One cell's worst-case ε under these bands: below `cost()` if they are cut short."""
        return float(self.exact_epsilon) * float(
            ((self.top(bands) - bands.low) / bands.sensitivity).max()
        )

    def cells_within(self, budget: float) -> int:
        return Fraction(str(budget)) // (self.cap_ratio * self.exact_epsilon)

    def accepts(self, low: int, sensitivity: int) -> bool:
        return 1 <= sensitivity <= self.max_count and 0 <= low <= self.max_count

    def top(self, bands: Bands) -> Integers:
        top: Integers = np.minimum(bands.low + self.cap_ratio * bands.sensitivity, self.max_count)
        return top

    def disentangle(self, counts: Integers, bands: Bands) -> Integers:
        """The monotone score of each count, series by windows: from zero to at most R·Δ."""
        low = bands.low[:, None]
        scores: Integers = np.clip(counts, low, self.top(bands)[:, None]) - low
        return scores

    def release(
        self, raw_counts: Integers, bands: Bands, *, _stream: SecureStream | None = None
    ) -> Integers:
        """Noisy scores. Each call costs every cell `cost()`, so the caller keeps a ledger."""
        for extreme in (np.min, np.max):
            if not self.accepts(int(extreme(bands.low)), int(extreme(bands.sensitivity))):
                raise ValueError("a band is out of range")
        if any(a.dtype != np.int64 for a in (raw_counts, bands.low, bands.sensitivity)):
            raise TypeError("a fraction in a count or a band would show through integer noise")
        sensitivities = np.broadcast_to(bands.sensitivity[:, None], raw_counts.shape)
        noise = discrete_laplace(_stream or SecureStream(), self.exact_epsilon, sensitivities)
        return self.disentangle(raw_counts, bands) + noise


@dataclass(frozen=True)
class CellGuarantee:
    """The guarantee after `rounds` rounds, each on windows of its own."""

    mechanism: BandedLaplace
    windows: int
    rounds: int
    allowed_rounds: int

    @property
    def worst_case_epsilon(self) -> float:
        return self.mechanism.cost()

    @property
    def series_epsilon(self) -> float:
        return self.mechanism.cost(self.rounds * self.windows)

    @property
    def series_budget(self) -> float:
        return self.mechanism.cost(self.allowed_rounds * self.windows)

    def __str__(self) -> str:
        return (
            f"Worst-case ε = {self.worst_case_epsilon:.10g} (δ = 0) for one series' count in one "
            f"window, whatever the analyst proposes. In total per series: "
            f"ε = {self.series_epsilon:,.10g} after {self.rounds:,} round(s), of a budget of "
            f"{self.series_budget:,.10g}.\n{self._less_protected()}"
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "epsilon": self.worst_case_epsilon,
            "series_epsilon": self.series_epsilon,
            "series_budget": self.series_budget,
            "delta": 0.0,
            "unit": "one cell: the count of one series in one window",
            "adjacency": "replace one cell's count by any other",
            "less_protected": self._less_protected(),
            "steps": [
                {
                    "name": "counts clipped to their band",
                    "mechanism": "discrete Laplace",
                    "epsilon_within_sensitivity": float(self.mechanism.exact_epsilon),
                    "cap_ratio": self.mechanism.cap_ratio,
                    "windows": self.windows,
                    "repeats": self.rounds,
                }
            ],
        }

    def _less_protected(self) -> str:
        return (
            "Unusual counts, innocent ones too, get the least protection: "
            f"ε = {float(self.mechanism.exact_epsilon):.10g} holds only between counts within the "
            "sensitivity that the analyst proposed. A series' usual level is not hidden, and "
            "someone who affects several series pays for each."
        )
