"""Rows as points, so that rows which are alike lie close together."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from sharekit.evaluate.tables.rows import Floats, Rows

Scale = Literal["relative", "absolute"]

_FITTING_ROWS = 50_000
_CATEGORY_AXES = 8
_MISSING_AT = -0.5
_TURNED_ROWS = 2_000


class Space:
    """Each feature spans about one unit.

    A copy can be disguised by changing numbers by a share of their size or of their range. On the
    relative scale the first is a small step, and on the absolute scale the second.
    """

    def __init__(self, real: Rows, scale: Scale) -> None:
        rng = np.random.default_rng(0)
        self._corners: dict[int, Floats] = {}
        self._units: dict[int, float] = {}
        self._ranges: dict[int, tuple[float, float]] = {}
        stride = max(len(real) // _FITTING_ROWS, 1)
        for feature, vocabulary in enumerate(real.columns.vocabularies):
            if vocabulary is not None:
                self._corners[feature] = _corners(len(vocabulary) + 1, rng)
                continue
            known = real.values[feature][np.abs(real.values[feature]) < 1e36]
            sizes = np.abs(known[known != 0])
            if scale == "relative" and len(sizes):
                self._units[feature] = float(np.median(sizes[::stride]))
            ends = np.array([known.min(), known.max()] if len(known) else [0, 0], np.float32)
            low, high = self._compressed(feature, ends)
            self._ranges[feature] = (float(low), float(high - low) or 1.0)

    def points(self, rows: Rows, features: Sequence[int] | None = None) -> Floats:
        """Rows × axes."""
        axes: list[Floats] = []
        for feature in range(len(rows.values)) if features is None else features:
            values = rows.values[feature]
            if feature in self._corners:
                axes += list(self._corners[feature].take(np.fmax(values, -1).astype(int), axis=1))
            else:
                low, span = self._ranges[feature]
                placed = (self._compressed(feature, values) - low) / span
                axes.append(np.fmax(placed.clip(-0.25, 1.25), _MISSING_AT))
        points = np.empty((len(rows), len(axes)), np.float32)
        # Turned a stretch at a time, which fits the processor's cache.
        for start in range(0, len(rows), _TURNED_ROWS):
            own = slice(start, start + _TURNED_ROWS)
            points[own] = np.array([axis[own] for axis in axes]).T
        return points

    def _compressed(self, feature: int, values: Floats) -> Floats:
        if feature not in self._units:
            return values
        with np.errstate(over="ignore"):
            compressed: Floats = np.arcsinh(values / np.float32(self._units[feature]))
        return compressed


def _corners(count: int, rng: np.random.Generator) -> Floats:
    """Axes × values. Random directions are nearly one-hot, in far fewer axes."""
    corners = np.eye(count) if count <= _CATEGORY_AXES else rng.normal(size=(_CATEGORY_AXES, count))
    scaled: Floats = (corners / np.linalg.norm(corners, axis=0) / np.sqrt(2)).astype(np.float32)
    return scaled
