"""All rows of a table: a random sample at hand, and every one of them a block at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Self

import numpy as np

from sharekit.encoding.frame import Frame
from sharekit.encoding.sampled import SEED, Limit, SampledFrame
from sharekit.evaluate.tables.rows import Alignment, Columns, Indices, Rows, at_most
from sharekit.ingest.spool import Keys, Spool

LIMIT = Limit(rows=150_000, cells=8_000_000)


@dataclass(frozen=True)
class AllRows:
    sample: Rows
    """All of them, if they are few."""
    places: Indices
    """Of each sampled row, among all."""
    count: int
    blocks: Callable[[], Iterator[Rows]]

    @classmethod
    def whole(cls, rows: Rows) -> Self:
        return cls(rows, np.arange(len(rows)), len(rows), lambda: iter([rows]))

    @classmethod
    def of(cls, blocks: Iterable[Rows]) -> Self:
        """Draws the sample itself."""
        stored = _stored(blocks)
        places = at_most(_most_rows(stored.sample), stored.count, np.random.default_rng(SEED))
        sample = stored.take(places)
        if len(sample) == stored.count:
            return cls.whole(sample)
        return cls(sample, places, stored.count, stored.blocks)

    @classmethod
    def of_frame(cls, frame: Frame, parts: Iterable[Frame], alignment: Alignment) -> Self:
        """`parts` are the frame's."""
        blocks = map(alignment.rows_of, parts)
        if not isinstance(frame, SampledFrame):
            return cls.of(blocks)
        # The rows that gave the categories their codes, so that no sampled row lacks one.
        stored, places = _stored(blocks), frame.places[frame.is_drawn]
        return cls(stored.take(places), places, stored.count, stored.blocks)

    @property
    def columns(self) -> Columns:
        return self.sample.columns

    @property
    def is_whole(self) -> bool:
        return len(self.sample) == self.count

    def __add__(self, other: Self) -> Self:
        if self.is_whole and other.is_whole:
            return self.whole(self.sample + other.sample)
        return type(self)(
            self.sample + other.sample,
            np.concatenate([self.places, self.count + other.places]),
            self.count + other.count,
            lambda: chain(self.blocks(), other.blocks()),
        )

    def take(self, places: Indices) -> Rows:
        if self.is_whole:
            return self.sample[places]
        order, start, parts = np.argsort(places, kind="stable"), 0, []
        for block in self.blocks():
            own = places[order] - start
            parts.append(block[own[(own >= 0) & (own < len(block))]])
            start += len(block)
        return Rows.joined(parts)[np.argsort(order)]

    def occurrences(self, sought: Sequence[tuple[Sequence[int] | None, Keys]]) -> list[Indices]:
        """For some sets of features, each with hashes in them: how many rows have each hash."""
        counts = [np.zeros(len(hashes), np.int64) for _, hashes in sought]
        for block in self.blocks():
            for (features, hashes), found in zip(sought, counts, strict=True):
                own = np.sort(block.hashes(features))
                found += np.searchsorted(own, hashes, "right") - np.searchsorted(own, hashes)
        return counts

    def with_rare_families(self) -> Rows:
        """About as many rows as the sample. Only large families are thinned, and so weighted."""
        if self.is_whole:
            return self.sample
        kinds = len(self.columns.families) + 1  # The last is for rows without a label.
        sizes = np.sum([np.bincount(b.families % kinds, None, kinds) for b in self.blocks()], 0)
        cap = self.count
        while cap > 1 and np.minimum(sizes, cap).sum() > len(self.sample):
            cap = int(cap * 0.9)
        rng, shares = np.random.default_rng(SEED), cap / np.maximum(sizes, cap)
        kept = Rows.joined([b[rng.random(len(b)) < shares[b.families]] for b in self.blocks()])
        weights = sizes / np.maximum(np.bincount(kept.families % kinds, None, kinds), 1)
        return replace(kept, weights=weights[kept.families].astype(np.float32))


def _most_rows(rows: Rows) -> int:
    return LIMIT.rows_for(len(rows.values))


def _evened(blocks: Iterable[Rows]) -> Iterator[Rows]:
    """Each block costs a search for every query, so none should be small."""
    waiting: list[Rows] = []
    for block in blocks:
        waiting.append(block)
        while sum(map(len, waiting)) > (most := _most_rows(block)):
            rows = Rows.joined(waiting) if len(waiting) > 1 else waiting[0]
            waiting = [rows[most:]]
            yield rows[:most]
    yield Rows.joined(waiting)


def _stored(blocks: Iterable[Rows]) -> AllRows:
    """With no sample yet."""
    spool = Spool()
    for block in _evened(blocks):
        spool.add(block.as_table())
    nothing = block[np.arange(0)]
    read = partial(Rows.of_table, nothing.columns)
    return AllRows(nothing, np.arange(0), spool.rows, lambda: map(read, spool))
