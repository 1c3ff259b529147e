"""The stages of synthesis, in the order in which they spend the budget."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sharekit.encoding.bins import binned
from sharekit.encoding.decode import Decoder
from sharekit.encoding.encode import encode
from sharekit.encoding.rows import PrivateRows
from sharekit.privacy.counts import noisy_row_count
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.records import Records, keep_chunk
from sharekit.privacy.statement import Guarantee
from sharekit.progress import Progress
from sharekit.synth.alphabet import Alphabet
from sharekit.synth.classes import Mixture, fit_classes
from sharekit.synth.label_groups import group_labels
from sharekit.synth.model import Model
from sharekit.synth.model_file import MAX_ROWS
from sharekit.synth.prepare import measure_bins, prepare
from sharekit.synth.recipes import UNIT_SIZE_STEP, Recipe

MAX_COLUMNS = 256


@dataclass(frozen=True)
class Fitted:
    model: Model
    owner_notes: tuple[str, ...]
    discriminator_scores: Callable[[PrivateRows], NDArray[np.float64]] | None
    """How real the trained discriminator finds other rows. No release or model holds it."""


def fit(ledger: Ledger, rows: PrivateRows, recipe: Recipe, progress: Progress) -> Fitted:
    table = prepare(ledger, rows, recipe, progress)
    domain, units = table.domain, table.units
    histograms, bins = measure_bins(ledger, table, domain, table.cells)
    alphabet = Alphabet([field.size for field in bins])
    records = binned(bins, table.cells).kept(keep_chunk)
    marginals = alphabet.normalise(np.concatenate([field.bin_counts() for field in bins]) + 1e-3)
    # This generator starts weights and splits, and draws fakes. No guarantee rests on it.
    rng = np.random.default_rng()
    if recipe.class_share:
        is_word = [getattr(domain.schema.columns[f.names[0]], "open", False) for f in domain.fields]
        mixture = fit_classes(
            ledger,
            records,
            alphabet=alphabet,
            marginals=marginals,
            labels=group_labels(domain, bins[0], histograms[0]),
            is_word=np.repeat(is_word, alphabet.sizes),
            rng=rng,
            progress=progress,
        )
    else:
        mixture = Mixture(np.array([float(units)]), marginals[None])
    noisy_rows = _output_rows(ledger, rows, table.cells, units)

    # TensorFlow takes seconds to load, so every refusal comes first.
    from sharekit.synth.adversarial import train
    from sharekit.synth.forger import RowForger
    from sharekit.synth.generator import Generator

    generator = Generator(alphabet, mixture, domain.attribute_count, rng)
    score = None
    if recipe.adversarial_share:
        forger = RowForger(generator, alphabet, mixture, domain.attribute_count)
        score = train(
            ledger, records, forger, noisy_units=units, recipe=recipe, rng=rng, progress=progress
        )
    model = Model(
        decoder=Decoder(domain, bins, table.spelling, table.layout),
        mixture=mixture,
        generator_weights=generator.weights(),
        noisy_rows=noisy_rows,
        recipe=recipe.name,
        guarantee=Guarantee.of(ledger.plan, unit=rows.unit),
    )

    def discriminator_scores(others: PrivateRows) -> NDArray[np.float64]:
        assert score is not None
        chunks = binned(bins, encode(others, domain, table.thousands).cells)
        return np.concatenate([score(block.codes) for chunk in chunks for block in chunk.blocks()])

    return Fitted(model, table.owner_notes, discriminator_scores if score else None)


def _output_rows(ledger: Ledger, rows: PrivateRows, records: Records, noisy_units: int) -> int:
    if rows.unit_column is None:
        return noisy_units
    return min(max(noisy_row_count(ledger, UNIT_SIZE_STEP, records), noisy_units), MAX_ROWS)
