"""The stages of synthesis for series, in the order in which they spend the budget."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.stats import entropy

from sharekit.encoding.bins import FieldBins, binned
from sharekit.encoding.decode import Decoder
from sharekit.encoding.domain import CategoryField, Domain
from sharekit.encoding.histograms import Histogram
from sharekit.encoding.rows import PrivateRows
from sharekit.encoding.series import DEFAULT_LENGTH, GAP, CodedSeries, as_series
from sharekit.errors import InputError, UsageError
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.records import Chunk, Records, keep_chunk
from sharekit.privacy.statement import Guarantee
from sharekit.progress import Progress
from sharekit.synth.fit import Fitted
from sharekit.synth.prepare import Prepared, measure_bins, prepare
from sharekit.synth.recipes import Recipe
from sharekit.synth.series.learn import Fields, learn
from sharekit.synth.series.model import MAX_LENGTH, Roles, SeriesModel, attribute_count


def checked_length(max_length: int | None, *, has_series: bool) -> int | None:
    if max_length is None:
        return DEFAULT_LENGTH if has_series else None
    if not has_series:
        raise UsageError("--max-length is for a capture or for --series; leave it out")
    if not (isinstance(max_length, int) and 2 <= max_length <= MAX_LENGTH):
        raise UsageError(f"--max-length must be from 2 to {MAX_LENGTH}, but is {max_length!r}")
    return max_length


def fit_table(
    ledger: Ledger, rows: PrivateRows, max_length: int, recipe: Recipe, progress: Progress
) -> Fitted:
    """Each of the rows' units is a series."""
    table = prepare(ledger, rows, recipe, progress, series=f"series (values of {rows.unit_column})")
    series = as_series(
        ledger, rows, table.domain, table.cells, thousands=table.thousands, max_length=max_length
    )
    key = rows.unit_column
    assert key is not None
    if blank := sum(rows.parts.each(lambda p: int(p.parsed[key].blank[p.indices(key)].sum()))):
        note = f"{blank:,} row(s) have no {rows.unit_column}, so they are not told apart as series."
        table = replace(table, owner_notes=(*table.owner_notes, note))
    return fit_series(
        ledger,
        table,
        series,
        key=rows.unit_column,
        unit=rows.unit,
        max_length=max_length,
        recipe=recipe,
        progress=progress,
    )


def fit_series(
    ledger: Ledger,
    table: Prepared,
    series: CodedSeries,
    *,
    key: str | None,
    unit: str,
    max_length: int,
    recipe: Recipe,
    progress: Progress,
) -> Fitted:
    domain = series.domain
    voting = series.cells.map(partial(_for_histograms, domain, series.fixed))
    histograms, bins = measure_bins(ledger, table, domain, voting)
    roles = _roles(table.name, series, bins, key, max_length)
    records = binned(bins, series.cells)

    def fields(own: Records, chosen: Sequence[int]) -> Fields:
        first: Histogram = histograms[chosen[0]]
        counts = [bins[index].bin_counts() for index in chosen]
        own = own.map(lambda chunk: replace(chunk, codes=chunk.codes.take(chosen, axis=1)))
        return Fields(own.kept(keep_chunk), counts, first.noise_std)

    # This generator starts weights and splits, and draws fakes. No guarantee rests on it.
    rng = np.random.default_rng()
    learned = learn(
        ledger,
        fields(records.map(Chunk.firsts), roles.attributes),
        fields(records, roles.fields),
        shape_of=lambda states: roles.shape(domain, [field.size for field in bins], states),
        noisy_series=table.units,
        rng=rng,
        progress=progress,
    )

    # TensorFlow takes seconds to load, so every refusal comes first.
    from sharekit.synth.adversarial import train
    from sharekit.synth.generator import Generator
    from sharekit.synth.series.generator import SeriesForger, Steersman

    chain, classes = learned.chain, learned.classes
    generator = Generator(chain.shape.head_alphabet, classes, attribute_count(chain.shape), rng)
    steersman = Steersman(chain, classes, rng)
    if recipe.adversarial_share:
        forger = SeriesForger(generator, steersman, chain, classes, rng)
        sketcher = forger.sketcher
        sketches = learned.series.map(
            lambda own: replace(own[0], codes=sketcher.rows(own[0].codes, own[1]))
        )
        train(
            ledger,
            sketches.kept(keep_chunk),
            forger,
            noisy_units=table.units,
            recipe=recipe,
            rng=rng,
            progress=progress,
        )
    decoder = Decoder(domain, bins, table.spelling, table.layout)
    model = SeriesModel(
        decoder=replace(decoder, domain=table.domain, bins=bins[: len(table.domain.fields)]),
        mixture=classes,
        generator_weights=generator.weights(),
        noisy_rows=table.units,
        recipe=recipe.name,
        guarantee=Guarantee.of(ledger.plan, unit=unit),
        roles=roles,
        records=decoder,
        chain=chain,
        steering_weights=steersman.weights(),
        lengths=learned.lengths / learned.lengths.sum(),
    )
    notes = list(table.owner_notes)
    lengths = series.cells.map(lambda chunk: np.diff(chunk.unit_bounds()))
    if full := sum(lengths.each(lambda own: int((own == max_length).sum()))):
        notes.append(f"{full:,} series reach --max-length {max_length}, and end there.")
    if key is not None and (fixed := [n for n in series.fixed if n not in (key, series.clock)]):
        notes.append(f"Fixed within a series, or counting its records: {', '.join(fixed)}.")
    return Fitted(model, tuple(notes), None)


