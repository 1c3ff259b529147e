"""Backdoors: training records whose label a classifier trained by DP-SGD will not learn."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import _safe_indexing

from sharekit.detect.backdoor_model import DISPUTED_LOSS, MAX_CLASSES, UNKNOWN, BackdoorModel, doubt
from sharekit.detect.estimator import Detector, check_choice
from sharekit.detect.features import learn_features, rows_of
from sharekit.detect.table_features import TableFeatures, places_of, text_of
from sharekit.detect.training import Noise, Training, at_most, generator_from, train
from sharekit.detect.triggers import find_triggers
from sharekit.encoding.frame import Frame
from sharekit.errors import InputError, UsageError
from sharekit.privacy.layers import Trace
from sharekit.privacy.stream import SecureStream
from sharekit.privacy.tensors import tf
from sharekit.progress import Progress, silent

RULES = ("combined", "dp-loss")
# The first round is short, to end before a trigger is learned. The later ones leave out the
# suspects so far, and can take their time.
_TABLE_ROUND = Training(1.0, 600, 0.5, optimizer="sgd", averaged=0.3)
TABLE_ROUNDS = (replace(_TABLE_ROUND, steps=200, learning_rate=0.15), _TABLE_ROUND, _TABLE_ROUND)
_IMAGE_ROUND = Training(0.5, 1_500, 1.0, optimizer="sgd", averaged=0.3)
IMAGE_ROUNDS = (replace(_IMAGE_ROUND, steps=600), _IMAGE_ROUND)
PAPER_TRAINING = Training(0.5, 18_000, 0.15, optimizer="sgd")

_MAX_TRAINING_ROWS = 300_000
# The share of a trigger's carriers that must be disputed: to set them aside, and to name it.
_DOUBTED, _CONVICTED = 0.3, 0.7
_FIRM_LOSS = 5.0


class BackdoorDetector(ClassifierMixin, Detector[BackdoorModel]):  # type: ignore[misc]
    """Ranks the labelled rows of a table, or labelled images, by how likely they are poisoned.

    `target` is the label that poisoned records would carry. With "auto" it is normal, benign or
    background if there is such a label, and otherwise "any". The rule "combined" trains in rounds
    and searches for triggers; "dp-loss" trains once. A `noise_multiplier` of 0 only clips, and
    None trains without DP. `paper` gives images the paper's network and training.
    """

    _model_type = BackdoorModel

    def __init__(
        self,
        *,
        target: Any = "auto",
        rule: str = "combined",
        noise_multiplier: Noise = "auto",
        steps: int | None = None,
        paper: bool = False,
    ) -> None:
        self.target, self.rule = target, rule
        self.noise_multiplier, self.steps, self.paper = noise_multiplier, steps, paper

    def fit(
        self, X: Any, y: Any, *, progress: Progress = silent, _stream: SecureStream | None = None
    ) -> Self:
        check_choice("rule", self.rule, RULES)
        stream = _stream or SecureStream()
        rng = generator_from(stream)
        features, classes = learn_features(X, ports_name_services=False), _classes(y)
        model = BackdoorModel(
            features=features,
            paper=self.paper,
            classes=classes,
            watched=self._watched(classes),
            threshold=doubt(DISPUTED_LOSS),
        )
        rows, labels = _encoded(model, X, y)
        known = np.flatnonzero(labels != UNKNOWN)
        if min(len(known), _MAX_TRAINING_ROWS) < len(rows):
            sample = known[at_most(_MAX_TRAINING_ROWS, len(known), rng)]
            rows, labels = rows[sample], labels[sample]
        rounds = self._rounds(is_table=isinstance(features, TableFeatures))
        self.training_ = rounds[-1]
        aside = np.zeros(len(rows), bool)
        for training in rounds[:-1]:
            model = _trained(model, rows[~aside], labels[~aside], training, stream, progress)
            examined = _examined(model, rows, labels, _DOUBTED, rng)
            # With no trigger to go by, every disputed record might teach the next round one.
            threshold = examined.threshold if examined.triggers else model.threshold
            doubted = aside | (examined.scores(rows, labels)["score"].to_numpy() > threshold)
            aside = aside if doubted.all() else doubted
        model = _trained(model, rows[~aside], labels[~aside], rounds[-1], stream, progress)
        if self.rule == "combined":
            model = _examined(model, rows, labels, _CONVICTED, rng)
        self.model_ = model
        self._given = {text_of(label): label for label in pd.Series(y).unique()}
        return self

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels as `fit` got them. A loaded model has them as text."""
        given = getattr(self, "_given", {})
        return np.array([given.get(name, name) for name in self._fitted().classes])

    @property
    def n_features_in_(self) -> int:
        return self._fitted().features.size

    @property
    def triggers_(self) -> pd.DataFrame:
        """The likeliest first: `trigger`, `carriers`, their `disputed` share and `variety`."""
        model = self._fitted()
        rows = [
            (t.spell(model.features), t.carriers, t.disputed, t.variety) for t in model.triggers
        ]
        return pd.DataFrame(rows, columns=["trigger", "carriers", "disputed", "variety"])

    def report(
        self, X: Any, y: Any, *, budget: float | None = None, threshold: float | None = None
    ) -> pd.DataFrame:
        """For each record: `score`, `flagged`, `dp_loss`, the `predicted` label, and its `trigger`.

        `budget` flags that share of these records, and `threshold` replaces the model's own.
        """
        model = self._fitted()
        scores = model.scores(*_encoded(model, X, y))
        self._flag(scores, budget, threshold)
        return scores

    def score_samples(self, X: Any, y: Any) -> NDArray[np.float64]:
        """As in scikit-learn, lower means more suspect."""
        return -self.report(X, y)["score"].to_numpy()

    def predict(self, X: Any) -> NDArray[Any]:
        """The classifier's labels."""
        model = self._fitted()
        rows = rows_of(X, model.features)
        return self.classes_[model.judge(rows, np.full(len(rows), UNKNOWN))[1]]

    def fit_resample(self, X: Any, y: Any, **options: Any) -> tuple[Any, Any]:
        """Fit, and give the records and labels that are not flagged."""
        kept = ~self.fit(X, y, **options).report(X, y)["flagged"].to_numpy()
        return _safe_indexing(X, kept), _safe_indexing(y, kept)

    def _watched(self, classes: tuple[str, ...]) -> tuple[str, ...]:
        target = text_of(self.target)
        if target == "auto":
            # The labels 0, f and no may be harmless traffic, or a digit, a letter and an answer.
            words = (name for name in classes if len(name) > 2 and name.casefold() != "false")
            return tuple(filter(Frame.is_harmless, words)) or classes
        named = tuple(name for name in classes if name.casefold() == target.casefold())
        if not named and target != "any":
            listed = ", ".join(classes[:30])
            raise UsageError(f"no record has the label {target!r}; choose any, or from {listed}")
        return named or classes

    def _rounds(self, *, is_table: bool) -> list[Training]:
        rounds = TABLE_ROUNDS if is_table else (PAPER_TRAINING,) * 2 if self.paper else IMAGE_ROUNDS
        chosen = [training.changed(self.noise_multiplier, self.steps) for training in rounds]
        if self.noise_multiplier is None and PAPER_TRAINING not in rounds:
            # The rates above are for clipped gradients; this is how a classifier is often trained.
            chosen = [replace(t, optimizer="adam", learning_rate=3e-3) for t in chosen]
        return chosen[-1:] if self.rule == "dp-loss" else chosen


