"""Drawing rows from a model. This reads no real data, so it costs no privacy."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from sharekit.encoding.domain import Ints
from sharekit.encoding.rules import Values
from sharekit.errors import InputError, UsageError
from sharekit.ingest.layout import Layout
from sharekit.privacy.counts import Floats
from sharekit.synth.conditions import Condition
from sharekit.synth.generator import Generator
from sharekit.synth.model import Model
from sharekit.synth.seeds import draw_classes, draw_uniforms, first_field_weights

_BLOCK_ROWS = 24_576
_GENERATOR_ROWS = 2_048
# Conditions on other columns than the label are met by rejection, down to this rate.
_MIN_ACCEPTANCE = 1e-3
_CLEAR_ROWS = 50


class Sampler:
    def __init__(
        self, model: Model, conditions: Sequence[Condition] = (), *, balance: bool = False
    ) -> None:
        self._model, self._conditions = model, conditions
        self._strata = self._weights_by_stratum(balance)
        self._generator = Generator(
            model.alphabet, model.mixture, model.attribute_count, np.random.default_rng(0)
        )
        try:
            self._generator.set_weights(model.generator_weights)
        except ValueError as error:
            raise InputError(
                "the model's weights do not fit its columns; get a new copy"
            ) from error

    @property
    def labels(self) -> list[str]:
        """Those that the rows can have."""
        weights = np.sum(self._strata, axis=(0, 1))
        return list(dict.fromkeys(text for i, text in self._model.labels.items() if weights[i]))

    def blocks(self, rows: int, seed: int, layout: Layout | None) -> Iterator[list[pa.StringArray]]:
        """Shuffled blocks of text columns, spelled for the layout; the same for the same seed."""
        rng = np.random.default_rng(seed)
        for first_row in range(0, rows, _BLOCK_ROWS):
            values = self._shuffled(first_row, min(rows - first_row, _BLOCK_ROWS), rng)
            yield self._model.decoder.texts(values, layout, first_row=first_row, rng=rng)

    def _shuffled(self, first_row: int, rows: int, rng: np.random.Generator) -> Values:
        turns = np.arange(first_row, first_row + rows) % len(self._strata)
        parts = [
            part
            for weights, count in zip(self._strata, np.bincount(turns), strict=False)
            for part in self._draw_matching(weights, count, rng)
        ]
        order = rng.permutation(rows)
        return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}

    def _weights_by_stratum(self, balance: bool) -> list[Floats]:
        model = self._model
        if balance and not model.labels:
            raise UsageError("the model has no label to balance; leave out --balance")
        weights = first_field_weights(model.alphabet, model.mixture)
        matching = weights.copy()
        for condition in self._conditions:
            tables = model.mixture.tables[:, model.alphabet.positions(condition.field)]
            chances = tables[:, condition.bins].sum(axis=1, keepdims=True)
            matching *= chances if condition.field else condition.bins
        if balance:
            # Noise gives most labels a few rows of any kind, which balancing would blow up.
            rows, totals = matching.sum(axis=0), weights.sum(axis=0)
            matching *= (2 * rows >= totals) | (rows >= np.maximum(_CLEAR_ROWS, totals / 20))
        if not matching.any():
            raise self._too_rare()
        weights *= matching > 0
        if not balance:
            return [weights]
        labels = np.array([model.labels.get(index) for index in range(weights.shape[1])])
        return [weights * (labels == label) for label in dict.fromkeys(labels[weights.any(axis=0)])]

    def _draw_matching(
        self, weights: Floats, rows: int, rng: np.random.Generator
    ) -> Iterator[Values]:
        drawn = found = 0
        while found < rows:
            if drawn >= _BLOCK_ROWS and found < _MIN_ACCEPTANCE * drawn:
                raise self._too_rare()
            size = min(math.ceil((rows - found) * (drawn + 1) / (found + 1)), _BLOCK_ROWS)
            values = self._draw(weights, size, rng)
            matches = np.ones(size, dtype=bool)
            for condition in self._conditions:
                matches &= np.isin(values[condition.column], condition.values)
            kept = rng.permutation(np.flatnonzero(matches))[: rows - found]
            drawn, found = drawn + size, found + len(kept)
            yield {name: column[kept] for name, column in values.items()}

    def _draw(self, weights: Floats, rows: int, rng: np.random.Generator) -> Values:
        classes, first_bins = draw_classes(weights, rows, rng)
        uniforms = draw_uniforms(classes, len(self._model.alphabet.sizes), rng)
        parts = (slice(at, at + _GENERATOR_ROWS) for at in range(0, rows, _GENERATOR_ROWS))
        binned = [self._generator.draw_bins(classes[p], first_bins[p], uniforms[p]) for p in parts]
        last_bins = np.array(self._model.alphabet.sizes) - 1
        return self._decode(classes, np.minimum(np.concatenate(binned), last_bins), rng)

    def _decode(self, classes: Ints, binned: Ints, rng: np.random.Generator) -> Values:
        return self._model.decoder.values(binned, rng)

    def _too_rare(self) -> UsageError:
        return UsageError(
            f"the model almost never produces {' with '.join(c.text for c in self._conditions)}"
            f"; ask for less, or name the label too"
        )
