"""Nearest rows, found in the few nearest cells of a partition in place of the whole table.

The search can miss a far neighbour but seldom a close one. It treats training and holdout rows
alike, so a miss can weaken an attack slightly and can never raise a false alarm.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sharekit.evaluate.tables.all_rows import AllRows
from sharekit.evaluate.tables.rows import Floats, Indices, Rows, at_most

_CELLS_SEARCHED = 3
_EXHAUSTIVE_BELOW = 2_000
_BLOCK_CELLS = 1 << 17
# More than single precision can err by in choosing a point's cell.
_ROUNDING = 1e-4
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


def nearest_among(
    rows: AllRows, points_of: Callable[[Rows], Floats], asked: Sequence[tuple[Floats, int]]
) -> list[Nearest]:
    """For some sets of queries, each with a count. Every block is searched."""
    sample = None if rows.is_whole else points_of(rows.sample)
    centres = None if sample is None else _centres(sample[_distinct(sample)[0]])
    del sample
    return nearest_in(map(points_of, rows.blocks()), asked, centres)


def nearest_in(
    blocks: Iterable[Floats], asked: Sequence[tuple[Floats, int]], centres: Floats | None = None
) -> list[Nearest]:
    """All blocks share one partition, so what is found does not depend on a row's block."""
    searches: list[_Search] = []
    start = 0
    for points in blocks:
        cells = _Cells(points, centres, start)
        centres, start = cells.centres, start + len(points)
        searches = searches or [_Search(queries, count, centres) for queries, count in asked]
        for search in searches:
            search.look_in(cells)
    return [search.best for search in searches]


class _Cells:
    """A block's distinct points, by their nearest centre."""

    def __init__(self, points: Floats, centres: Floats | None, first_row: int) -> None:
        first, counts = _distinct(points)
        distinct = points[first]
        self.centres = _centres(distinct) if centres is None else centres
        cells = _closest(distinct, self.centres, 1)[:, 0]
        order = np.argsort(cells, kind="stable")
        self.points, self.counts = distinct[order], counts[order]
        self.rows = first_row + first[order]
        self.starts = np.searchsorted(cells[order], np.arange(len(self.centres) + 1))


class _Search:
    def __init__(self, queries: Floats, count: int, centres: Floats) -> None:
        self._queries, self._count = queries, count
        self._cells = _closest(queries, centres, min(_CELLS_SEARCHED, len(centres)))
        own = centres[self._cells[:, 0]]
        # No point of a cell is nearer than the wall between that cell and the query's own.
        self._walls = np.zeros(self._cells.shape, np.float32)
        for rank in range(1, self._cells.shape[1]):
            across = centres[self._cells[:, rank]] - own
            height = np.einsum("qa,qa->q", own + across / 2 - queries, across) - _ROUNDING
            np.divide(
                height, np.linalg.norm(across, axis=1), self._walls[:, rank], where=height > 0
            )
        shape = len(queries), count
        self.best = Nearest(np.zeros(shape, np.int64), np.full(shape, FAR, np.float32))

    def look_in(self, block: _Cells) -> None:
        count, searched = self._count, self._cells.shape[1]
        cells = np.where(self._walls < self.best.distances[:, -1:], self._cells, -1).ravel()
        order = np.argsort(cells, kind="stable")
        starts = np.searchsorted(cells[order], np.arange(len(block.starts)))
        found = np.zeros((len(cells), count), np.int64)
        distances = np.full((len(cells), count), FAR, np.float32)
        for cell in np.flatnonzero(np.diff(starts) * np.diff(block.starts)):
            asking = order[starts[cell] : starts[cell + 1]]
            members = block.points[block.starts[cell] : block.starts[cell + 1]]
            asked, most = self._queries[asking // searched], min(count, len(members))
            # Single precision cannot rank rows that differ by one port or one byte.
            best = _closest(asked.astype(float), members.astype(float), most)
            gaps = members[best] - asked[:, None]
            found[asking, :most] = block.starts[cell] + best
            distances[asking, :most] = np.sqrt(np.einsum("qna,qna->qn", gaps, gaps))
        found, distances = (
            found.reshape(-1, searched * count),
            distances.reshape(-1, searched * count),
        )
        ranking = np.argsort(distances, axis=1)[:, :count]
        found = np.take_along_axis(found, ranking, axis=1)
        passed = np.cumsum(block.counts[found], axis=1)
        repeated = (passed[:, None, :] <= np.arange(count)[:, None]).sum(axis=2)
        own = Nearest(
            block.rows[np.take_along_axis(found, repeated, axis=1)],
            np.take_along_axis(distances, np.take_along_axis(ranking, repeated, axis=1), axis=1),
        )
        self.best = self.best.or_nearer(own)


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
            if rank + 1 < count:
                closeness[np.arange(len(best)), best] = -np.inf
    return closest
