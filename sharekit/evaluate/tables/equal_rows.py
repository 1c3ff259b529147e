"""Rows that are equal, counted over every row of every table by their hashes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sharekit.evaluate.tables.all_rows import AllRows
from sharekit.evaluate.tables.rows import Indices, Rows
from sharekit.ingest.spool import KEY, Keys, Piles

_HELD_HASHES = 1_000_000
_OFTEN = 12


@dataclass(frozen=True)
class EqualRows:
    distinct: int
    """Of the real rows."""
    repeated: int
    """Real rows that are equal to another."""
    shared: int
    """Holdout rows that are equal to a real one."""
    mismatched: int
    """Rows that the real table or the release has more often than the other."""
    by_count: Indices
    """The distinct rows of the real table and the holdout, by how often they occur in the two."""
    members: Indices
    others: Indices
    """Those of them that only the real table has, and only the holdout."""
    released_members: Indices
    released_others: Indices

    @classmethod
    def of(cls, real: AllRows, release: AllRows, holdout: AllRows | None) -> "EqualRows":
        sides = [
            map(Rows.hashes, side.blocks()) if side else () for side in (real, release, holdout)
        ]
        totals, counted = np.zeros(4, np.int64), np.zeros((5, _OFTEN + 1), np.int64)
        for in_real, in_release, in_holdout in tallies(sides):
            totals += [
                np.count_nonzero(in_real),
                in_real[in_real > 1].sum(),
                in_holdout[in_real > 0].sum(),
                np.abs(in_real - in_release).sum(),
            ]
            counts, own = np.minimum(in_real + in_holdout, _OFTEN), [in_holdout == 0, in_real == 0]
            kinds = [counts > 0, *own, *(kind & (in_release > 0) for kind in own)]
            counted += [np.bincount(counts[kind], minlength=_OFTEN + 1) for kind in kinds]
        distinct, repeated, shared, mismatched = totals.tolist()
        return cls(distinct, repeated, shared, mismatched, *counted)


def tallies(sides: Sequence[Iterable[Keys]]) -> Iterator[Indices]:
    """Sides × distinct hashes, a part at a time: how often each side has each."""
    piles = Piles(_HELD_HASHES)
    for side, blocks in enumerate(sides):
        for hashes, counts in (np.unique(block, return_counts=True) for block in blocks):
            owners = np.full(len(hashes), side, np.int8)
            piles.add(pa.table({KEY: hashes, "side": owners, "count": counts.astype(np.int32)}))
    for part in piles:
        hashes, owners, counts = (column.to_numpy() for column in part.columns)
        distinct, places = np.unique(hashes, return_inverse=True)
        found = np.zeros((len(sides), len(distinct)), np.int64)
        np.add.at(found, (owners, places), counts)
        yield found
