"""Traffic classes: a mixture of product distributions, grown from rounds of noisy counts.

Every round assigns each row to the likeliest class of its label group and measures the classes.
Dropping and splitting classes between rounds uses the released values alone.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from sharekit.encoding.domain import Ints
from sharekit.privacy.counts import Floats, NoisyClassCounts, noisy_class_counts
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.plan import Query
from sharekit.privacy.records import MISSING, Codes, Records
from sharekit.progress import Progress
from sharekit.synth.alphabet import Alphabet
from sharekit.synth.denoise import denoise
from sharekit.synth.label_groups import LabelGroups
from sharekit.synth.splitting import split_directions

MAX_CLASSES = 700
ROUNDS = 14

# Classes shrink from round to round, so each round gets more budget, and the last one most.
GROWTH = 1.25
LAST_ROUND_SHARE = 0.5
SETTLING_ROUNDS = 2
# How much earlier rounds still say about a class whose siblings may have taken rows from it.
MEMORY = 0.3
# In standard deviations of a class's noise.
KEEP_STDS = 2.5
KEEP_LABEL_STDS = 3.0
SPLIT_STDS_NEXT_ROUND = 8.0
SPLIT_STDS_LAST_ROUND = 15.0
FOREIGN_STDS = 2.5
MIN_SPLIT_ROWS = 40
# Of all rows, what makes a value common; of a label's, the most that may be overlooked.
FOREIGN_SHARE = 0.1
# Rounding leaves this much error even where no noise is added.
MIN_NOISE_STD = 0.5
SMOOTHING = 0.1
# A class alone in its group may be a mixed bag of rare rows, which a tight norm would flatten.
MIN_LONE_CLIP_NORM = 4.0


@dataclass(frozen=True)
class Mixture:
    sizes: Floats
    tables: Floats
    """Classes × positions: within a class, the distribution of each field over its bins."""


@dataclass
class _Classes:
    groups: Ints
    sizes: Floats
    size_precision: Floats
    tables: Floats
    noisy_tables: Floats
    precision: Floats
    """One over the variance of the noise in a class's counts, all its rounds combined."""

    def take(self, indices: Ints) -> "_Classes":
        return _Classes(*(getattr(self, field.name)[indices] for field in fields(self)))

    @property
    def alone(self) -> NDArray[np.bool_]:
        """A class alone in its group holds the same rows in every round."""
        return np.asarray(np.bincount(self.groups)[self.groups] == 1)


@dataclass(frozen=True)
class Search:
    """One use of the rounds."""

    title: str = "traffic classes"
    most_classes: int = MAX_CLASSES
    rounds: int = ROUNDS

    @property
    def names(self) -> list[str]:
        return [f"{self.title}, round {number + 1}" for number in range(self.rounds)]


TRAFFIC = Search()


def round_queries(share: float, search: Search = TRAFFIC) -> list[Query]:
    early = GROWTH ** np.arange(search.rounds - 1)
    parts = [*(early / early.sum() * (1 - LAST_ROUND_SHARE)), LAST_ROUND_SHARE]
    return [Query(n, float(share * part)) for n, part in zip(search.names, parts, strict=True)]


def fit_classes(
    ledger: Ledger,
    records: Records,
    *,
    alphabet: Alphabet,
    marginals: Floats,
    labels: LabelGroups,
    is_word: NDArray[np.bool_],
    rng: np.random.Generator,
    progress: Progress,
    search: Search = TRAFFIC,
) -> Mixture:
    """`is_word` marks the positions of learned categories, which a label may rule out."""
    names = search.names
    group_count = len(labels.sizes)
    possible = np.ones((group_count, alphabet.width), dtype=bool)
    possible[:, alphabet.positions(0)] = labels.group_of_bin == np.arange(group_count)[:, None]
    tables = alphabet.normalise(marginals * possible)
    classes = _Classes(
        groups=np.arange(group_count),
        sizes=labels.sizes,
        size_precision=np.maximum(labels.noise_std, MIN_NOISE_STD) ** -2,
        tables=tables,
        noisy_tables=tables,
        precision=np.zeros(group_count),
    )
    for done, name in enumerate(names, start=1):
        counts = noisy_class_counts(
            ledger,
            name,
            records,
            assign=_assigner(alphabet, classes, labels, marginals),
            column_sizes=alphabet.sizes,
            centres=classes.tables,
            clip_norms=_clip_norms(alphabet, classes),
        )
        _absorb(alphabet, classes, counts)
        classes = classes.take(_survivors(classes, last_round=done == len(names)))
        sizes = np.maximum(classes.sizes, classes.size_precision**-0.5)
        classes.tables = denoise(
            alphabet,
            classes.noisy_tables,
            noise_std=classes.precision**-0.5 / sizes,
            sizes=sizes,
            possible=possible[classes.groups],
            marginals=marginals,
        )
        if done < len(names) - SETTLING_ROUNDS:
            affordable = max(
                SPLIT_STDS_NEXT_ROUND * ledger.step(names[done]).noise_multiplier,
                SPLIT_STDS_LAST_ROUND * ledger.step(names[-1]).noise_multiplier,
            )
            least = np.maximum(affordable * _clip_norms(alphabet, classes), MIN_SPLIT_ROWS)
            room = max(search.most_classes - len(classes.sizes), 0)
            classes = _split(alphabet, classes, classes.sizes > least, room, rng)
        progress(f"Finding {search.title}", done, len(names))
    _drop_unseen_labels(alphabet, classes)
    _drop_foreign_values(alphabet, classes, marginals * is_word)
    return Mixture(np.maximum(classes.sizes, 1), classes.tables)


