"""The intrusion detectors that a release is tried with: the paper's six, and XGBoost."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

from sharekit.evaluate.tables.rows import Floats, Rows

_MAX_ONE_HOT_VALUES = 128
# Enough passes for this many rows to be seen, so that a small table is learned too.
_MLP_ROWS_SEEN = 200_000


@dataclass(frozen=True)
class Classifier:
    key: str
    title: str
    make: Callable[[int], Any]
    """From the number of training rows."""


def _mlp(rows: int) -> Any:
    return MLPClassifier(
        (64,),
        max_iter=min(max(_MLP_ROWS_SEEN // rows, 5), 200),
        learning_rate_init=4e-3,
        batch_size=min(400, rows),
        random_state=0,
    )


XGBOOST, XGBOOST_TITLE = "xgb", "XGBoost"
PAPER_CLASSIFIERS = (
    Classifier("rf", "Random forest", lambda _: RandomForestClassifier(30, random_state=0)),
    Classifier("lsvm", "Linear SVM", lambda _: LinearSVC(C=0.1, dual=False, tol=1e-2)),
    Classifier("lr", "Logistic regression", lambda _: LogisticRegression(max_iter=200)),
    Classifier("gnb", "Gaussian naive Bayes", lambda _: GaussianNB(var_smoothing=1e-2)),
    Classifier(
        "gb",
        "Gradient boosting",
        lambda _: HistGradientBoostingClassifier(
            max_iter=35,
            learning_rate=0.25,
            l2_regularization=1,
            max_bins=127,
            early_stopping=False,
            random_state=0,
        ),
    ),
    Classifier("mlp", "MLP", _mlp),
)


class Features:
    """Standardised logarithms of the numbers, then the categories one-hot."""

    def __init__(self, training: Rows) -> None:
        self._numbers: list[int] = []
        self._categories: dict[int, Floats] = {}
        for feature, vocabulary in enumerate(training.columns.vocabularies):
            if vocabulary is None:
                self._numbers.append(feature)
                continue
            values = training.values[feature]
            counts = np.bincount(values[~np.isnan(values)].astype(int))
            common = np.argsort(-counts, kind="stable")[: min(_MAX_ONE_HOT_VALUES, sum(counts > 0))]
            codes = sorted(common, key=vocabulary.__getitem__)
            self._categories[feature] = np.array(codes, np.float32)
        self._training = training

    @cached_property
    def _mean_and_spread(self) -> tuple[Floats, Floats]:
        unscaled = self._unscaled(self._training[:: max(len(self._training) // 20_000, 1)])
        spread = unscaled.std(axis=0, dtype=np.float64)
        return unscaled.mean(axis=0), np.where(spread > 1e-9, spread, 1).astype(np.float32)

    def of(self, rows: Rows) -> Floats:
        matrix, (mean, spread) = self._unscaled(rows), self._mean_and_spread
        matrix -= mean
        matrix /= spread
        return matrix

    def for_xgboost(self, rows: Rows) -> sparse.csr_matrix:
        """Without the one-hot zeros, XGBoost grows the same trees in far less time."""
        numbers = len(self._numbers)
        shape = len(rows), numbers + len(self._categories)
        values, places = np.ones(shape, np.float32), np.empty(shape, np.int32)
        values[:, :numbers], places[:, :numbers] = self._logarithms(rows), np.arange(numbers)
        width = numbers
        for column, (feature, codes) in enumerate(self._categories.items(), start=numbers):
            found = pd.Index(codes).get_indexer(pd.Index(rows.values[feature]))
            places[:, column] = np.where(found < 0, -1, width + found)
            width += len(codes)
        held = places >= 0
        starts = np.append(0, held.sum(axis=1).cumsum())
        return sparse.csr_matrix((values[held], places[held], starts), (len(rows), max(width, 1)))

    def _logarithms(self, rows: Rows) -> Floats:
        numbers = np.nan_to_num(rows.values[self._numbers], nan=-1, copy=False)
        return np.asarray(np.copysign(np.log1p(np.abs(numbers)), numbers).T)

    def _unscaled(self, rows: Rows) -> Floats:
        parts = [rows.values[f][:, None] == codes for f, codes in self._categories.items()]
        return np.concatenate([self._logarithms(rows), *parts], axis=1, dtype=np.float32)
