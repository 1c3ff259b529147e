"""Both sides in one process, with nothing sent or charged. Its results are the owner's alone."""

from dataclasses import dataclass

import numpy as np

from sharekit.outsource.analyst import Analyst, GroupBands, Method
from sharekit.outsource.detector import Mask
from sharekit.outsource.distribution import Floats
from sharekit.privacy.banded import BandedLaplace, Bands
from sharekit.privacy.laplace import Integers
from sharekit.privacy.stream import SecureStream

INJECTED_SHARE = 0.05


@dataclass(frozen=True)
class Rehearsal:
    """Each array is rounds by series."""

    flagged: Mask
    sensitivity: Integers
    beyond_sensitivity: Floats
    """The share of a series' pairs of counts that lie further apart than its sensitivity."""
    frozen: Mask
    """By round only."""


class FixedBands(Analyst):
    """The same detector with nothing learned: each class keeps the band that it began with."""

    @classmethod
    def of(
        cls, mechanism: BandedLaplace, classes: Integers, method: Method, sensitivities: Integers
    ) -> "FixedBands":
        proposal = GroupBands(Bands(np.zeros_like(sensitivities), sensitivities), classes)
        return cls(mechanism, classes, method, proposal, np.empty(0))

    def _fit(self, group_of: Integers) -> None:
        _, firsts = np.unique(group_of, return_index=True)
        bands = self.proposal.by_series()
        self.proposal = GroupBands(Bands(bands.low[firsts], bands.sensitivity[firsts]), group_of)


def rehearse(
    counts: Integers, analyst: Analyst, *, noise: bool = True, _stream: SecureStream | None = None
) -> Rehearsal:
    """`counts` is rounds by series by windows."""
    mechanism, rows = analyst.mechanism, []
    for raw_counts in counts:
        proposal, frozen = analyst.proposal, analyst.frozen
        bands = proposal.by_series()
        if noise:
            scores = mechanism.release(raw_counts, bands, _stream=_stream)
        else:
            scores = mechanism.disentangle(raw_counts, bands)
        flagged = analyst.receive(proposal, scores).gaps.flagged
        # Neighbouring windows are more alike than two draws, so pair them a third of a round apart.
        apart = np.abs(raw_counts - np.roll(raw_counts, raw_counts.shape[1] // 3, axis=1))
        beyond = (apart > bands.sensitivity[:, None]).mean(axis=1)
        rows.append((flagged, bands.sensitivity, beyond, frozen))
    return Rehearsal(*map(np.array, zip(*rows, strict=True)))


def without_noise(counts: Integers, classes: Integers, method: Method, max_count: int) -> Rehearsal:
    whole_range = np.full(classes.max() + 1, max_count)
    analyst = FixedBands.of(BandedLaplace(1, 1, max_count), classes, method, whole_range)
    return rehearse(counts, analyst, noise=False)


def pick_injected(rounds: int, series: int, random: np.random.Generator) -> Mask:
    """One series in twenty for each round; where that is no whole number, so on average."""
    picks = np.floor(INJECTED_SHARE * series + random.random((rounds, 1)))
    picked: Mask = random.random((rounds, series)).argsort(axis=1) < picks
    return picked


def surge(counts: Integers, injected: Mask, factor: float) -> Integers:
    return np.where(injected[:, :, None], np.rint(counts * factor).astype(np.int64), counts)


def hits(flagged: Mask, truth: Mask) -> list[int]:
    """Rightly flagged, flagged, and anomalous."""
    return [int((flagged & truth).sum()), int(flagged.sum()), int(truth.sum())]


def quality(right: int, flagged: int, anomalous: int) -> dict[str, float]:
    return {
        "precision": right / max(flagged, 1),
        "recall": right / max(anomalous, 1),
        "f1": 2 * right / max(flagged + anomalous, 1),
    }
