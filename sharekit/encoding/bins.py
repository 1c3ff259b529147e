"""Bins, chosen from the noisy histograms: the alphabet that models work in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sharekit.encoding.domain import CategoryField, Domain, Ints, NumberField
from sharekit.encoding.histograms import Histogram, Mask
from sharekit.ingest.schema import Schema
from sharekit.privacy.counts import Floats
from sharekit.privacy.records import MISSING, Codes, Records

# As shares of the rows: the usual bin, the smallest, and a value that always gets its own.
BIN_SHARE = 0.033
MIN_BIN_SHARE = 0.0004
COMMON_SHARE = 0.012
MIN_BIN_STDS = 4.0
MAX_PEAKS = 48
TIME_BIN_SHARE = 0.1
# Training time grows with the square of the number of bins.
USUAL_WIDTH = 800


@dataclass(frozen=True)
class FieldBins:
    bin_of_cell: NDArray[np.int16]
    """MISSING for a category or sentinel too rare to be told from noise."""
    cell_counts: Floats
    """The denoised histogram, by which a bin is decoded."""

    @property
    def size(self) -> int:
        return int(self.bin_of_cell.max()) + 1

    def bin_counts(self) -> Floats:
        return np.bincount(self.bin_of_cell - MISSING, self.cell_counts).astype(float)[1:]

    def draw_cells(self, bins: Ints, rng: np.random.Generator) -> Ints:
        members, ends = self._lottery
        first, last = (
            np.searchsorted(ends, np.arange(self.size), "right"),
            np.searchsorted(ends, np.arange(self.size) + 1),
        )
        picks, rows = first[bins], np.flatnonzero((first < last)[bins])
        found = np.searchsorted(ends, bins[rows] + rng.random(len(rows)), "right")
        picks[rows] = np.minimum(found, last[bins[rows]])
        return members[picks]

    @cached_property
    def _lottery(self) -> tuple[Ints, Floats]:
        """The cells, bin by bin. Those of bin b share the stretch from b to b + 1, by count."""
        members, ends = [], []
        for index in range(self.size):
            own = np.flatnonzero(self.bin_of_cell == index)
            counts = self.cell_counts[own]
            sums = counts[counts > 0].cumsum() if counts.any() else np.ones(1)
            members.append(own[counts > 0] if counts.any() else own[:1])
            ends.append(index + sums / sums[-1])
        return np.concatenate(members), np.concatenate(ends)


def binned(bins: list[FieldBins], cells: Records) -> Records:
    lookups = [np.append(field.bin_of_cell, np.int16(MISSING)) for field in bins]

    def to_bins(codes: Codes) -> Codes:
        return np.column_stack([own[column] for own, column in zip(lookups, codes.T, strict=True)])

    return cells.map(lambda chunk: chunk.recoded(to_bins))


def choose_bins(domain: Domain, histograms: list[Histogram], noisy_rows: int) -> list[FieldBins]:
    """As fine as the noise allows, but coarser where a wide table would need too many."""
    for coarseness in 1.3 ** np.arange(14):
        bins = [
            _number_bins(field, histogram, noisy_rows, coarseness)
            if isinstance(field, NumberField)
            else _category_bins(domain.schema, field, histogram, coarseness)
            for field, histogram in zip(domain.fields, histograms, strict=True)
        ]
        if sum(field.size for field in bins) <= USUAL_WIDTH:
            break
    return bins


def _category_bins(
    schema: Schema, field: CategoryField, histogram: Histogram, coarseness: float
) -> FieldBins:
    kept = histogram.distinct.copy()
    if field.names == (schema.label,):
        kept |= _attack_labels_in_use(schema, field.vocabularies[0], histogram)
    if len(field.names) == 1:
        learned = getattr(schema.columns[field.names[0]], "learned", ())
        kept |= np.isin(field.vocabularies[0], learned) & (histogram.counts > histogram.noise_std)
    most = max(int(USUAL_WIDTH / coarseness**2), MAX_PEAKS)
    kept[np.argsort(-histogram.counts * kept, kind="stable")[most:]] &= kept.sum() <= most
    kept[histogram.counts.argmax()] = True
    bin_of_cell = np.where(kept, kept.cumsum() - 1, MISSING).astype(np.int16)
    return FieldBins(bin_of_cell, np.maximum(histogram.counts, 0) * kept)


def _number_bins(
    field: NumberField, histogram: Histogram, noisy_rows: int, coarseness: float
) -> FieldBins:
    cut, counts = field.grid_size, histogram.counts.copy()
    grid = Histogram(counts[:cut], histogram.noise_std, histogram.distinct[:cut])
    first_cells = np.append(
        _merge_cells(field, grid, noisy_rows, coarseness), np.arange(cut, field.size)
    )
    if not counts.any():
        counts[field.cells_of(np.array(field.origin))] = 1
    # A bin that holds no rows would be decoded to a value that the column never has.
    kept = np.bincount(first_cells, counts)[first_cells] > 0
    kept[:cut] |= not field.is_universal
    bin_of_cell = np.full(field.size, MISSING, np.int16)
    bin_of_cell[kept] = np.unique(first_cells[kept], return_inverse=True)[1]
    return FieldBins(bin_of_cell, counts)


def _attack_labels_in_use(schema: Schema, labels: tuple[str, ...], histogram: Histogram) -> Mask:
    """All attack names, or all family names, whichever the file uses.

    Rare ones keep a bin, since the traffic classes measure them again, pooled and more precisely.
    """
    is_family = np.isin(labels, list(schema.families))
    is_name = np.isin(labels, [name for names in schema.families.values() for name in names])
    clear = histogram.counts * histogram.distinct
    form = max(is_name & ~is_family, is_family & ~is_name, key=lambda form: clear[form].sum())
    return form & bool(clear[form].any())


def _merge_cells(
    field: NumberField, histogram: Histogram, noisy_rows: int, coarseness: float
) -> Ints:
    """For each cell, the first of its bin.

    Bins are runs of about equal mass, narrower in long tails. Peaks get bins of their own.
    """
    counts = histogram.counts
    least = max(MIN_BIN_STDS * histogram.noise_std, MIN_BIN_SHARE * noisy_rows) * coarseness
    usual = (TIME_BIN_SHARE if field.is_even else BIN_SHARE) * coarseness * noisy_rows
    is_common = counts >= usual * COMMON_SHARE / BIN_SHARE
    # An attack often has one exact size, which must not be blurred into its neighbours.
    is_peak = (counts >= least) & (histogram.distinct | (is_common & (not field.is_even)))
    is_peak[np.argsort(-counts * is_peak, kind="stable")[int(MAX_PEAKS / coarseness) :]] = False
    is_peak[field.cells_of(np.array(field.origin))] |= not field.is_even

    rest = counts * ~is_peak
    remaining = np.cumsum(rest[::-1])[::-1]
    first_cells = np.full(len(counts), is_peak.argmin())
    mass, lowest = 0.0, 0
    for cell in np.flatnonzero(rest).tolist():
        ends = field.edges[[lowest, cell]] - field.origin
        doubled = not field.is_even and ends[1] - ends[0] > coarseness**2 * abs(ends).min()
        full = mass + rest[cell] / 2 >= usual
        if (full or doubled) and min(mass, remaining[cell]) >= least:
            first_cells[cell:], mass = cell, 0.0
        lowest = lowest if mass else cell
        mass += rest[cell]
    first_cells[is_peak] = np.flatnonzero(is_peak)
    return first_cells
