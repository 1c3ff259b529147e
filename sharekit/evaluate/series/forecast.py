"""A classifier that needs no label: it predicts a record's value from the records before it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import entropy

from sharekit.evaluate.series.sequences import Sequences
from sharekit.evaluate.tables.rows import Floats, Indices, Rows
from sharekit.evaluate.tables.utility import FAMILY_ROUNDS, boost_and_test, family_task

HISTORY = 3
RECORDS = 20_000
_MIN_STEPS = 100
_RANGES = 5


@dataclass(frozen=True)
class Forecast:
    """Accuracies on real series that neither was trained on, or the release as far as is known."""

    column: str
    trained_on_release: float
    trained_on_real: float
    commonest: float


def measure_forecast(training: Sequences, release: Sequences, test: Sequences) -> Forecast | None:
    """For the most varied category or, if none varies, for a number's quintile."""
    columns = training.records.columns
    spreads = [
        entropy(np.bincount(np.nan_to_num(values, nan=0).astype(np.int64))) if vocabulary else 1e-9
        for values, vocabulary in zip(training.records.values, columns.vocabularies, strict=True)
    ]
    feature, rng = int(np.argmax(spreads)), np.random.default_rng(0)
    known = np.nan_to_num(training.records.values[feature])
    edges = np.quantile(known, np.arange(1, _RANGES) / _RANGES)
    classes = columns.vocabularies[feature] or tuple(map(str, range(_RANGES)))

    def classes_of(values: Floats) -> Indices:
        is_number = columns.vocabularies[feature] is None
        return (np.searchsorted(edges, values) if is_number else values).astype(np.int64)

    def steps(sequences: Sequences) -> Rows:
        sequences = sequences.with_about(RECORDS, rng)
        values, positions = sequences.records.values, sequences.positions
        later = np.flatnonzero((positions > 0) & ~np.isnan(values[feature]))
        before = [
            np.where(positions[later] >= back, values[:, np.maximum(later - back, 0)], np.nan)
            for back in range(1, HISTORY + 1)
        ]
        names, vocabularies = columns.names * HISTORY, columns.vocabularies * HISTORY
        described = replace(columns, names=names, vocabularies=vocabularies, families=classes)
        labels = classes_of(values[feature, later])
        return Rows(described, np.vstack(before), labels, sequences.records.times[later])

    *sides, tested = map(steps, (release, training, test))
    if min(map(len, (*sides, tested))) < _MIN_STEPS:
        return None
    task = family_task(tested)
    on_release, on_real = (
        boost_and_test([(task, FAMILY_ROUNDS)], side, tested)[0].accuracy for side in sides
    )
    commonest = float(np.bincount(task.classes(tested)).max() / len(tested))
    return Forecast(columns.names[feature], on_release, on_real, commonest)