def _for_histograms(domain: Domain, fixed: Sequence[str], series: Chunk) -> Chunk:
    """A series votes for its first value of a fixed column, and has a gap for its first record."""
    cells, lengths = series.codes.copy(), np.diff(series.unit_bounds())
    firsts = np.cumsum(lengths) - lengths
    for index, field in enumerate(domain.fields):
        if field.names[0] in fixed:
            cells[:, index] = np.repeat(cells[firsts, index], lengths)
        elif field.names == (GAP,):
            cells[firsts, index] = cells[firsts + (lengths > 1), index]
    return Chunk(cells, series.units)


def _roles(
    name: str, series: CodedSeries, bins: list[FieldBins], key: str | None, max_length: int
) -> Roles:
    """From the noisy votes and bins alone."""
    fields, label = series.domain.fields, series.domain.schema.label
    changing = [i for i, field in enumerate(fields) if field.names[0] not in series.fixed]
    if not changing:
        raise InputError(
            f"cannot use {name}: by a noisy count no column changes within a series; give --series "
            "another column, or use --unit in its place"
        )

    def rank(index: int) -> tuple[bool, ...]:
        field = fields[index]
        is_category = isinstance(field, CategoryField) and not field.is_identifier
        is_dull = bins[index].size == 1 or field.names == (series.clock,)
        return label not in field.names, is_dull, not is_category, field.names != (GAP,)

    def variety(index: int) -> float:
        return float(entropy(bins[index].bin_counts() + 1e-9))

    # A field of one bin has nothing to model. A gap cannot lead, since first records have none.
    records = [i for i in changing if bins[i].size > 1 or fields[i].names == (GAP,)]
    leads = [i for i in records if fields[i].names != (GAP,)]
    # Failing that, one whose values are not used record by record.
    spare = [i for i, field in enumerate(fields) if i in changing or field.names == (key,)]
    leads = leads or [i for i in spare if i not in records][-1:]
    lead = min(leads, key=lambda index: (*rank(index), -variety(index)))
    records = [lead, *sorted(set(records) - {lead}, key=rank)]
    return Roles(
        key=key,
        max_length=max_length,
        clock=series.clock,
        fixed=series.fixed,
        counters=series.counters,
        rising=series.rising,
        attributes=tuple(sorted(set(range(len(fields))) - set(records), key=rank)),
        fields=tuple(records),
    )
