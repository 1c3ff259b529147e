"""Fidelity: how far the release's distributions lie from the real ones.

Every figure is also taken for real rows in the release's place, which shows what sampling alone
leaves.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sharekit.evaluate.intervals import Estimate, auc
from sharekit.evaluate.tables.judge import tell_apart
from sharekit.evaluate.tables.rows import NO_FAMILY, Floats, Rows

QUANTILES = 20
_MAX_CATEGORIES = 100
_JUDGED_ROWS = 20_000
_LISTED = 8
# Pairs grow with the square of the columns; a very wide table is measured on a sample of them.
_MAX_PAIRS = 3_500

Codes = NDArray[np.int16]
Shares = NDArray[np.float64]


@dataclass(frozen=True)
class Binned:
    name: str
    bins: Sequence[str]
    is_number: bool
    real: Codes
    release: Codes
    control: Codes

    @property
    def tables(self) -> tuple[Codes, Codes, Codes]:
        return self.real, self.release, self.control

    def shares(self) -> list[Shares]:
        return _shares(self.tables, len(self.bins))


@dataclass(frozen=True)
class Figure:
    release: float
    control: float


@dataclass(frozen=True)
class Combination:
    description: str
    share: float


@dataclass(frozen=True)
class Fidelity:
    columns: Sequence[Binned]
    by_column: Mapping[str, Figure]
    one_way: Figure
    two_way: Figure | None
    worst_pairs: Mapping[tuple[str, str], Figure]
    correlation_gap: Figure | None
    worst_correlations: Mapping[tuple[str, str], tuple[float, float]]
    """The real rank correlation, and the release's."""
    unseen_rows: Figure
    """Rows with a pair of bins that no real row has."""
    unseen: Sequence[Combination]
    detection_auc: Estimate


def measure_fidelity(real: Rows, release: Rows, control: Rows) -> Fidelity:
    tables = (real, release, control)
    columns = [
        _bin_numbers(name, *(rows.values[feature] for rows in tables))
        if vocabulary is None
        else _bin_categories(name, vocabulary, *(rows.values[feature] for rows in tables))
        for feature, (name, vocabulary) in enumerate(
            zip(real.columns.names, real.columns.vocabularies, strict=True)
        )
    ]
    if real.columns.label:
        labels = (np.where(r.families == NO_FAMILY, np.nan, r.families) for r in tables)
        columns.append(_bin_categories(real.columns.label, real.columns.families, *labels))
    by_column = {column.name: _distances(*column.shares()) for column in columns}
    pairs, unseen_rows, unseen = _measure_pairs(columns)
    correlation_gap, worst_correlations = _correlations([c for c in columns if c.is_number])
    rng = np.random.default_rng(0)
    judged = min(_JUDGED_ROWS, len(real), len(release))
    sides = (np.array([c.release for c in columns]).T, np.array([c.real for c in columns]).T)
    scores = tell_apart(*(rng.choice(s, judged, replace=False).astype(np.float32) for s in sides))
    worst = sorted(pairs, key=lambda pair: pairs[pair].control - pairs[pair].release)[:_LISTED]
    return Fidelity(
        columns=columns,
        by_column=by_column,
        one_way=_mean(list(by_column.values())),
        two_way=_mean(list(pairs.values())) if pairs else None,
        worst_pairs={pair: pairs[pair] for pair in worst},
        correlation_gap=correlation_gap,
        worst_correlations=worst_correlations,
        unseen_rows=unseen_rows,
        unseen=unseen,
        detection_auc=auc(*scores),
    )


