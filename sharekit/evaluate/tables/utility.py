"""Usefulness: detectors trained on the release and tested on real rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sharekit.evaluate.tables.classifiers import BY_FAMILY, XGBOOST, Classifier, Features
from sharekit.evaluate.tables.rows import Indices, Rows, at_most

MAX_FAMILIES = 20
OTHER_FAMILIES = "(all others)"


@dataclass(frozen=True)
class Confusion:
    counts: Indices
    """True classes × predicted classes."""

    @classmethod
    def of(cls, truth: Indices, guess: Indices, classes: int) -> "Confusion":
        counts = np.bincount(truth * classes + guess, minlength=classes**2)
        return cls(counts.reshape(classes, classes))

    @property
    def accuracy(self) -> float:
        return float(self.counts.trace() / self.counts.sum())

    def support(self, index: int) -> int:
        return int(self.counts[index].sum())

    def recall(self, index: int) -> float | None:
        return _ratio(self.counts[index, index], self.support(index))

    def precision(self, index: int) -> float | None:
        return _ratio(self.counts[index, index], self.counts[:, index].sum())

    def f1(self, index: int) -> float | None:
        return _ratio(
            2 * self.counts[index, index], self.support(index) + self.counts[:, index].sum()
        )

    @property
    def macro_f1(self) -> float:
        return float(np.mean([f for i in range(len(self.counts)) if (f := self.f1(i)) is not None]))


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


@dataclass(frozen=True)
class Task:
    """What is to be told apart."""

    names: tuple[str, ...]
    class_of_family: Indices

    def classes(self, rows: Rows) -> Indices:
        return self.class_of_family[rows.families]


def binary_task(rows: Rows) -> Task:
    """Where no label is known to be harmless, the commonest stands in."""
    columns = rows.columns
    if columns.is_attack.all():
        return Task((columns.families[0], "other"), np.arange(len(columns.families)).clip(max=1))
    return Task(("harmless", "attack"), columns.is_attack.astype(np.int64))


def family_task(rows: Rows) -> Task:
    families = rows.columns.families
    if len(families) <= MAX_FAMILIES:
        return Task(families, np.arange(len(families)))
    names = (*families[: MAX_FAMILIES - 1], OTHER_FAMILIES)
    return Task(names, np.arange(len(families)).clip(max=MAX_FAMILIES - 1))


def train_and_test(
    classifiers: tuple[Classifier, ...], task: Task, training: Rows, test: Rows, *, most_rows: int
) -> Mapping[str, Confusion]:
    """By classifier. Each learns from a random sample of at most `most_rows`."""
    training = training.sample(most_rows, np.random.default_rng(0))
    return _confusions(classifiers, task, training, test, {})


def train_and_test_families(task: Task, training: Rows, test: Rows, *, most_rows: int) -> Confusion:
    """Only the large families are thinned, and weighted to make up for it."""
    rng = np.random.default_rng(0)
    classes = task.classes(training)
    sizes = np.bincount(classes)
    cap = len(training)
    while np.minimum(sizes, cap).sum() > most_rows:
        cap = int(cap * 0.9)
    members = (np.flatnonzero(classes == index) for index in range(len(sizes)))
    kept = np.sort(np.concatenate([rows[at_most(cap, len(rows), rng)] for rows in members]))
    options = {"sample_weight": np.maximum(sizes / cap, 1)[classes[kept]]}
    return _confusions((BY_FAMILY,), task, training[kept], test, options)[BY_FAMILY.key]


def _confusions(
    classifiers: tuple[Classifier, ...],
    task: Task,
    training: Rows,
    test: Rows,
    options: Mapping[str, object],
) -> dict[str, Confusion]:
    features = Features(training)
    encode = features.for_xgboost if {*classifiers} <= {XGBOOST, BY_FAMILY} else features.of
    inputs, test_inputs = encode(training), encode(test)
    varies = np.ptp(training.hashes()) > 0
    present, targets = np.unique(task.classes(training), return_inverse=True)
    confusions = {}
    for classifier in classifiers:
        # From one class, or from rows that are all alike, any classifier learns the commonest.
        guess = np.full(len(test), np.bincount(targets).argmax())
        if len(present) > 1 and varies:
            model = classifier.make(len(inputs)).fit(inputs, targets, **options)
            guess = model.predict(test_inputs)
        confusions[classifier.key] = Confusion.of(
            task.classes(test), present[guess], len(task.names)
        )
    return confusions
