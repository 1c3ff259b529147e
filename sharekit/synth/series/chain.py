"""The chain: draws series record by record, with odds that multiply over the cues."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sharekit.encoding.domain import Ints
from sharekit.privacy.counts import Floats
from sharekit.privacy.records import MISSING, Chunk, Codes
from sharekit.synth.alphabet import Alphabet
from sharekit.synth.series.cues import cues_for
from sharekit.synth.series.past import Past
from sharekit.synth.series.shape import Shape

Singles = NDArray[np.float32]
# How likely a bin starts out that its state is not known to hold.
_FLOOR = 1e-5


@dataclass(frozen=True)
class Steering:
    """The GAN's part in a draw: `controls @ head` is added to each record's log-odds."""

    controls: Singles
    """Series × positions × a few."""
    head: Singles


@dataclass(frozen=True)
class Drawn:
    records: Chunk
    """Each record's state and bins. Its unit is the number of its series."""
    surprises: Singles
    """If asked for, records × choices: the gradient of the draw's log-chance by its log-odds."""


class Chain:
    def __init__(self, shape: Shape, class_count: int) -> None:
        self.shape, self.cues = shape, cues_for(shape, class_count)
        self.choices = Alphabet([shape.state_count, *shape.field_sizes, 2])
        self.sizes = [cue.size for cue in self.cues]
        self.starts = np.cumsum(self.sizes) - self.sizes
        self._by_slot = [
            [index for index, cue in enumerate(self.cues) if cue.slot == slot]
            for slot in range(len(self.choices.sizes))
        ]
        self._by_state = [
            np.log(shape.table(field) + _FLOOR * bool(field) + 1e-30).astype(np.float32)
            for field in range(len(shape.field_sizes))
        ]
        self.set_weights(np.zeros(sum(self.sizes)), np.zeros(shape.max_length))

    def set_weights(self, weights: Floats, stop_odds: Floats) -> None:
        """Both are logarithms: one for each cell of each cue, and one for each position."""
        self.weights, self.stop_odds = weights, stop_odds
        # The last row, of zeros, is for a MISSING context.
        self._tables = [
            np.pad(weights[start + cue.cells], [(0, 1), (0, 0)]).astype(np.float32)
            for start, cue in zip(self.starts, self.cues, strict=True)
        ]

    def cells(self, classes: Ints, heads: Codes, records: Chunk) -> Chunk:
        """Records × cues: the cell that each record falls in, by its own series alone."""
        bounds = records.unit_bounds()
        is_last = np.zeros(len(records.units), np.int16)
        is_last[bounds[1:] - 1] = 1
        slots = np.column_stack([records.codes, is_last])
        cells = np.full((len(self.cues), len(slots)), MISSING, np.int32)

        def follow(past: Past, slot: int) -> Ints:
            rows = bounds[past.series] + past.position
            chosen: Ints = slots[rows, slot].astype(np.int64)
            for index in self._by_slot[slot]:
                cue = self.cues[index]
                context = cue.context(past)
                if context.ndim == 2:
                    context = context[np.arange(len(rows)), chosen]
                cells[index, rows] = np.where(
                    context == MISSING, MISSING, cue.cells[context, chosen]
                )
            return chosen

        for _ in self._walk(Past(self.shape, classes, heads), follow):
            pass
        return Chunk(cells.T, records.units)

    def draw(
        self,
        classes: Ints,
        heads: Codes,
        rng: np.random.Generator,
        steering: Steering | None = None,
        *,
        with_surprises: bool = False,
    ) -> Drawn:
        surprises: list[Singles] = []

        def choose(past: Past, slot: int) -> Ints:
            count, positions = len(past.series), self.choices.positions(slot)
            logits = self._logits(past, slot)
            if steering is not None:
                logits += (
                    steering.controls[past.series, past.position] @ steering.head[:, positions]
                )
            # Choices come first from here on, since numpy is slow along a short last axis.
            odds = np.ascontiguousarray(logits.T)
            odds = np.exp(np.maximum(odds - odds.max(axis=0), -60))
            passed = np.tri(len(odds), dtype=np.float32) @ odds
            uniforms = 1 - rng.random(count, dtype=np.float32)
            chosen: Ints = (passed[:-1] < uniforms * passed[-1]).sum(axis=0)
            if with_surprises:
                if slot == 0:
                    surprises.append(np.zeros((count, self.choices.width), np.float32))
                surprises[-1][:, positions] = (-odds / passed[-1]).T
                surprises[-1][np.arange(count), positions.start + chosen] += 1
            return chosen

        steps = [
            (past.series, past.records[:, 0].astype(np.int16))
            for past in self._walk(Past(self.shape, classes, heads), choose)
        ]
        series, records = map(np.concatenate, zip(*steps, strict=True))
        order = np.argsort(series, kind="stable")
        found = np.concatenate(surprises)[order] if surprises else np.empty((0, 0), np.float32)
        return Drawn(Chunk(records[order], series[order]), found)

    def _walk(self, past: Past, choose: Callable[[Past, int], Ints]) -> Iterator[Past]:
        """Pauses after each position. The public length ends a series with no flag."""
        flag = len(self.choices.sizes) - 1
        while len(past.series):
            for slot in range(flag):
                is_blank = past.position == 0 and slot - 1 == self.shape.gap
                past.records[:, 0, slot] = MISSING if is_blank else choose(past, slot)
            yield past
            if past.position + 1 == self.shape.max_length:
                return
            past.advance(np.flatnonzero(choose(past, flag) == 0))

    def _logits(self, past: Past, slot: int) -> Singles:
        if 0 < slot <= len(self._by_state):
            logits: Singles = self._by_state[slot - 1].take(past.state(0), axis=0)
        else:
            start = [0, self.stop_odds[past.position]] if slot else np.log(self.shape.states.sizes)
            logits = np.tile(np.asarray(start, np.float32), (len(past.series), 1))
        for index in self._by_slot[slot]:
            table, context = self._tables[index], self.cues[index].context(past)
            if context.ndim == 1:
                logits += table.take(context, axis=0)
            else:
                width = np.int32(table.shape[1])
                logits += table.take(context * width + np.arange(width, dtype=np.int32))
        return logits
