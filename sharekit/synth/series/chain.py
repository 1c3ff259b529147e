"""The chain: draws series record by record, with odds that multiply over the cues."""

from collections.abc import Callable, Sequence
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
Contexts = dict[int, Codes]
"""Of one slot's cues, by their places among all."""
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
    cells: Codes
    """If asked for, records × cues: as `Chain.cells` gives them."""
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
        self._running_sums = [np.tri(size, dtype=np.float32) for size in self.choices.sizes]
        self._cells = [
            np.pad(c.cells, [(0, 1), (0, 0)], constant_values=MISSING) for c in self.cues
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
        slots = np.vstack([records.codes.T, is_last])

        def follow(past: Past, slot: int, _: Contexts) -> Ints:
            return np.asarray(slots[slot].take(bounds[past.series] + past.position), np.int64)

        walked = self._walk(Past(self.shape, classes, heads), follow, with_cells=True)
        return Chunk(walked.cells, records.units)

    def draw(
        self,
        classes: Ints,
        heads: Codes,
        rng: np.random.Generator,
        steering: Steering | None = None,
        *,
        with_cells: bool = False,
        with_surprises: bool = False,
    ) -> Drawn:
        surprises: list[Singles] = []

        def choose(past: Past, slot: int, contexts: Contexts) -> Ints:
            count, positions = len(past.series), self.choices.positions(slot)
            logits = self._logits(past, slot, contexts)
            if steering is not None:
                logits += (
                    steering.controls[past.series, past.position] @ steering.head[:, positions]
                )
            # Choices come first from here on, since numpy is slow along a short last axis.
            odds = np.ascontiguousarray(logits.T)
            odds -= odds.max(axis=0)
            np.exp(np.maximum(odds, -60, out=odds), out=odds)
            passed = self._running_sums[slot] @ odds
            uniforms = 1 - rng.random(count, dtype=np.float32)
            chosen: Ints = (passed[:-1] < uniforms * passed[-1]).sum(0, np.int16).astype(np.int64)
            if with_surprises:
                if slot == 0:
                    surprises.append(np.zeros((count, self.choices.width), np.float32))
                surprises[-1][:, positions] = (-odds / passed[-1]).T
                surprises[-1][np.arange(count), positions.start + chosen] += 1
            return chosen

        return self._walk(
            Past(self.shape, classes, heads), choose, surprises, with_cells=with_cells
        )

    def _walk(
        self,
        past: Past,
        choose: Callable[[Past, int, Contexts], Ints],
        surprises: Sequence[Singles] = (),
        *,
        with_cells: bool,
    ) -> Drawn:
        """`choose` may add to `surprises` at each position. The public length needs no flag."""

        def step(slot: int) -> Ints:
            contexts = {index: self.cues[index].context(past) for index in self._by_slot[slot]}
            chosen = choose(past, slot, contexts)
            for index, own in contexts.items() if with_cells else ():
                context = own if own.ndim == 1 else own[np.arange(len(own)), chosen]
                table = self._cells[index]
                cells[-1][index] = table.take(context * np.int64(table.shape[1]) + chosen)
            return chosen

        flag, series, records, cells = len(self.choices.sizes) - 1, [], [], []
        while True:
            cells.append(
                np.full((len(self.cues) * with_cells, len(past.series)), MISSING, np.int32)
            )
            for slot in range(flag):
                if past.position or slot - 1 != self.shape.gap:
                    past.put(slot, step(slot))
            series.append(past.series)
            records.append(past.records[0].astype(np.int16))
            if past.position + 1 == self.shape.max_length or (stops := step(flag)).all():
                break
            past.advance(np.flatnonzero(stops == 0))
        units = np.concatenate(series)
        order = np.argsort(units, kind="stable")
        return Drawn(
            Chunk(np.hstack(records).T[order], units[order]),
            np.hstack(cells).take(order, axis=1).T,
            np.concatenate(surprises)[order] if surprises else np.empty((0, 0), np.float32),
        )

    def _logits(self, past: Past, slot: int, contexts: Contexts) -> Singles:
        if 0 < slot <= len(self._by_state):
            logits: Singles = self._by_state[slot - 1].take(past.state(0), axis=0)
        else:
            start = [0, self.stop_odds[past.position]] if slot else np.log(self.shape.states.sizes)
            logits = np.tile(np.asarray(start, np.float32), (len(past.series), 1))
        for index, context in contexts.items():
            table = self._tables[index]
            if context.ndim == 1:
                logits += table.take(context, axis=0)
            else:
                width = np.int32(table.shape[1])
                logits += table.take(context * width + np.arange(width, dtype=np.int32))
        return logits
