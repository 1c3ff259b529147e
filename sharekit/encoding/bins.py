"""Bins learned from one noisy histogram per field: the alphabet that models work in."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.special import ndtri

from sharekit.encoding.domain import CategoryField, Domain, Field, Ints, NumberField
from sharekit.ingest.schema import Schema
from sharekit.privacy.counts import Floats, NoisyCounts, noisy_histograms
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.records import MISSING, Codes, Records

STEP = "bins"

# The chance that noise alone passes for a value somewhere in a histogram.
_FALSE_VALUE_RATE = 0.002
BIN_SHARE = 0.04
SPIKE_SHARE = 0.012
MIN_BIN_STDS = 8.0
MAX_OCTAVES = 2.0


@dataclass(frozen=True)
class FieldBins:
    bin_of_cell: Codes
    """MISSING for a category too rare to be told from noise."""
    cell_counts: Floats
    """The denoised histogram, by which a bin is decoded."""

    @property
    def size(self) -> int:
        return int(self.bin_of_cell.max()) + 1

    def bin_counts(self) -> Floats:
        return np.bincount(self.bin_of_cell - MISSING, self.cell_counts).astype(float)[1:]

    def draw_cells(self, bins: NDArray[np.integer], rng: np.random.Generator) -> Ints:
        cells = np.empty(len(bins), np.int64)
        for index in range(self.size):
            rows, members = np.flatnonzero(bins == index), np.flatnonzero(self.bin_of_cell == index)
            counts = self.cell_counts[members]
            if counts.any():
                cells[rows] = rng.choice(members, len(rows), p=counts / counts.sum())
            else:
                cells[rows] = members[0]
        return cells


def to_bins(bins: list[FieldBins], cells: Codes) -> Codes:
    lookups = (np.append(field.bin_of_cell, np.int16(MISSING)) for field in bins)
    return np.column_stack([lookup[codes] for lookup, codes in zip(lookups, cells.T, strict=True)])


def learn_bins(
    ledger: Ledger, domain: Domain, cells: Records, noisy_rows: int
) -> tuple[list[FieldBins], list[NoisyCounts]]:
    """Each field's bins, and the noisy histograms that they came from."""
    # A fine grid shows exact common values, but only a coarse one shows a thin spread.
    fine = {
        index: np.append(field.coarse_cells, MISSING).astype(np.int16)
        for index, field in enumerate(domain.fields)
        if isinstance(field, NumberField) and field.coarse_cells[-1] + 1 < field.size
    }
    histograms = noisy_histograms(
        ledger,
        STEP,
        cells.map(lambda c: np.column_stack([c, *(coarse[c[:, i]] for i, coarse in fine.items())])),
        sizes=[f.size for f in domain.fields] + [int(c.max()) + 1 for c in fine.values()],
        weights=[_weight(field) for field in domain.fields] + [1.0] * len(fine),
    )
    coarse_histograms = dict(zip(fine, histograms[len(domain.fields) :], strict=True))
    bins = []
    for index, (field, noisy) in enumerate(zip(domain.fields, histograms, strict=False)):
        if isinstance(field, NumberField):
            counts = _denoise_ordered(field, coarse_histograms.get(index, noisy), noisy_rows)
            if index in fine:
                counts = _refine(field, counts, noisy)
            bins.append(FieldBins(_merge_cells(field, counts, noisy.noise_std, noisy_rows), counts))
        else:
            kept = _stands_out(noisy)
            if domain.schema.label in field.names:
                kept |= _attack_names_in_use(domain.schema, field, noisy)
            kept[noisy.counts.argmax()] = True
            bin_of_cell = np.where(kept, kept.cumsum() - 1, MISSING).astype(np.int16)
            bins.append(FieldBins(bin_of_cell, np.maximum(noisy.counts, 0) * kept))
    return bins, histograms


def _weight(field: Field) -> float:
    if isinstance(field, CategoryField):
        # A category that the noise hides is lost outright, and long lists hold rare ones.
        return 3.0 if field.size > 16 else 1.5
    return 1.0 if field.size > 4 else 0.4


def _threshold(noisy: NoisyCounts) -> float:
    return float(-ndtri(_FALSE_VALUE_RATE / len(noisy.counts)) * noisy.noise_std)


