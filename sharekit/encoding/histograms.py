"""One noisy histogram per field, and what can be believed of it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation, gaussian_filter1d, median_filter
from scipy.special import ndtri

from sharekit.encoding.domain import CategoryField, Domain, Field, Ints, NumberField
from sharekit.encoding.universal import NAMED_STDS, denoise_universal
from sharekit.privacy.counts import Floats, NoisyCounts, noisy_histograms
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.records import MISSING, Codes, Records

STEP = "bins"

# The chance that noise alone passes for a value somewhere in one histogram.
_FALSE_VALUE_RATE = 0.002
# How far a long range's tail may reach past its last clear value: one doubling.
_TAIL_CELLS = 8
_SMOOTHING_CELLS = 3.0
_PEAK_RATIO = 4.0
_MAX_STRATA = 16

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Histogram:
    counts: Floats
    """Denoised for a number; for a category, just as released."""
    noise_std: float
    distinct: Mask
    """Categories that stand out of the noise, or numbers that tower over their neighbours."""


def measure_histograms(
    ledger: Ledger, domain: Domain, cells: Records, noisy_rows: int
) -> list[Histogram]:
    """Numbers are counted on the coarse grid, which shows a thin spread.

    Those with a fine grid are counted on that too, by attack family, to find exact sizes that
    mark an attack. A row is in one family, so telling them apart costs nothing.
    """
    fields = domain.fields
    fine = [
        index
        for index, field in enumerate(fields)
        if isinstance(field, NumberField) and field.coarse_cells[-1] + 1 < field.size
    ]
    coarse = [f.coarse_cells if isinstance(f, NumberField) else np.arange(f.size) for f in fields]
    strata = _strata(domain)

    def recode(codes: Codes) -> Codes:
        columns = [lookup[column] for lookup, column in zip(coarse, codes.T, strict=True)]
        columns += [strata[codes[:, 0]] * fields[index].size + codes[:, index] for index in fine]
        present = np.hstack([codes, codes[:, fine]]) != MISSING
        return np.where(present, np.column_stack(columns), MISSING).astype(np.int32)

    stratum_count = int(strata.max()) + 1
    sizes = [int(lookup[-1]) + 1 for lookup in coarse]
    weights = list(map(_weight, fields))
    released = noisy_histograms(
        ledger,
        STEP,
        cells.map(lambda chunk: chunk.recoded(recode)),
        sizes=sizes + [stratum_count * fields[index].size for index in fine],
        weights=weights + [2.5 if fields[index].size > 1_024 else 1.0 for index in fine],
    )
    by_stratum = dict(zip(fine, released[len(fields) :], strict=True))
    histograms = []
    for index, (field, noisy) in enumerate(zip(fields, released, strict=False)):
        if isinstance(field, CategoryField):
            histograms.append(Histogram(noisy.counts, noisy.noise_std, _stands_out(noisy)))
            continue
        cut = len(noisy.counts) - len(field.column.sentinels)
        grid = NoisyCounts(noisy.counts[:cut], noisy.noise_std)
        sentinels = noisy.counts[cut:] * (noisy.counts[cut:] > NAMED_STDS * noisy.noise_std + 1)
        if field.is_universal:
            counts, is_named, clear = denoise_universal(field, grid, noisy_rows - sentinels.sum())
            peaks = is_named | (clear & _towers(counts))
        else:
            counts = _denoise_ordered(field, grid, noisy_rows - sentinels.sum())
            peaks = _towers(counts)
        counts, peaks = np.append(counts, sentinels), np.append(peaks, sentinels > 0)
        if index in by_stratum:
            counts, peaks = _refine(field, counts, by_stratum[index])
        histograms.append(Histogram(counts, noisy.noise_std, peaks))
    return histograms


def _strata(domain: Domain) -> Ints:
    """For each cell of the first field, a public group: its attack family, if it is a label."""
    schema = domain.schema
    if schema.label is None:
        return np.zeros(domain.fields[0].size, np.int64)
    families = [schema.family_of(label) for label in schema.vocabulary(schema.label)]
    return np.unique(families, return_inverse=True)[1][domain.cell_labels] % _MAX_STRATA


def _weight(field: Field) -> float:
    if isinstance(field, CategoryField) and field.is_identifier:
        return 0.4
    if isinstance(field, CategoryField):
        # A category that the noise hides is lost outright, and long lists hold rare ones.
        return 3.0 if field.size > 16 else 1.5
    return 1.0 if field.size > 4 else 0.4


def _threshold(noisy: NoisyCounts) -> float:
    return float(-ndtri(_FALSE_VALUE_RATE / len(noisy.counts)) * noisy.noise_std)


def _stands_out(noisy: NoisyCounts) -> Mask:
    # One more, so that a single row is not enough even where there is next to no noise.
    return np.greater(noisy.counts, _threshold(noisy) + 1)


def _towers(counts: Floats) -> Mask:
    around = median_filter(counts, 9, mode="mirror", axes=[-1])
    return np.asarray(counts > _PEAK_RATIO * np.maximum(around, 0))


def _denoise_ordered(field: NumberField, noisy: NoisyCounts, noisy_rows: float) -> Floats:
    """Keep the cells that stand out, and smooth the rest as far out as rows are evident."""
    cells = np.arange(len(noisy.counts))
    thin = ~_stands_out(noisy)
    counts = noisy.counts * ~thin
    if not field.is_exact_when_coarse:
        origin = field.coarse_cells[field.cells_of(np.array(field.origin))]
        evident = binary_dilation(~thin | (cells == origin), iterations=_TAIL_CELLS)
        for run_length in (4, 16):
            runs = cells // run_length
            totals = np.bincount(runs, noisy.counts * thin)[runs]
            evident |= totals > (_threshold(noisy) + 1) * run_length**0.5
        thin &= (cells[evident][0] <= cells) & (cells <= cells[evident][-1])

    # Two estimates of the rows in thin cells, each as noisy as the number of cells it adds up.
    summed, left_over = noisy.counts[thin].sum(), noisy_rows - counts.sum()
    clear_cells = np.count_nonzero(counts) + 1
    total = np.average([summed, left_over], weights=[clear_cells, thin.sum()])
    smooth = gaussian_filter1d(noisy.counts * thin, _SMOOTHING_CELLS)
    shape = thin * np.maximum(smooth + 0.3 * noisy.counts - 0.2 * noisy.noise_std, 0)
    if total > 0 and shape.any():
        counts += total * shape / shape.sum()
    return counts


def _refine(field: NumberField, coarse_counts: Floats, noisy: NoisyCounts) -> tuple[Floats, Mask]:
    """Give the fine cells that stand out their own counts, and spread the rest evenly."""
    parents = field.coarse_cells
    by_stratum = noisy.counts.reshape(-1, field.size)
    clear = _stands_out(noisy).reshape(by_stratum.shape)
    spikes = (by_stratum * clear).sum(axis=0)
    rest = np.maximum(coarse_counts - np.bincount(parents, spikes), 0)
    others = spikes == 0
    # Where every cell of a parent stands out, they share what is left.
    others |= (np.bincount(parents, others) == 0)[parents]
    counts = spikes + others * (rest / np.bincount(parents, others))[parents]
    return counts, (clear & _towers(by_stratum)).sum(axis=0) > 0
