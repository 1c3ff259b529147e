"""Usefulness: detectors trained on the release and tested on real rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import xgboost

from sharekit.evaluate.tables.classifiers import Classifier, Features
from sharekit.evaluate.tables.rows import Floats, Indices, Rows

MAX_FAMILIES = 20
BINARY_ROUNDS, FAMILY_ROUNDS = 100, 40
OTHER_FAMILIES = "(all others)"


@dataclass(frozen=True)
class Confusion:
    counts: Indices
    """True classes × predicted classes."""

    @classmethod
    def of(
        cls, truth: Indices, guess: Indices, classes: int, weights: Floats | None = None
    ) -> "Confusion":
        counts = np.bincount(truth * classes + guess, weights, classes**2)
        return cls(np.rint(counts).astype(np.int64).reshape(classes, classes))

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
    features = Features(training)
    inputs, test_inputs = features.of(training), features.of(test)

    def guesses(classifier: Classifier, targets: Indices) -> Indices:
        return np.asarray(classifier.make(len(inputs)).fit(inputs, targets).predict(test_inputs))

    return {c.key: _confusion(task, training, test, partial(guesses, c)) for c in classifiers}


def boost_and_test(
    tasks: Sequence[tuple[Task, int]], training: Rows, test: Rows
) -> list[Confusion]:
    """XGBoost, for each task and its number of rounds. They share the rows, sorted into bins."""
    features = Features(training)
    inputs = xgboost.QuantileDMatrix(features.for_xgboost(training), nthread=1)
    test_inputs = features.for_xgboost(test)
    if training.weights is not None:
        inputs.set_weight(training.weights)

    def guesses(rounds: int, targets: Indices) -> Indices:
        classes = int(targets.max()) + 1
        settings: dict[str, object] = {"objective": "binary:logistic", "nthread": 1}
        if classes > 2:
            settings |= {"objective": "multi:softmax", "num_class": classes}
        inputs.set_label(targets)
        found = xgboost.train(settings, inputs, rounds).inplace_predict(test_inputs)
        return np.asarray(np.rint(found), np.int64)

    return [_confusion(task, training, test, partial(guesses, rounds)) for task, rounds in tasks]


def _confusion(
    task: Task, training: Rows, test: Rows, guesses: Callable[[Indices], Indices]
) -> Confusion:
    present, targets = np.unique(task.classes(training), return_inverse=True)
    # From one class, or from rows that are all alike, any classifier learns the commonest.
    guess = np.full(len(test), np.bincount(targets, training.weights).argmax())
    if len(present) > 1 and training.varies:
        guess = guesses(targets)
    return Confusion.of(task.classes(test), present[guess], len(task.names), test.weights)