def _stands_out(noisy: NoisyCounts) -> NDArray[np.bool_]:
    return noisy.counts > _threshold(noisy) + 1


def _attack_names_in_use(
    schema: Schema, field: CategoryField, noisy: NoisyCounts
) -> NDArray[np.bool_]:
    """All attack names, or all family names, whichever the file uses.

    Rare ones keep a bin, since the traffic classes measure them again, pooled and more precisely.
    """
    labels = np.array(field.vocabularies[0])
    is_family = np.isin(labels, list(schema.families))
    is_name = np.isin(labels, [name for names in schema.families.values() for name in names])
    clear = noisy.counts * _stands_out(noisy)
    forms = [is_name & ~is_family, is_family & ~is_name]
    form = max(forms, key=lambda members: clear[members].sum())
    return form & (clear[form].sum() > 0)


def _denoise_ordered(field: NumberField, noisy: NoisyCounts, noisy_rows: int) -> Floats:
    """Keep the cells that stand out, and smooth the rest as far up as there is evidence of rows."""
    cells = np.arange(len(noisy.counts))
    thin = ~_stands_out(noisy)
    counts = noisy.counts * ~thin
    reach = max(cells[~thin], default=0) + _TAIL_CELLS
    for run_length in (4, 16):
        runs = cells // run_length
        totals = np.bincount(runs, noisy.counts * thin)[runs]
        found = totals > _threshold(noisy) * run_length**0.5 + 1
        reach = cells[found].max(initial=reach)
    if not field.is_exact_when_coarse:
        thin &= cells <= reach
    # Two estimates of the rows in thin cells, each as noisy as the number of cells that it adds up.
    summed, left_over = noisy.counts[thin].sum(), noisy_rows - counts.sum()
    common_cells = np.count_nonzero(counts) + 1
    summed_weight = common_cells / (common_cells + thin.sum())
    total = summed_weight * summed + (1 - summed_weight) * left_over
    smooth = gaussian_filter1d(noisy.counts * thin, SMOOTH_CELLS)
    shape = thin * np.maximum(smooth + OWN * noisy.counts - SOFT * noisy.noise_std, 0)
    if total > 0 and shape.any():
        counts += total * shape / shape.sum()
    return counts


_TAIL_CELLS = 8
SMOOTH_CELLS = 3.0
OWN = 0.3
SOFT = 0.2


def _refine(field: NumberField, coarse_counts: Floats, noisy: NoisyCounts) -> Floats:
    """Give the fine cells that stand out their own counts, and spread the rest evenly."""
    parents = field.coarse_cells
    spikes = noisy.counts * (_stands_out(noisy) & (coarse_counts[parents] > 0))
    rest = np.maximum(coarse_counts - np.bincount(parents, spikes), 0)
    others = spikes == 0
    counts: Floats = spikes + others * (rest / np.maximum(np.bincount(parents, others), 1))[parents]
    return counts


def _merge_cells(field: NumberField, counts: Floats, noise_std: float, noisy_rows: int) -> Codes:
    """Bins of about equal mass. The lowest value and other common ones stand alone."""
    least = max(MIN_BIN_STDS * noise_std, 0.0005 * noisy_rows)
    target = max(BIN_SHARE * noisy_rows, least)
    spike = max(SPIKE_SHARE * noisy_rows, least)
    octaves = np.log2(1 + field.edges)
    remaining = np.cumsum(counts[::-1])[::-1]
    starts_bin = np.zeros(field.size, dtype=bool)
    starts_bin[1:2] = True
    mass, first = 0.0, None
    for cell in np.flatnonzero(counts[1:]) + 1:
        if first is not None:
            too_wide = octaves[cell] - octaves[first] >= MAX_OCTAVES and mass >= least
            after_spike = counts[first] >= spike
            full = mass + counts[cell] / 2 >= target
            if (
                counts[cell] >= spike
                or after_spike
                or ((full or too_wide) and remaining[cell] >= least)
            ):
                starts_bin[cell], mass, first = True, 0.0, None
        first = cell if first is None else first
        mass += counts[cell]
    return starts_bin.cumsum().astype(np.int16)