def _label_texts(y: Any) -> tuple[NDArray[np.intp], list[str]]:
    if y is None or np.ndim(y) != 1:
        raise InputError("it has no labels, which backdoor detection needs; give one per record")
    codes, values = pd.factorize(pd.Series(y), use_na_sentinel=False)
    return codes, [text_of(value) for value in values]


def _classes(y: Any) -> tuple[str, ...]:
    classes = tuple(sorted(set(_label_texts(y)[1]) - {""}))
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"its records have {len(classes):,} different label(s); backdoor detection needs from "
            f"2 to {MAX_CLASSES:,}, so name the right column with --label, or use detect outliers"
        )
    return classes


def _encoded(model: BackdoorModel, X: Any, y: Any) -> tuple[NDArray[Any], NDArray[np.int64]]:
    rows, (codes, texts) = rows_of(X, model.features), _label_texts(y)
    if len(codes) != len(rows):
        raise InputError(f"it has {len(rows):,} records but {len(codes):,} labels; give one each")
    return rows, places_of(texts, model.classes, UNKNOWN)[codes]


def _examined(
    model: BackdoorModel,
    rows: NDArray[Any],
    labels: NDArray[np.int64],
    least_disputed: float,
    rng: np.random.Generator,
) -> BackdoorModel:
    """With the triggers that its disputed records share."""
    losses = model.judge(rows, labels)[0]
    disputed, watched = losses > DISPUTED_LOSS, model.is_watched(labels)
    groups = disputed & watched, disputed & ~watched
    triggers = find_triggers(rows, model.features, groups, least_disputed, rng)
    # A label that is mostly disputed has not been learned, which says nothing of poison.
    shares = pd.Series(disputed).groupby(np.array(model.classes)[labels]).mean()
    learned = tuple(name for name in model.watched if shares.get(name, 1) <= 0.5)
    limit = DISPUTED_LOSS
    if not isinstance(model.features, TableFeatures):
        # Some percent of clean images are disputed, and they are the ones that a model learns most
        # from. So the doubt must be firm, next to the log-odds that a usual label gets.
        usual = -np.log(np.expm1(np.clip(np.median(losses), 1e-9, DISPUTED_LOSS)))
        limit = float(np.clip(usual / 2, DISPUTED_LOSS, _FIRM_LOSS))
    found = {"triggers": tuple(triggers), "watched": learned, "threshold": round(doubt(limit), 6)}
    return model.model_copy(update=found)


def _trained(
    model: BackdoorModel,
    rows: NDArray[Any],
    labels: NDArray[np.int64],
    training: Training,
    stream: SecureStream,
    progress: Progress,
) -> BackdoorModel:
    # Clipped gradients vote by number, so a side that is far outnumbered would never be learned.
    sides = labels if model.watched == model.classes else model.is_watched(labels).astype(int)
    counts = np.bincount(sides)
    repeats = np.ceil(len(rows) / (2 * len(counts) * np.maximum(counts, 1))).astype(int)
    examples = np.repeat(np.arange(len(rows)), repeats[sides])
    network = model.blank_network(generator_from(stream))

    def losses(batch: tf.Tensor, answers: tf.Tensor, trace: Trace | None) -> tf.Tensor:
        logits = model.logits(network, batch, trace)
        return tf.nn.sparse_softmax_cross_entropy_with_logits(answers, logits)

    train(network.layers, losses, [rows[examples], labels[examples]], training, stream, progress)
    return model.with_weights_of(network)
