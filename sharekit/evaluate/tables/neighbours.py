"""Nearest rows, found in the few nearest cells of a partition in place of the whole table.

The search can miss a far neighbour but seldom a close one. It treats training and holdout rows
alike, so a miss can weaken an attack slightly and can never raise a false alarm.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sharekit.evaluate.tables.all_rows import AllRows
from sharekit.evaluate.tables.rows import Floats, Indices, Rows, at_most

_CELLS_SEARCHED = 3
_EXHAUSTIVE_BELOW = 2_000
_BLOCK_CELLS = 1 << 17
# Further than any two rows lie apart; stands for a neighbour that does not exist.
FAR = 100.0


@dataclass(frozen=True)
class Nearest:
    """Queries × neighbours, the nearest first. A row that occurs twice is two neighbours."""

    rows: Indices
    distances: Floats

    def or_nearer(self, other: "Nearest") -> "Nearest":
        distances = np.hstack([self.distances, other.distances])
        best = np.argsort(distances, axis=1, kind="stable")[:, : self.rows.shape[1]]
        rows = np.take_along_axis(np.hstack([self.rows, other.rows]), best, axis=1)
        return Nearest(rows, np.take_along_axis(distances, best, axis=1))


class Neighbours:
    def __init__(self, points: Floats, centres: Floats | None = None) -> None:
        first, counts = _distinct(points)
        distinct = points[first]
        self._centres = _centres(distinct) if centres is None else centres
        cells = _closest(distinct, self._centres, 1)[:, 0]
        order = np.argsort(cells, kind="stable")
        self._points, self._rows, self._counts = distinct[order], first[order], counts[order]
        self._starts = np.searchsorted(cells[order], np.arange(len(self._centres) + 1))

    def nearest(self, queries: Floats, count: int) -> Nearest:
        searched = min(_CELLS_SEARCHED, len(self._centres))
        cells = _closest(queries, self._centres, searched).ravel()
        order = np.argsort(cells, kind="stable")
        starts = np.searchsorted(cells[order], np.arange(len(self._centres) + 1))
        found = np.zeros((len(cells), count), np.int64)
        distances = np.full((len(cells), count), FAR, np.float32)
        for cell in range(len(self._centres)):
            asking = order[starts[cell] : starts[cell + 1]]
            members = self._points[self._starts[cell] : self._starts[cell + 1]]
            if not len(asking) or not len(members):
                continue
            asked, most = queries[asking // searched], min(count, len(members))
            # Single precision cannot rank rows that differ by one port or one byte.
            best = _closest(asked.astype(float), members.astype(float), most)
            gaps = members[best] - asked[:, None]
            found[asking, :most] = self._starts[cell] + best
            distances[asking, :most] = np.sqrt(np.einsum("qna,qna->qn", gaps, gaps))
        found, distances = found.reshape(len(queries), -1), distances.reshape(len(queries), -1)
        ranking = np.argsort(distances, axis=1)[:, :count]
        found = np.take_along_axis(found, ranking, axis=1)
        passed = np.cumsum(self._counts[found], axis=1)
        repeated = (passed[:, None, :] <= np.arange(count)[:, None]).sum(axis=2)
        return Nearest(
            self._rows[np.take_along_axis(found, repeated, axis=1)],
            np.take_along_axis(distances, np.take_along_axis(ranking, repeated, axis=1), axis=1),
        )


def nearest_among(
    rows: AllRows, points_of: Callable[[Rows], Floats], asked: Sequence[tuple[Floats, int]]
) -> list[Nearest]:
    """For some sets of queries, each with a count. Every block is searched.

    All blocks share one partition, so what is found does not depend on which block a row is in.
    """
    centres = None
    if not rows.is_whole:
        points = points_of(rows.sample)
        centres = _centres(points[_distinct(points)[0]])
        del points
    best: list[Nearest] = []
    start = 0
    for block in rows.blocks():
        search = Neighbours(points_of(block), centres)
        found = [search.nearest(queries, count) for queries, count in asked]
        found = [Nearest(start + nearest.rows, nearest.distances) for nearest in found]
        best = list(map(Nearest.or_nearer, best, found)) or found
        start += len(block)
    return best


def _distinct(points: Floats) -> tuple[Indices, Indices]:
    """Each one's first row and count. Searched once each, or a flood would fill one cell."""
    keys = points.view(np.uint32) @ _odd_multipliers(points.shape[1])
    return np.unique(keys, return_index=True, return_counts=True)[1:]


def _centres(distinct: Floats) -> Floats:
    count = 1 if len(distinct) < _EXHAUSTIVE_BELOW else math.isqrt(len(distinct))
    return distinct[at_most(count, len(distinct), np.random.default_rng(0))]


def _odd_multipliers(count: int) -> NDArray[np.uint64]:
    return np.random.default_rng(0).integers(1 << 64, size=count, dtype=np.uint64) | np.uint64(1)


def _closest(queries: NDArray[np.floating], points: NDArray[np.floating], count: int) -> Indices:
    closest = np.empty((len(queries), count), np.int64)
    halves = np.einsum("pa,pa->p", points, points) / 2
    step = max(_BLOCK_CELLS // len(points), 16)
    for start in range(0, len(queries), step):
        closeness = queries[start : start + step] @ points.T
        closeness -= halves
        for rank in range(count):
            best = closest[start : start + step, rank] = closeness.argmax(axis=1)
            closeness[np.arange(len(best)), best] = -np.inf
    return closest
