"""The first stages of any synthesis: the count of units, the domain, the spelling and the bins."""

import math
from dataclasses import dataclass

import numpy as np

from sharekit.encoding.bins import FieldBins, choose_bins
from sharekit.encoding.common_values import find_common_values
from sharekit.encoding.domain import Domain
from sharekit.encoding.encode import encode
from sharekit.encoding.histograms import Histogram, measure_histograms
from sharekit.encoding.learn import Learned, close_schema
from sharekit.encoding.rows import PrivateRows
from sharekit.encoding.series import with_exact_codes
from sharekit.encoding.spelling import Spelling, count_ballots
from sharekit.encoding.votes import vote_on_types
from sharekit.errors import InputError
from sharekit.ingest.columns import Timestamp
from sharekit.ingest.layout import Layout
from sharekit.privacy.counts import noisy_unit_count
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.records import Chunk, Records
from sharekit.progress import Progress
from sharekit.synth.alphabet import MAX_WIDTH
from sharekit.synth.recipes import COUNT_STEP, Recipe

# Below this many standard deviations of a step's noise, even the commonest values drown.
_MIN_UNITS_IN_COUNT_STDS = 20
_MIN_SERIES_IN_COUNT_STDS = 50
_MIN_UNITS_IN_VOTE_STDS = 10
_MIN_UNITS = 50
_AMPLE_STDS = 400
_LISTED_MISFITS = 8


@dataclass(frozen=True)
class Prepared:
    name: str
    layout: Layout
    units: int
    """By a noisy count."""
    domain: Domain
    thousands: tuple[int, ...]
    spelling: Spelling
    cells: Records
    """Private."""
    owner_notes: tuple[str, ...]


def prepare(
    ledger: Ledger,
    rows: PrivateRows,
    recipe: Recipe,
    progress: Progress,
    *,
    series: str | None = None,
) -> Prepared:
    """`series` is what messages call the units, if they are series."""
    plural = series or ("rows" if rows.unit_column is None else f"values of {rows.unit_column}")
    bare_rows = rows.parts.map(
        lambda part: Chunk(np.empty((len(part.units), 0), np.int8), part.units)
    )
    units = noisy_unit_count(ledger, COUNT_STEP, bare_rows)
    stds = _MIN_SERIES_IN_COUNT_STDS if series else _MIN_UNITS_IN_COUNT_STDS
    least = max(stds * ledger.step(COUNT_STEP).noise_multiplier, _MIN_UNITS)
    _require_units(rows, plural, units, least if recipe.refuses_few_units else 1)
    learned = Learned(rows.schema, ())
    thousands: tuple[int, ...] = ()
    if rows.schema.is_open:
        progress("Learning the columns", 0, 2)
        verdict = vote_on_types(ledger, rows, units)
        _require_units(rows, plural, units, _MIN_UNITS_IN_VOTE_STDS * verdict.noise_std)
        progress("Learning the columns", 1, 2)
        common = find_common_values(ledger, rows, verdict, units)
        learned, thousands = close_schema(rows.schema, verdict, common, units), verdict.thousands
        progress("Learning the columns", 2, 2)

    domain = Domain(with_exact_codes(learned.schema) if series else learned.schema)
    progress("Encoding", 0, 1)
    encoded = encode(rows, domain, thousands)
    progress("Encoding", 1, 1)
    spelling, fits_schema = count_ballots(ledger, domain.schema, encoded.ballots)
    if not fits_schema:
        # A noisy vote decided to refuse; only the explanation, for the owner, uses exact counts.
        raise InputError(
            f"cannot use {rows.name}: too many of its lines do not fit its columns or its schema "
            f"({rows.schema.name}). {' '.join([*rows.lines.notes(), *encoded.notes][:3])} Mend "
            "them, or pass --schema none to learn the columns (see docs/schemas.md)"
        )
    notes = [*encoded.notes[:_LISTED_MISFITS], *learned.notes]
    if len(encoded.notes) > _LISTED_MISFITS:
        more = len(encoded.notes) - _LISTED_MISFITS
        notes.insert(_LISTED_MISFITS, f"The like holds for fewer values in {more} more case(s).")
    notes += [
        f"{name}: its dates could have the day or the month first, and were read as "
        f"{column.format}. If that is wrong, give its format in a schema."
        for name, column in domain.schema.columns.items()
        if isinstance(column, Timestamp) and name in encoded.doubtful_dates
    ]
    if units < _AMPLE_STDS / stds * least:
        notes.append(
            f"These are few {plural} for this budget, so only common patterns will be right."
        )
    if ledger.plan.spent and ledger.plan.spent.delta * units > 1:
        notes.append(
            f"Delta exceeds one over the number of {plural}; a smaller --delta is advisable."
        )
    return Prepared(
        rows.name, rows.layout, units, domain, thousands, spelling, encoded.cells, tuple(notes)
    )


def measure_bins(
    ledger: Ledger, table: Prepared, domain: Domain, cells: Records
) -> tuple[list[Histogram], list[FieldBins]]:
    histograms = measure_histograms(ledger, domain, cells, table.units)
    bins = choose_bins(domain, histograms, table.units)
    if (width := sum(field.size for field in bins)) > MAX_WIDTH:
        raise InputError(
            f"cannot use {table.name}: its columns need {width:,} bins and the limit is "
            f"{MAX_WIDTH:,}; leave out the columns with the most values"
        )
    return histograms, bins


def _require_units(rows: PrivateRows, plural: str, noisy_units: int, least: float) -> None:
    if noisy_units < least:
        unread = (
            " ".join(rows.lines.notes())
            if rows.unread_lines > rows.lines.records - rows.lines.damaged
            else ""
        )
        raise InputError(
            f"cannot use {rows.name}: too few {plural} for this privacy budget, which "
            f"needs about {math.ceil(least):,} by a noisy count; give more data or a larger "
            f"epsilon. {unread}".rstrip(". ")
        )
