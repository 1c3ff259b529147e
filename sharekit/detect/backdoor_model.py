"""A fitted backdoor detector: a classifier, and the triggers that were found with it."""

import math
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from sharekit.detect.alerts import rounded
from sharekit.detect.estimator import Fitted
from sharekit.detect.features import Features
from sharekit.detect.image_features import ImageFeatures
from sharekit.detect.image_networks import ImageClassifier, PaperClassifier
from sharekit.detect.networks import Network, Perceptron, in_blocks
from sharekit.detect.table_features import TableFeatures
from sharekit.detect.trigger_search import carriers_of
from sharekit.detect.triggers import MAX_TRIGGERS, Trigger
from sharekit.privacy.layers import Trace
from sharekit.privacy.tensors import tf

MAX_CLASSES = 1_000
UNKNOWN = -1
DISPUTED_LOSS = math.log(2)
"""Above this loss, the classifier gives a record's label less than even odds."""


def doubt(loss: Any) -> Any:
    """From zero to one, with one half where the dispute begins."""
    return loss / (loss + DISPUTED_LOSS)


class BackdoorModel(Fitted):
    detector: Literal["backdoor"] = "backdoor"
    features: Features
    paper: bool
    classes: tuple[str, ...] = Field(min_length=2, max_length=MAX_CLASSES)
    watched: tuple[str, ...]
    """The labels under which a high loss is enough to make a record suspect."""
    triggers: tuple[Trigger, ...] = Field(default=(), max_length=MAX_TRIGGERS)

    def blank_network(self, rng: np.random.Generator) -> Network:
        if isinstance(self.features, ImageFeatures):
            kind = PaperClassifier if self.paper else ImageClassifier
            return kind(self.features.shape, len(self.classes), rng)
        return Perceptron([len(self.features.owners()), 64, 32, len(self.classes)], rng)

    def check(self) -> None:
        super().check()
        try:
            for trigger in self.triggers:
                trigger.spell(self.features)
        except IndexError as error:
            raise ValueError("a trigger does not fit the columns") from error

    def logits(self, network: Network, rows: tf.Tensor, trace: Trace | None = None) -> tf.Tensor:
        if self.paper and not isinstance(self.features, TableFeatures):
            return network(self.features.brightness(rows), trace)
        return network(self.features.expand(rows), trace)

    def judge(
        self, rows: NDArray[Any], labels: NDArray[np.int64]
    ) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """Each record's loss, which is zero if its label is unknown, and its likeliest label."""
        network = self.network()
        logs = in_blocks(lambda block: tf.nn.log_softmax(self.logits(network, block)), rows)
        losses = np.abs(logs[np.arange(len(rows)), labels])
        return np.where(labels == UNKNOWN, 0, losses), logs.argmax(axis=1)

    def is_watched(self, labels: NDArray[np.int64]) -> NDArray[np.bool_]:
        return np.append(np.isin(self.classes, self.watched), False)[labels]

    def scores(self, rows: NDArray[Any], labels: NDArray[np.int64]) -> pd.DataFrame:
        losses, predicted = self.judge(rows, labels)
        ranks = np.zeros(len(rows), np.int64)
        for rank, trigger in reversed(list(enumerate(self.triggers, start=1))):
            ranks[carriers_of(trigger.conditions, rows)] = rank
        doubts = doubt(losses)
        score = np.where(
            ranks > 0, doubts + len(self.triggers) + 1 - ranks, doubts * self.is_watched(labels)
        )

        spelled = ["", *(trigger.spell(self.features) for trigger in self.triggers)]
        return pd.DataFrame(
            {
                "score": rounded(score),
                "dp_loss": rounded(losses),
                "predicted": np.array(self.classes, object)[predicted],
                "trigger": np.array(spelled, object)[ranks],
            }
        )
