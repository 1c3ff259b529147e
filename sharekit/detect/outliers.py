"""Outliers and novelties: records that an autoencoder trained by DP-SGD rebuilds badly."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import OutlierMixin

from sharekit.detect.alerts import DEFAULT_BUDGET, check_alerts, rounded, threshold_for
from sharekit.detect.estimator import Fitted, UnlabelledDetector, check_choice, pack, unpack
from sharekit.detect.features import Features, learn_features, rows_of
from sharekit.detect.image_features import ImageFeatures
from sharekit.detect.image_networks import ImageAutoencoder, PaperAutoencoder
from sharekit.detect.networks import Network, Perceptron, in_blocks
from sharekit.detect.table_features import TableFeatures
from sharekit.detect.training import Noise, Training, at_most, generator_from, train
from sharekit.privacy.layers import Trace
from sharekit.privacy.stream import SecureStream
from sharekit.privacy.tensors import tf
from sharekit.progress import Progress, silent

RULES = ("combined", "dp-loss")
# Noise only delays the learning of outliers, so training is set in steps, and they are few.
TABLE_TRAINING = Training(5.0, 300, 1e-3)
IMAGE_TRAINING = Training(1.0, 450, 3e-3)
PAPER_TRAINING = Training(5.0, 18_000, 0.15, optimizer="sgd")

_MAX_TRAINING_ROWS = 200_000
_REFERENCES = 500
# The distance reaches this share of the table, so a smaller flood cannot vouch for itself.
_NEIGHBOURHOOD = 0.2
# A table's score is the product of its parts, each raised by a floor and to a power.
_FLOORS = {"dp_loss": 0.01, "distance": 0.01, "rarity": 1.0}
_POWERS = {"dp_loss": 0.2, "distance": 0.6, "rarity": 0.2}
_REASONS = 3
_BLAMED_CELLS = 1 << 24


class OutlierModel(Fitted):
    detector: Literal["outliers"] = "outliers"
    features: Features
    paper: bool
    combined: bool
    references: bytes
    """Inputs of some training rows; for images, the mean image."""

    @property
    def width(self) -> int:
        """Of the network's input."""
        features = self.features
        return features.size if isinstance(features, ImageFeatures) else len(features.owners())

    def blank_network(self, rng: np.random.Generator) -> Network:
        if isinstance(self.features, ImageFeatures):
            return (PaperAutoencoder if self.paper else ImageAutoencoder)(self.features.shape, rng)
        return Perceptron([self.width, 64, 8, 64, self.width], rng)

    def check(self) -> None:
        super().check()
        is_table = isinstance(self.features, TableFeatures)
        if not 0 < len(self._references()) <= (_REFERENCES if is_table else 1):
            raise ValueError("it has no records to compare with, or too many")
        if self.combined and not is_table:
            raise ValueError("images have one score only")

    def errors(self, network: Network, rows: tf.Tensor, trace: Trace | None = None) -> tf.Tensor:
        """How badly each input is rebuilt."""
        if isinstance(self.features, TableFeatures):
            inputs = self.features.expand(rows)
            return tf.square(network(inputs, trace) - inputs)
        images = self.features.brightness(rows)
        logits = network(images, trace)
        if not self.paper:
            # Starting from the mean image saves the steps that it would take to learn it.
            mean = np.clip(self._references().reshape(self.features.shape), 0.01, 0.99)
            logits += np.log(mean / (1 - mean))
        # Less the pixel's own entropy, or grey would count as an error however well it is rebuilt.
        errors = tf.nn.sigmoid_cross_entropy_with_logits(images, logits)
        if trace is None:
            errors += tf.math.xlogy(images, images) + tf.math.xlogy(1 - images, 1 - images)
        return tf.reshape(errors, [-1, self.features.size])

    def scores(self, rows: NDArray[Any]) -> pd.DataFrame:
        network = self.network()
        parts = {"dp_loss": in_blocks(lambda r: tf.reduce_sum(self.errors(network, r), 1), rows)}
        if isinstance(self.features, TableFeatures):
            parts["distance"] = in_blocks(self._distances, rows, then=_reach)
            parts["rarity"] = self.features.rarities(rows).sum(axis=1)
        score = parts["dp_loss"]
        if self.combined:
            score = np.prod([(parts[p] + _FLOORS[p]) ** _POWERS[p] for p in parts], axis=0)
        return pd.DataFrame({name: rounded(v) for name, v in ({"score": score} | parts).items()})

    def reasons(self, rows: NDArray[Any]) -> list[str]:
        """The columns or pixels with the largest shares in each record's score."""
        blame = self._blame(rows)
        tops = np.argsort(-blame, axis=1)[:, :_REASONS]
        shares = np.take_along_axis(blame, tops, axis=1)
        name = self.features.name
        return [
            "; ".join(map(name, top[share >= 0.1 * share[0]]))
            for top, share in zip(tops, shares, strict=True)
        ]

    def _blame(self, rows: NDArray[Any]) -> NDArray[Any]:
        network, features = self.network(), self.features
        errors = in_blocks(lambda r: tf.nn.relu(self.errors(network, r)), rows)
        if isinstance(features, ImageFeatures):
            return errors
        parts = {"dp_loss": errors}
        if self.combined:
            near = in_blocks(self._distances, rows, then=lambda d: d <= _reach(d)[:, None])
            usual = near @ self._references() / near.sum(axis=1, keepdims=True)
            parts["distance"] = np.square(in_blocks(features.expand, rows) - usual)
        by_column = np.eye(features.size, dtype=np.float32)[features.owners()]
        parts = {name: part @ by_column for name, part in parts.items()}
        if self.combined:
            parts["rarity"] = features.rarities(rows)
        shares = (_POWERS[p] * v / (v.sum(1, keepdims=True) + _FLOORS[p]) for p, v in parts.items())
        return np.asarray(sum(shares))

    def _distances(self, rows: tf.Tensor) -> tf.Tensor:
        """Squared, from each row to each reference."""
        inputs, references = self.features.expand(rows), self._references()
        squares = tf.reduce_sum(tf.square(inputs), 1, keepdims=True) + np.sum(references**2, 1)
        return tf.nn.relu(squares - tf.matmul(inputs, 2 * references, transpose_b=True))

    def _references(self) -> NDArray[np.float32]:
        return unpack(self.references, -1, self.width)


