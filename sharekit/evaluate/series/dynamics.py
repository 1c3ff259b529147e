"""How far the release's series lie from the real ones, in length and in the order of records.

Every figure is also taken for a resample of the real series, as many as the release has, which
shows what sampling alone leaves.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sharekit.evaluate.series.sequences import Sequences
from sharekit.evaluate.tables.fidelity import (
    Binned,
    Codes,
    Fidelity,
    Figure,
    Shares,
    measure_fidelity,
)
from sharekit.evaluate.tables.rows import Indices

LAGS = (1, 2, 3, 4, 6, 8)
COMPARED_RECORDS = 1_000_000
# Fewer pairs than this say nothing about a lag.
_MIN_PAIRS = 30


@dataclass(frozen=True)
class Compared:
    """One statistic of the real series, of the release and of the resample."""

    real: Shares
    release: Shares
    control: Shares

    @property
    def distance(self) -> Figure:
        """Total variation."""
        return Figure(*(float(np.abs(gap).sum() / 2) for gap in self._gaps))

    @property
    def mean_gap(self) -> Figure:
        return Figure(*(float(np.abs(gap).mean()) for gap in self._gaps))

    @property
    def _gaps(self) -> tuple[Shares, Shares]:
        return self.release - self.real, self.control - self.real


@dataclass(frozen=True)
class Dynamics:
    records: Fidelity
    lengths: Compared
    """Shares of the series, from a length of one."""
    autocorrelations: Mapping[str, Compared]
    """For each column that varies, by lag."""
    transitions: Mapping[str, Compared]
    """Value × next value, for the categories that vary or, if there are none, for the numbers."""

    @property
    def errors(self) -> dict[str, Figure | None]:
        return {
            "length": self.lengths.distance,
            "autocorrelation": _mean([c.mean_gap for c in self.autocorrelations.values()]),
            "transitions": _mean([c.distance for c in self.transitions.values()]),
            "values": self.records.one_way,
            "pairs_of_values": self.records.two_way,
        }


def measure_dynamics(real: Sequences, release: Sequences) -> Dynamics:
    rng = np.random.default_rng(0)
    real, release = (side.with_about(COMPARED_RECORDS, rng) for side in (real, release))
    control = real[rng.integers(len(real), size=len(release))].with_about(COMPARED_RECORDS, rng)
    sides = (real, release, control)
    records = measure_fidelity(*(side.records for side in sides))
    longest = max(side.lengths.max() for side in sides)
    positions = [side.positions for side in sides]
    varied = [column for column in records.columns if _varies(column.real, positions[0])]
    stepped = [column for column in varied if not column.is_number] or varied
    return Dynamics(
        records,
        Compared(*(np.bincount(s.lengths - 1, minlength=longest) / len(s) for s in sides)),
        {c.name: Compared(*map(_autocorrelation, [c] * 3, c.tables, positions)) for c in varied},
        {c.name: Compared(*map(_transitions, [c] * 3, c.tables, positions)) for c in stepped},
    )


def _mean(figures: Sequence[Figure]) -> Figure | None:
    pairs = [(figure.release, figure.control) for figure in figures]
    return Figure(*np.mean(pairs, axis=0).tolist()) if pairs else None


def _varies(codes: Codes, positions: Indices) -> bool:
    return bool(np.diff(codes)[positions[1:] > 0].any())


def _pairs(codes: Codes, positions: Indices, bins: int, lag: int) -> Shares:
    """Counts of each value with the one `lag` records later in its series."""
    later = np.flatnonzero(positions >= lag)
    cells = codes[later - lag].astype(np.int64) * bins + codes[later]
    return np.bincount(cells, minlength=bins**2).reshape(bins, bins).astype(float)


def _transitions(column: Binned, codes: Codes, positions: Indices) -> Shares:
    pairs = _pairs(codes, positions, len(column.bins), 1)
    shares: Shares = pairs / max(pairs.sum(), 1)
    return shares


def _autocorrelation(column: Binned, codes: Codes, positions: Indices) -> Shares:
    """Over all series together: Spearman's for a number, and Cohen's kappa for a category."""
    found = np.zeros(len(LAGS))
    for index, lag in enumerate(LAGS):
        pairs = _pairs(codes, positions, len(column.bins), lag)
        if column.is_number:
            pairs = pairs[:-1, :-1]  # The last bin is for missing values.
        if pairs.sum() < _MIN_PAIRS:
            continue
        pairs /= pairs.sum()
        earlier, later = pairs.sum(axis=1), pairs.sum(axis=0)
        if column.is_number:
            x, y = (shares.cumsum() - shares / 2 - 0.5 for shares in (earlier, later))
            excess, most = x @ pairs @ y, np.sqrt((earlier @ x**2) * (later @ y**2))
        else:
            excess, most = pairs.trace() - earlier @ later, 1 - earlier @ later
        found[index] = excess / most if most > 1e-9 else 0
    return found
