"""Fitting the chain to the noisy tallies. It sees released values only.

Series are drawn and tallied just as the real ones were, and each weight moves by the ratio of the
two. Scaling a series' counts favours short series, but does so on both sides, and so cancels.
"""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import isotonic_regression
from scipy.special import ndtri

from sharekit.encoding.domain import Ints
from sharekit.privacy.counts import Floats, NoisyCounts
from sharekit.privacy.records import Chunk, Codes
from sharekit.privacy.tallies import tally
from sharekit.progress import Progress
from sharekit.synth.series.chain import Chain

ROUNDS = 50
AVERAGED_ROUNDS = 15
MOST_RECORDS, MOST_SERIES = 60_000, 12_000
# All of a slot's cues push the same way at first, so they share this step.
STEP = 1.2
MOMENTUM = 0.6
# The cells in one table that noise alone is expected to lift over the threshold.
FALSE_CELLS = 0.3
MAX_WEIGHT = 12.0
_MIN_NOISE_STD = 0.3
_CLEAR_STDS = 3.0


def length_counts(noisy: NoisyCounts) -> Floats:
    """Lengths that stand out keep their counts, and the others share theirs with neighbours."""
    clear = noisy.counts > _CLEAR_STDS * noisy.noise_std
    counts = noisy.counts * clear + 1e-3
    if not clear.all():
        # Cutting off negative counts would add series; evening out the running total does not.
        totals = isotonic_regression(np.cumsum(noisy.counts[~clear])).x.clip(0)
        counts[~clear] += gaussian_filter1d(np.diff(totals, prepend=0), 1)
    return counts


def calibrate(
    chain: Chain,
    noisy: Floats,
    noise_std: Floats,
    *,
    lengths: Floats,
    noisy_series: int,
    draw_heads: Callable[[int], tuple[Ints, Codes]],
    rng: np.random.Generator,
    progress: Progress,
) -> None:
    mean_length = np.average(np.arange(len(lengths)) + 1, weights=lengths)
    count = int(min(2 * noisy_series, MOST_RECORDS / mean_length, MOST_SERIES)) + 1
    grain = noisy_series / count
    targets = _Targets(chain, noisy, np.maximum(noise_std, _MIN_NOISE_STD), grain)
    slots = np.array([cue.slot for cue in chain.cues])
    rates = np.repeat(STEP / np.bincount(slots)[slots], chain.sizes)
    wanted_stops = lengths * count / lengths.sum()
    chain.set_weights(chain.weights, _stop_odds(wanted_stops, 1e-3))
    velocity = np.zeros(len(noisy))
    mean_weights, mean_stops = chain.weights, chain.stop_odds
    for done in range(1, ROUNDS + 1):
        series = chain.draw(*draw_heads(count), rng, with_cells=True)
        records = Chunk(series.cells, series.records.units)
        drawn = grain * tally(records, chain.sizes)
        velocity = MOMENTUM * velocity + rates * targets.steps(drawn)
        stops = np.bincount(np.diff(records.unit_bounds()) - 1, minlength=len(lengths))
        later = (_stop_odds(wanted_stops, 1) - _stop_odds(stops.astype(float), 1)).clip(-2, 2)
        chain.set_weights(
            (chain.weights + velocity).clip(-MAX_WEIGHT, MAX_WEIGHT), chain.stop_odds + later / 2
        )
        share = 1 / max(done - ROUNDS + AVERAGED_ROUNDS, 1)
        mean_weights = mean_weights + share * (chain.weights - mean_weights)
        mean_stops = mean_stops + share * (chain.stop_odds - mean_stops)
        progress("Fitting the transitions", done, ROUNDS)
    chain.set_weights(mean_weights, mean_stops)


def _stop_odds(lengths: Floats, smoothing: float) -> Floats:
    longer = lengths.sum() - lengths.cumsum()
    odds: Floats = np.log((lengths + smoothing) / (longer + smoothing))
    return odds


class _Targets:
    """A cell that stands out of the noise is matched. The thin rest of a table moves as one."""

    def __init__(self, chain: Chain, noisy: Floats, noise_std: Floats, grain: float) -> None:
        self._noisy, self._std, self._grain = noisy, noise_std, grain
        self._cue_at = np.repeat(np.arange(len(chain.cues)), chain.sizes)
        widths = np.concatenate([np.full(cue.size // cue.width, cue.width) for cue in chain.cues])
        self._row_at = np.repeat(np.arange(len(widths)), widths)
        thresholds = -ndtri(FALSE_CELLS / np.maximum(chain.sizes, 20))
        self._clear = noisy > thresholds[self._cue_at] * noise_std
        self._usual = np.zeros(len(noisy))

    def steps(self, drawn: Floats) -> Floats:
        noisy, std, clear = self._noisy, self._std, self._clear
        # How often a context arises is for other cues to settle.
        wanted = np.bincount(self._row_at, np.where(clear, noisy, np.minimum(drawn, 3 * std)))
        got = np.bincount(self._row_at, drawn)
        drawn = drawn * ((wanted + self._grain) / (got + self._grain))[self._row_at]
        slack = self._grain / 2 + std / 2
        matched = np.log((np.maximum(noisy, 0) + slack) / (drawn + slack))

        # Least squares on the thin cells that the chain tends to fill, which spares most noise.
        usual = self._usual * ~clear
        pull = np.bincount(self._cue_at, usual * (noisy - drawn))
        firmness = np.bincount(self._cue_at, usual**2) + np.bincount(
            self._cue_at, std**2
        ) / np.bincount(self._cue_at)
        self._usual += 0.3 * (drawn - self._usual)
        excess = np.log((np.maximum(noisy, 0) + std + slack) / (drawn + slack))
        thin = (pull / firmness).clip(-1, 1)[self._cue_at] + np.minimum(excess, 0)
        steps: Floats = np.where(clear, matched, thin).clip(-2, 2)
        return steps