def _reach(distances: NDArray[np.float32]) -> NDArray[np.float32]:
    nearest = min(max(int(_NEIGHBOURHOOD * distances.shape[1]), 1), distances.shape[1] - 1)
    return np.partition(distances, nearest, axis=1)[:, nearest].copy()


class OutlierDetector(OutlierMixin, UnlabelledDetector[OutlierModel]):  # type: ignore[misc]
    """Finds odd rows of a table (a DataFrame or a matrix), or odd images in an array of them.

    `budget` is the share of the training records that the threshold flags. The rule "combined"
    joins a table's DP loss with two simple scores; "dp-loss" is the loss alone, as it always is for
    images. A `noise_multiplier` of 0 only clips, and None trains without DP. `paper` gives images
    the paper's network and training.
    """

    _model_type = OutlierModel

    def __init__(
        self,
        *,
        budget: float = DEFAULT_BUDGET,
        rule: str = "combined",
        noise_multiplier: Noise = "auto",
        steps: int | None = None,
        paper: bool = False,
    ) -> None:
        self.budget, self.rule = budget, rule
        self.noise_multiplier, self.steps, self.paper = noise_multiplier, steps, paper

    def fit(
        self,
        X: Any,
        y: None = None,
        *,
        progress: Progress = silent,
        _stream: SecureStream | None = None,
    ) -> Self:
        check_alerts(self.budget, None)
        check_choice("rule", self.rule, RULES)
        stream = _stream or SecureStream()
        rng = generator_from(stream)
        features = learn_features(X, ports_name_services=True)
        rows = rows_of(X, features)
        if len(rows) > _MAX_TRAINING_ROWS:
            rows = rows[at_most(_MAX_TRAINING_ROWS, len(rows), rng)]
        if isinstance(features, TableFeatures):
            training = TABLE_TRAINING
            references = in_blocks(features.expand, rows[at_most(_REFERENCES, len(rows), rng)])
        else:
            training = PAPER_TRAINING if self.paper else IMAGE_TRAINING
            totals = in_blocks(lambda r: tf.reduce_sum(features.brightness(r), 0, True), rows)
            references = totals.sum(axis=0) / len(rows)
        self.training_ = training.changed(self.noise_multiplier, self.steps)
        model = OutlierModel(
            features=features,
            paper=self.paper,
            combined=self.rule == "combined" and isinstance(features, TableFeatures),
            references=pack(references),
        )
        network = model.blank_network(rng)
        # The paper's learning rate is for the mean over the pixels.
        over_inputs = tf.reduce_mean if training is PAPER_TRAINING else tf.reduce_sum

        def losses(batch: tf.Tensor, trace: Trace | None) -> tf.Tensor:
            return over_inputs(model.errors(network, batch, trace), axis=1)

        train(network.layers, losses, [rows], self.training_, stream, progress)
        model = model.with_weights_of(network)
        threshold = threshold_for(model.scores(rows)["score"].to_numpy(), self.budget)
        self.model_ = model.model_copy(update={"threshold": threshold})
        return self

    @property
    def n_features_in_(self) -> int:
        return self._fitted().features.size

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        model = self._fitted()
        return -model.scores(rows_of(X, model.features))["score"].to_numpy()

    def report(
        self, X: Any, *, budget: float | None = None, threshold: float | None = None
    ) -> pd.DataFrame:
        """For each record: `score`, `flagged`, the score's parts, and `reasons` if it is flagged.

        `budget` flags that share of these records, and `threshold` replaces the model's own.
        """
        model = self._fitted()
        rows = rows_of(X, model.features)
        scores = model.scores(rows)
        self._flag(scores, budget, threshold)
        flagged, reasons = np.flatnonzero(scores["flagged"]), np.full(len(rows), "", object)
        block = max(_BLAMED_CELLS // max(model.width, _REFERENCES), 1)
        for start in range(0, len(flagged), block):
            places = flagged[start : start + block]
            reasons[places] = model.reasons(rows[places])
        scores["reasons"] = reasons
        return scores
