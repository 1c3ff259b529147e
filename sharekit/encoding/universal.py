"""What to believe of a noisy histogram on the universal grid, nearly all of which is empty."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from sharekit.encoding.domain import NumberField
from sharekit.ingest.patterns import Mask
from sharekit.privacy.counts import Floats, NoisyCounts

# In standard deviations of the noise: for a value that the schema names, for a cell or a run of
# cells between values that stand out, and for anything beyond them.
NAMED_STDS = 3.0
_INNER_CELL_STDS = 4.3
_INNER_RUN_STDS = 2.5
_OUTER_STDS = 5.3
_SMOOTHING_CELLS = 1.5
# Where over this share of the rows is unaccounted for, weaker evidence of their place will do.
_LOST_SHARE = 0.15
_SEARCH_STDS = 3.0


def denoise_universal(
    field: NumberField, noisy: NoisyCounts, noisy_rows: float
) -> tuple[Floats, Mask, Mask]:
    """Keep the cells that stand out, and smooth only the runs of cells that do so together.

    Gives the counts, the cells of named values that stand out, and all that do.
    """
    cells, std = np.arange(len(noisy.counts)), noisy.noise_std
    is_named = np.isin(cells, field.cells_of(field.exact_ticks))
    is_named &= noisy.counts > NAMED_STDS * std + 1
    clear = is_named | (noisy.counts > _OUTER_STDS * std + 1)
    # Runs end at the outermost clear values, and at one, since those are often limits.
    one = field.cells_of(np.array(field.origin + 10**field.column.decimals))
    lowest, highest = cells[clear][[0, -1]] if clear.any() else (0, 0)
    pieces = np.searchsorted(np.sort([lowest, highest + 1, one + 1]), cells, "right")

    def evident(stds: float, among: Mask) -> Mask:
        found = np.zeros(len(cells), bool)
        for length in (4, 16, 64):
            runs, rest = cells // length * 4 + pieces, among & ~found
            totals, sizes = np.bincount(runs, noisy.counts * rest), np.bincount(runs, rest)
            found |= rest & (totals > stds * std * np.sqrt(sizes) + 2)[runs]
        return found

    thin = evident(_OUTER_STDS, ~clear)
    for _ in range(3):
        lost = noisy_rows - noisy.counts[clear | thin].sum()
        if lost > _LOST_SHARE * noisy_rows:
            thin |= _likeliest_run(noisy, ~(clear | thin), lost)
    if (clear | thin).any():
        first, last = cells[clear | thin][[0, -1]]
        inner = (cells >= first) & (cells <= last)
        clear |= inner & (noisy.counts > _INNER_CELL_STDS * std + 1)
        # A column of a few exact values should get no others by chance.
        stds = _INNER_RUN_STDS if thin.any() else _INNER_CELL_STDS
        thin = ~clear & (thin | evident(stds, inner & ~clear))
    counts = noisy.counts * clear
    smooth = gaussian_filter1d(noisy.counts * thin, _SMOOTHING_CELLS)
    shape = thin * np.maximum(smooth + 0.5 * noisy.counts - 0.5 * std, 0)
    if shape.any():
        counts += max(noisy.counts[thin].sum(), 0) * shape / shape.sum()
    return counts, is_named, clear


def _likeliest_run(noisy: NoisyCounts, among: Mask, lost: float) -> Mask:
    """The run that stands out most, of those that would hold a good part of the lost rows."""
    lengths = np.array([3, 7, 15, 31, 63, 127])
    rest = noisy.counts * among
    totals = np.array([n * uniform_filter1d(rest, n, mode="constant") for n in lengths])
    scores = (totals > lost / 3) * (totals - 2) / np.sqrt(lengths)[:, None]
    size, centre = np.unravel_index(scores.argmax(), scores.shape)
    is_near = abs(np.arange(len(rest)) - centre) <= lengths[size] // 2
    return np.asarray(among & is_near & (scores.max() > _SEARCH_STDS * noisy.noise_std))