def _clip_norms(alphabet: Alphabet, classes: _Classes) -> Floats:
    """A little over the typical row's distance from its class."""
    typical = np.sqrt(1.2 * alphabet.spread(classes.tables) + 1.5)
    norms: Floats = np.maximum(typical, MIN_LONE_CLIP_NORM * classes.alone)
    return norms


def _assigner(
    alphabet: Alphabet, classes: _Classes, labels: LabelGroups, marginals: Floats
) -> Callable[[Codes], Ints]:
    # Without smoothing, one stray value would outweigh all that a row has in common with a class.
    log_tables = np.log(classes.tables + SMOOTHING * (marginals + 0.01)).astype(np.float32)
    # Every row that has a group has a first field, so a class's size can count with that.
    log_tables[:, alphabet.positions(0)] += np.log(np.maximum(classes.sizes, 1))[:, None]
    members = {group: np.flatnonzero(classes.groups == group) for group in set(classes.groups)}
    weights = {group: np.ascontiguousarray(log_tables[own].T) for group, own in members.items()}
    group_of_bin = np.append(labels.group_of_bin, MISSING)

    def assign(codes: Codes) -> Ints:
        assigned = np.full(len(codes), MISSING)
        groups = group_of_bin[codes[:, 0]]
        for group, own in members.items():
            rows = np.flatnonzero(groups == group)
            scores = alphabet.one_hot(codes[rows]) @ weights[group]
            assigned[rows] = own[scores.argmax(axis=1)]
        return assigned

    return assign


def _absorb(alphabet: Alphabet, classes: _Classes, counts: NoisyClassCounts) -> None:
    """Average a round's measurements with the earlier ones, by their precision."""
    size_precision = max(counts.size_noise_std, MIN_NOISE_STD) ** -2
    classes.size_precision = classes.size_precision * np.where(classes.alone, 1, MEMORY**2)
    classes.size_precision += size_precision
    gain = size_precision / classes.size_precision
    classes.sizes = classes.sizes + gain * (counts.sizes - classes.sizes)

    # A field's deviations add up to zero, so any remainder is noise.
    deviations = counts.deviations - alphabet.field_totals(counts.deviations) / alphabet.size_at
    sizes = np.maximum(classes.sizes, classes.size_precision**-0.5)
    measured = classes.tables + deviations / sizes[:, None]
    precision = np.maximum(counts.noise_std, MIN_NOISE_STD) ** -2
    classes.precision = classes.precision * np.where(classes.alone, 1, MEMORY) + precision
    gain = (precision / classes.precision)[:, None]
    classes.noisy_tables = classes.noisy_tables + gain * (measured - classes.noisy_tables)


def _survivors(classes: _Classes, *, last_round: bool) -> Ints:
    keep = classes.sizes > KEEP_STDS * classes.precision**-0.5
    for group in set(classes.groups):
        own = np.flatnonzero(classes.groups == group)
        largest = own[classes.sizes[own].argmax()]
        # A rare group is judged at the end, on the evidence of all the rounds.
        stands_out = classes.sizes[largest] > 4 * classes.size_precision[largest] ** -0.5 + 1
        keep[largest] = stands_out or not last_round
    keep[classes.sizes.argmax()] = True
    return np.flatnonzero(keep)


def _drop_unseen_labels(alphabet: Alphabet, classes: _Classes) -> None:
    """In a class that pools rare labels, keep the commonest and those that stand out."""
    labels = classes.tables[:, alphabet.positions(0)]
    least = (KEEP_LABEL_STDS * classes.precision**-0.5 + 1) / np.maximum(classes.sizes, 1)
    labels *= labels >= np.minimum(least, labels.max(axis=1))[:, None]
    labels /= labels.sum(axis=1, keepdims=True)


def _drop_foreign_values(alphabet: Alphabet, classes: _Classes, marginals: Floats) -> None:
    """A common value of which a large label shows nothing but noise is one that it never has."""
    counts, stds = classes.noisy_tables * classes.sizes[:, None], classes.precision**-0.5
    for group in set(classes.groups):
        own = classes.groups == group
        least = FOREIGN_STDS * np.linalg.norm(stds[own])
        if least < FOREIGN_SHARE * classes.sizes[own].sum():
            is_seen = (counts[own] > 4 * stds[own, None]).any(axis=0)
            is_foreign = (marginals > FOREIGN_SHARE) & (counts[own].sum(axis=0) < least) & ~is_seen
            kept = classes.tables[own] * ~is_foreign
            has_rest = alphabet.field_totals(kept) > 1e-6
            classes.tables[own] = alphabet.normalise(np.where(has_rest, kept, classes.tables[own]))


def _split(
    alphabet: Alphabet,
    classes: _Classes,
    large: NDArray[np.bool_],
    room: int,
    rng: np.random.Generator,
) -> _Classes:
    """Replace large, varied classes by two copies nudged apart; the next round separates them."""
    spread = alphabet.spread(classes.tables)
    candidates = np.flatnonzero(large & (spread > 0.5))
    by_gain = np.argsort(-(classes.sizes * spread)[candidates])
    parents = candidates[by_gain][:room]
    nudges = split_directions(alphabet, classes.tables, classes.sizes, parents, rng).clip(-0.9, 0.9)
    split = classes.take(np.concatenate([np.arange(len(classes.sizes)), parents]))
    children = np.concatenate([parents, len(classes.sizes) + np.arange(len(parents))])
    split.tables[children] = alphabet.normalise(
        split.tables[children] * (1 + np.vstack([nudges, -nudges]))
    )
    split.sizes[children] /= 2
    split.precision[children] = split.size_precision[children] = 0
    return split
