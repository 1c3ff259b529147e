"""Drawing series from a model. This reads no real data, so it costs no privacy."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sharekit.encoding.domain import Ints
from sharekit.encoding.identifiers import invent_distinct
from sharekit.encoding.rules import Values, apply_rules
from sharekit.encoding.series import GAP, positions_in
from sharekit.encoding.times import MICROS, first_tick, tick_micros
from sharekit.errors import InputError
from sharekit.ingest.columns import TIME_RANGE, Identifier, Timestamp
from sharekit.ingest.layout import Layout
from sharekit.privacy.counts import Floats
from sharekit.privacy.records import Codes
from sharekit.synth.conditions import Condition
from sharekit.synth.sampling import Sampler
from sharekit.synth.series.generator import Steersman
from sharekit.synth.series.model import SeriesModel

_BLOCK_SERIES = 8_192
_TRIAL_SERIES = 16_384
# Lengths that come out too rarely are made up for by keeping fewer of the others, up to this ratio.
_MOST_THINNING = 1.5
# Whatever a model file says of its lengths, drawing must end.
_LEAST_KEPT = 0.05
_CLASS, _HEAD = "sharekit: class", "sharekit: head"


@dataclass(frozen=True)
class Block:
    """Whole series, still in bins but for their attributes."""

    attributes: Values
    records: Codes
    lengths: Ints


class SeriesSampler(Sampler):
    def __init__(
        self, model: SeriesModel, conditions: Sequence[Condition] = (), *, balance: bool = False
    ) -> None:
        self._series_model = model
        super().__init__(model, conditions, balance=balance)
        self._steersman = Steersman(model.chain, model.mixture, np.random.default_rng(0))
        try:
            self._steersman.set_weights(model.steering_weights)
        except ValueError as error:
            raise InputError("the model's weights do not fit its series; get a new copy") from error
        # The noisy lengths are those of all the series, and say nothing of a chosen kind.
        self._thins = not conditions and not balance
        self._usual_length = float(model.lengths @ np.arange(1, len(model.lengths) + 1))

    def expected_records(self, rows: int | None) -> float:
        return rows or self._series_model.noisy_rows * self._usual_length

    def series(self, rows: int | None, rng: np.random.Generator) -> Iterator[Block]:
        """As many as the model's noisy count, or enough for `rows`, with the last one cut."""
        model, usual = self._series_model, self._usual_length
        left = rows or model.noisy_rows
        kept_shares = self._kept_shares(rng) if self._thins else np.ones(len(model.lengths))
        while left:
            wanted = int(left / (usual if rows else 1) * (_MOST_THINNING if self._thins else 1)) + 1
            heads, records, lengths = self._draw_series(min(wanted, _BLOCK_SERIES), rng)
            kept = rng.random(len(lengths)) < kept_shares[lengths - 1]
            sizes = lengths * kept if rows else kept.astype(np.int64)
            sizes = np.diff(np.minimum(np.cumsum(sizes), left), prepend=0)
            left -= int(sizes.sum())
            new = sizes if rows else sizes * lengths
            if new.any():
                chosen = positions_in(lengths) < np.repeat(new, lengths)
                attributes = {name: values[new > 0] for name, values in heads.items()}
                yield Block(attributes, records[chosen], new[new > 0])

    def values(self, block: Block, rng: np.random.Generator) -> Values:
        """Of every record."""
        model, lengths = self._series_model, block.lengths
        roles, domain, positions = model.roles, model.records.domain, positions_in(lengths)
        owners = np.repeat(np.arange(len(lengths)), lengths)
        binned = np.hstack(
            [block.attributes[_HEAD][owners, : len(roles.attributes)], block.records]
        )
        values = model.records.ticks([*roles.attributes, *roles.fields], binned.clip(0), rng)
        values |= {n: block.attributes[n][owners] for n in roles.fixed if n in block.attributes}
        for name in roles.counters:
            values[name] = values[name] + positions * (values[name] >= 0)
        for name in roles.rising:
            values[name] = values[name][np.lexsort((values[name], owners))]
        if roles.clock is not None:
            values[GAP] = values[GAP] * (positions > 0)
        if roles.clock is not None and roles.key is not None:
            clock = domain.schema.columns[roles.clock]
            assert isinstance(clock, Timestamp)
            # The running total may wrap around. Differences within one series are still right.
            elapsed = np.cumsum(values[GAP])
            elapsed -= elapsed[np.arange(len(owners)) - positions]
            latest = TIME_RANGE[1] * MICROS // tick_micros(clock) - first_tick(clock)
            values[roles.clock] = np.minimum(values[roles.clock] + elapsed, latest)
        apply_rules(domain, values)
        return values

    def texts(
        self, blocks: Iterable[Block], seed: int, layout: Layout | None
    ) -> Iterator[list[pa.StringArray]]:
        """A table's text columns, series after series; the same for the same seed."""
        model, rng = self._series_model, np.random.default_rng([seed, 1])
        columns, rows, series = model.decoder.domain.schema.columns, 0, 0
        for block in blocks:
            values, firsts = self.values(block, rng), np.cumsum(block.lengths) - block.lengths
            owners = np.repeat(np.arange(len(firsts)), block.lengths)
            texts = model.decoder.texts(values, layout, first_row=rows, rng=rng)
            for index, (name, column) in enumerate(columns.items()):
                if isinstance(column, Identifier) and name == model.roles.key:
                    own = invent_distinct(column, values[name][firsts], first=series + 1)
                    texts[index] = own.take(owners)
                elif isinstance(column, Identifier) and name in model.roles.fixed:
                    texts[index] = texts[index].take(firsts[owners])
            rows, series = rows + len(owners), series + len(firsts)
            yield texts

    def _decode(self, classes: Ints, binned: Ints, rng: np.random.Generator) -> Values:
        attributes = self._series_model.roles.attributes
        values = self._series_model.records.ticks(attributes, binned[:, : len(attributes)], rng)
        return values | {_CLASS: classes, _HEAD: binned}

    def _draw_series(self, count: int, rng: np.random.Generator) -> tuple[Values, Codes, Ints]:
        heads = self._shuffled(0, count, rng)
        records = self._steersman.draw_records(heads[_CLASS], heads[_HEAD], rng)
        return heads, records.codes[:, 1:], np.diff(records.unit_bounds())

    def _kept_shares(self, rng: np.random.Generator) -> Floats:
        model = self._series_model
        count = min(4 * model.noisy_rows, _TRIAL_SERIES)
        drawn = np.bincount(self._draw_series(count, rng)[2] - 1, minlength=len(model.lengths))
        ratios = (model.lengths * count + 1) / (drawn + 1)
        return np.asarray(np.clip(ratios / _MOST_THINNING, _LEAST_KEPT, 1))
