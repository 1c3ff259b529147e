"""The stages of synthesis, in the order in which they spend the budget."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sharekit.encoding.bins import choose_bins, to_bins
from sharekit.encoding.common_values import find_common_values
from sharekit.encoding.decode import Decoder
from sharekit.encoding.domain import Domain
from sharekit.encoding.encode import encode
from sharekit.encoding.histograms import measure_histograms
from sharekit.encoding.learn import Learned, close_schema
from sharekit.encoding.rows import PrivateRows
from sharekit.encoding.spelling import count_ballots
from sharekit.encoding.votes import vote_on_types
from sharekit.errors import InputError
from sharekit.ingest.columns import Timestamp
from sharekit.privacy.counts import noisy_row_count, noisy_unit_count
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.records import Records
from sharekit.privacy.statement import Guarantee
from sharekit.progress import Progress
from sharekit.synth.alphabet import MAX_WIDTH, Alphabet
from sharekit.synth.classes import Mixture, fit_classes
from sharekit.synth.label_groups import group_labels
from sharekit.synth.model import Model
from sharekit.synth.model_file import MAX_ROWS
from sharekit.synth.recipes import COUNT_STEP, UNIT_SIZE_STEP, Recipe

MAX_COLUMNS = 256
# Below this many standard deviations of a step's noise, even the commonest values drown.
_MIN_UNITS_IN_COUNT_STDS = 20
_MIN_UNITS_IN_VOTE_STDS = 10
_MIN_UNITS = 50
_LISTED_MISFITS = 8


@dataclass(frozen=True)
class Fitted:
    model: Model
    owner_notes: tuple[str, ...]
    discriminator_scores: Callable[[PrivateRows], NDArray[np.float64]] | None
    """How real the trained discriminator finds other rows. No release or model holds it."""


def fit(ledger: Ledger, rows: PrivateRows, recipe: Recipe, progress: Progress) -> Fitted:
    bare_rows = rows.records(np.empty((len(rows.units), 0), np.int8))
    units = noisy_unit_count(ledger, COUNT_STEP, bare_rows)
    least = max(_MIN_UNITS_IN_COUNT_STDS * ledger.step(COUNT_STEP).noise_multiplier, _MIN_UNITS)
    _require_units(rows, units, least if recipe.refuses_few_units else 1)
    learned = Learned(rows.schema, ())
    thousands: tuple[int, ...] = ()
    if rows.schema.is_open:
        progress("Learning the columns", 0, 1)
        verdict = vote_on_types(ledger, rows, units)
        _require_units(rows, units, _MIN_UNITS_IN_VOTE_STDS * verdict.noise_std)
        common = find_common_values(ledger, rows, verdict)
        learned, thousands = close_schema(rows.schema, verdict, common, units), verdict.thousands
        progress("Learning the columns", 1, 1)

    domain = Domain(learned.schema)
    encoded = encode(rows, domain, thousands)
    spelling, fits_schema = count_ballots(ledger, domain.schema, encoded.ballots)
    if not fits_schema:
        # A noisy vote decided to refuse; only the explanation, for the owner, uses exact counts.
        raise InputError(
            f"cannot use {rows.name}: too many of its lines do not fit its columns or its schema "
            f"({rows.schema.name}). {' '.join([*rows.text.notes(), *encoded.notes][:3])} Mend "
            "them, or pass --schema none to learn the columns (see docs/schemas.md)"
        )
    histograms = measure_histograms(ledger, domain, encoded.cells, units)
    bins = choose_bins(domain, histograms, units)
    alphabet = Alphabet([field.size for field in bins])
    if alphabet.width > MAX_WIDTH:
        raise InputError(
            f"cannot use {rows.name}: its columns need {alphabet.width:,} bins and the limit is "
            f"{MAX_WIDTH:,}; leave out the columns with the most values"
        )
    records = encoded.cells.map(lambda cells: to_bins(bins, cells))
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

    # TensorFlow takes seconds to load, so every refusal comes first.
    from sharekit.synth.adversarial import train
    from sharekit.synth.generator import Generator

    generator = Generator(alphabet, mixture, domain.attribute_count, rng)
    score = None
    if recipe.adversarial_share:
        score = train(
            ledger,
            records,
            generator,
            alphabet=alphabet,
            mixture=mixture,
            attribute_count=domain.attribute_count,
            noisy_rows=units,
            recipe=recipe,
            rng=rng,
            progress=progress,
        )
    model = Model(
        decoder=Decoder(domain, bins, spelling, rows.layout),
        mixture=mixture,
        generator_weights=generator.weights(),
        noisy_rows=_output_rows(ledger, rows, bare_rows, units),
        recipe=recipe.name,
        guarantee=Guarantee.of(ledger.plan, unit=rows.unit),
    )
    notes = [*encoded.notes[:_LISTED_MISFITS], *learned.notes]
    if len(encoded.notes) > _LISTED_MISFITS:
        more = len(encoded.notes) - _LISTED_MISFITS
        notes.insert(_LISTED_MISFITS, f"The like holds for fewer values in {more} more case(s).")
    notes += [
        f"{name}: its dates could have the day or the month first, and were read as "
        f"{column.format}. If that is wrong, give its format in a schema."
        for name, column in domain.schema.columns.items()
        if isinstance(column, Timestamp) and rows.parsed[name].has_doubtful_dates
    ]
    if units < 20 * least:
        notes.append(
            f"These are few {_plural(rows)} for this budget, so only common patterns will be right."
        )
    if ledger.plan.spent and ledger.plan.spent.delta * units > 1:
        notes.append(
            f"Delta exceeds one over the number of {_plural(rows)}; a smaller --delta is advisable."
        )

    def discriminator_scores(others: PrivateRows) -> NDArray[np.float64]:
        assert score is not None
        chunks = encode(others, domain, thousands).cells
        return np.concatenate([score(to_bins(bins, chunk.codes)) for chunk in chunks])

    return Fitted(model, tuple(notes), discriminator_scores if score else None)


def _output_rows(ledger: Ledger, rows: PrivateRows, records: Records, noisy_units: int) -> int:
    if rows.unit_column is None:
        return noisy_units
    return min(max(noisy_row_count(ledger, UNIT_SIZE_STEP, records), noisy_units), MAX_ROWS)


def _plural(rows: PrivateRows) -> str:
    return "rows" if rows.unit_column is None else f"values of {rows.unit_column}"


def _require_units(rows: PrivateRows, noisy_units: int, least: float) -> None:
    if noisy_units < least:
        unread = " ".join(rows.text.notes()) if rows.unread_lines > len(rows.units) else ""
        raise InputError(
            f"cannot use {rows.name}: too few {_plural(rows)} for this privacy budget, which "
            f"needs about {math.ceil(least):,} by a noisy count; give more rows or a larger "
            f"epsilon. {unread}".rstrip(". ")
        )
