"""The stages of synthesis, in the order in which they spend the budget."""

import math

import numpy as np

from sharekit.encoding.bins import choose_bins, to_bins
from sharekit.encoding.decode import Decoder
from sharekit.encoding.domain import Domain
from sharekit.encoding.encode import EncodedTable
from sharekit.encoding.histograms import measure_histograms
from sharekit.encoding.spelling import count_ballots
from sharekit.errors import InputError
from sharekit.ingest.table import Table
from sharekit.privacy.counts import noisy_unit_count
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.statement import Guarantee
from sharekit.progress import Progress
from sharekit.synth.alphabet import MAX_WIDTH, Alphabet
from sharekit.synth.classes import Mixture, fit_classes
from sharekit.synth.label_groups import group_labels
from sharekit.synth.model import Model
from sharekit.synth.recipes import COUNT_STEP, Recipe

# Below this many standard deviations of the count's noise, even the commonest values drown.
_MIN_ROWS_IN_STDS = 20
_MIN_ROWS = 50


def rows_needed(ledger: Ledger) -> int:
    count_std = ledger.step(COUNT_STEP).noise_multiplier
    return max(math.ceil(_MIN_ROWS_IN_STDS * count_std), _MIN_ROWS)


def fit(
    ledger: Ledger,
    table: Table,
    domain: Domain,
    encoded: EncodedTable,
    recipe: Recipe,
    progress: Progress,
) -> Model:
    noisy_rows = noisy_unit_count(ledger, COUNT_STEP, encoded.cells)
    spelling, fits_schema = count_ballots(ledger, table.schema, encoded.ballots)
    least_rows = rows_needed(ledger)
    if noisy_rows < least_rows or not fits_schema:
        raise _refusal(table, encoded, least_rows, fits_schema=fits_schema)

    histograms = measure_histograms(ledger, domain, encoded.cells, noisy_rows)
    bins = choose_bins(domain, histograms, noisy_rows)
    alphabet = Alphabet([field.size for field in bins])
    if alphabet.width > MAX_WIDTH:
        raise InputError(
            f"cannot use {table.name}: its columns need {alphabet.width:,} bins and the limit is "
            f"{MAX_WIDTH:,}; leave out the columns with the most values"
        )
    records = encoded.cells.map(lambda cells: to_bins(bins, cells))
    marginals = alphabet.normalise(np.concatenate([field.bin_counts() for field in bins]) + 1e-3)
    # This generator starts weights and splits, and draws fakes. No guarantee rests on it.
    rng = np.random.default_rng()
    if recipe.class_share:
        mixture = fit_classes(
            ledger,
            records,
            alphabet=alphabet,
            marginals=marginals,
            labels=group_labels(table.schema, bins[0], histograms[0]),
            rng=rng,
            progress=progress,
        )
    else:
        mixture = Mixture(np.array([float(noisy_rows)]), marginals[None])

    # TensorFlow takes seconds to load, so every refusal comes first.
    from sharekit.synth.adversarial import train
    from sharekit.synth.generator import Generator

    generator = Generator(alphabet, mixture, domain.attribute_count, rng)
    if recipe.adversarial_share:
        train(
            ledger,
            records,
            generator,
            alphabet=alphabet,
            mixture=mixture,
            attribute_count=domain.attribute_count,
            noisy_rows=noisy_rows,
            recipe=recipe,
            rng=rng,
            progress=progress,
        )
    return Model(
        decoder=Decoder(domain, bins, spelling, table.layout),
        mixture=mixture,
        generator_weights=generator.weights(),
        noisy_rows=noisy_rows,
        recipe=recipe.name,
        guarantee=Guarantee.of(ledger.plan, unit="one row"),
    )


def _refusal(
    table: Table, encoded: EncodedTable, least_rows: int, *, fits_schema: bool
) -> InputError:
    """Noisy counts decided to refuse; only the explanation, for the owner, uses exact ones."""
    found = encoded.findings
    unusable = found.broken_lines + found.rows_left_out
    if fits_schema and 2 * unusable <= found.rows + found.broken_lines:
        return InputError(
            f"cannot use {table.name}: too few rows for this privacy budget, which needs about "
            f"{least_rows:,} by a noisy count; give more rows or a larger epsilon"
        )
    return InputError(
        f"cannot use {table.name}: too many of its rows do not fit the schema {table.schema.name}. "
        f"{' '.join(found.notes()[:3])} Give the table with its original values, or describe it "
        "in a --schema file (see docs/schemas.md)"
    )