def _bin_numbers(name: str, real: Floats, *others: Floats) -> Binned:
    known = real[~np.isnan(real)] if not np.isnan(real).all() else np.zeros(1, np.float32)
    tops = np.unique(np.quantile(known, np.linspace(0, 1, QUANTILES + 1), method="lower"))
    edges = np.append(np.nextafter(tops[0], -np.inf), tops)
    ends = [f"{top:,.0f}" if 1e5 <= abs(top) < 1e15 else f"{top:,.6g}" for top in tops]
    spans = (f"over {low} to {high}" for low, high in itertools.pairwise(ends))
    bins = [f"under {ends[0]}", ends[0], *spans, f"over {ends[-1]}", "missing"]
    codes = (
        np.where(np.isnan(values), len(bins) - 1, np.searchsorted(edges, values)).astype(np.int16)
        for values in (real, *others)
    )
    return Binned(name, bins, True, *codes)


def _bin_categories(name: str, vocabulary: Sequence[str], *tables: NDArray[np.floating]) -> Binned:
    kept = vocabulary[:_MAX_CATEGORIES]
    codes = (
        np.nan_to_num(np.minimum(values, len(kept)), nan=len(kept) + 1).astype(np.int16)
        for values in tables
    )
    return Binned(name, [*kept, "(all others)", "missing"], False, *codes)


def _shares(tables: Sequence[Codes], bins: int) -> list[Shares]:
    return [np.bincount(codes, minlength=bins) / len(codes) for codes in tables]


def _distances(real: Shares, release: Shares, control: Shares) -> Figure:
    """Total variation: the share of rows that would have to change."""
    return Figure(*(float(np.abs(other - real).sum() / 2) for other in (release, control)))


def _mean(figures: Sequence[Figure]) -> Figure:
    return Figure(*np.mean([(f.release, f.control) for f in figures], axis=0).tolist())


def _measure_pairs(
    columns: Sequence[Binned],
) -> tuple[dict[tuple[str, str], Figure], Figure, list[Combination]]:
    chosen = list(itertools.combinations(columns, 2))
    pairs, unseen = {}, []
    odd_rows = [np.zeros(len(codes), bool) for codes in (columns[0].release, columns[0].control)]
    for first, second in chosen[:: len(chosen) // _MAX_PAIRS + 1]:
        width = np.int16(len(second.bins))
        joint = [a * width + b for a, b in zip(first.tables, second.tables, strict=True)]
        real, release, control = _shares(joint, len(first.bins) * len(second.bins))
        pairs[first.name, second.name] = _distances(real, release, control)
        never = real == 0
        for odd, codes, shares in zip(odd_rows, joint[1:], (release, control), strict=True):
            if shares[never].any():
                odd |= never[codes]
        cell = int((release * never).argmax())
        if never[cell] and release[cell] and not control[cell]:
            row, column = divmod(cell, int(width))
            text = f"{first.name}: {first.bins[row]}, with {second.name}: {second.bins[column]}"
            unseen.append(Combination(text, float(release[cell])))
    unseen.sort(key=lambda combination: -combination.share)
    return pairs, Figure(*(float(odd.mean()) for odd in odd_rows)), unseen[:_LISTED]


def _correlations(
    numbers: Sequence[Binned],
) -> tuple[Figure | None, dict[tuple[str, str], tuple[float, float]]]:
    """Spearman's, on the bins."""
    if len(numbers) < 2:
        return None, {}
    pairs = np.triu_indices(len(numbers), 1)
    real, release, control = (
        _rank_correlations(codes)[pairs] for codes in zip(*(c.tables for c in numbers), strict=True)
    )
    worst = {
        (numbers[pairs[0][i]].name, numbers[pairs[1][i]].name): (float(real[i]), float(release[i]))
        for i in np.argsort(-np.abs(release - real))[:_LISTED]
    }
    return Figure(*(float(np.abs(other - real).mean()) for other in (release, control))), worst


def _rank_correlations(columns: Sequence[Codes]) -> Shares:
    ranks = np.empty((len(columns), len(columns[0])))
    for row, codes in zip(ranks, columns, strict=True):
        counts = np.bincount(codes)
        row[:] = (np.cumsum(counts) - counts / 2 - len(codes) / 2)[codes]
        row /= np.linalg.norm(row) or 1
    return ranks @ ranks.T
