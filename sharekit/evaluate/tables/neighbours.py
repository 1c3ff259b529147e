"""Nearest rows, found in the few nearest cells of a partition in place of the whole table.

The search can miss a far neighbour but seldom a close one. It treats training and holdout rows
alike, so a miss can weaken an attack slightly and can never raise a false alarm.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sharekit.evaluate.tables.rows import Floats, Indices, at_most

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


class Neighbours:
    def __init__(self, points: Floats) -> None:
        # Equal rows are searched once; a flood would otherwise fill one cell.
        keys = points.view(np.uint32) @ _odd_multipliers(points.shape[1])
        _, first, counts = np.unique(keys, return_index=True, return_counts=True)
        distinct = points[first]
        cell_count = 1 if len(first) < _EXHAUSTIVE_BELOW else math.isqrt(len(first))
        self._centres = distinct[at_most(cell_count, len(first), np.random.default_rng(0))]
        cells = _closest(distinct, self._centres, 1)[:, 0]
        order = np.argsort(cells, kind="stable")
        self._points, self._rows, self._counts = distinct[order], first[order], counts[order]
        self._starts = np.searchsorted(cells[order], np.arange(cell_count + 1))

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
