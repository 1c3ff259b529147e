"""What the three detectors share: a fitted model that is a plain document, and its file."""

import math
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import ConfigDict, ValidationError
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from sharekit.detect.alerts import check_alerts, threshold_for
from sharekit.detect.networks import Network
from sharekit.errors import InputError, UsageError
from sharekit.files import atomic_write
from sharekit.ingest.schema import Document, Schema, first_problem

MAX_FILE_BYTES = 256 << 20


class Fitted(Document):
    """Holds raw scales, values and records, so it is for the owner only and claims no ε."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    format: Literal["sharekit detector"] = "sharekit detector"
    version: Literal[1] = 1
    audience: Literal["the data's owner only"] = "the data's owner only"
    threshold: float = 0.0
    weights: bytes = b""
    table: Schema | None = None
    """All columns of the file that it learned from, in order, for later files with no header."""

    def blank_network(self, rng: np.random.Generator) -> Network:
        raise NotImplementedError

    def network(self) -> Network:
        network = self.blank_network(np.random.default_rng(0))
        sizes = [math.prod(variable.shape) for variable in network.variables]
        parts = np.split(unpack(self.weights, sum(sizes)), np.cumsum(sizes)[:-1])
        for variable, part in zip(network.variables, parts, strict=True):
            variable.assign(part.reshape(variable.shape))
        return network

    def with_weights_of(self, network: Network) -> Self:
        weights = b"".join(pack(variable.numpy()) for variable in network.variables)
        return self.model_copy(update={"weights": weights})

    def check(self) -> None:
        """Raise a ValueError if the parts of a model from a file do not fit together."""
        self.network()


def pack(values: NDArray[Any]) -> bytes:
    return values.astype("<f4").tobytes()


def unpack(packed: bytes, *shape: int) -> NDArray[np.float32]:
    values = np.frombuffer(packed, "<f4").reshape(shape)
    if not (np.abs(values) < 1e12).all():
        raise ValueError("a number is out of range")
    return values


Model = TypeVar("Model", bound=Fitted)


class Detector(BaseEstimator, Generic[Model]):  # type: ignore[misc]
    _model_type: ClassVar[type[Fitted]]
    model_: Model

    @property
    def threshold_(self) -> float:
        """A record whose score exceeds this is flagged."""
        return self._fitted().threshold

    @threshold_.setter
    def threshold_(self, threshold: float) -> None:
        check_alerts(None, threshold)
        self.model_ = self._fitted().model_copy(update={"threshold": float(threshold)})

    def save(self, path: str | Path) -> None:
        """Write the model, readable by its owner only."""
        with atomic_write(Path(path), owner_only=True) as file:
            file.write(self._fitted().model_dump_json().encode())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """A detector that scores as the saved one did."""
        detector = cls()
        try:
            with Path(path).open("rb") as file:
                text = file.read(MAX_FILE_BYTES + 1)
            if len(text) > MAX_FILE_BYTES:
                raise ValueError("it is larger than any model")
            detector.model_ = cls._model_type.model_validate_json(text)  # type: ignore[assignment]
            detector.model_.check()
            return detector
        except OSError as error:
            cause = str(error.strerror)
        except ValidationError as error:
            places = {problem["loc"] for problem in error.errors()}
            if ("version",) in places:
                cause = "it is from a newer sharekit"
            elif ("detector",) in places:
                cause = "it is another kind of detector's model"
            elif () in places:
                cause = "it is damaged, or is not a model"
            else:
                cause = first_problem(error)
        except ValueError as error:
            cause = f"it is damaged ({error})"
        kind = cls._model_type.model_fields["detector"].default
        raise InputError(
            f"cannot read {path}: {cause}; give a file written by detect {kind} --save-model"
        )

    def _fitted(self) -> Model:
        check_is_fitted(self, "model_")
        return self.model_

    def _flag(self, scores: pd.DataFrame, budget: float | None, threshold: float | None) -> None:
        """Put `flagged` after `score`, and the threshold used in `attrs`."""
        check_alerts(budget, threshold)
        if not np.isfinite(scores["score"]).all():
            raise InputError("the model gives it no scores, so the model is damaged; train anew")
        if budget is not None:
            threshold = threshold_for(scores["score"].to_numpy(), budget)
        scores.attrs["threshold"] = self.threshold_ if threshold is None else threshold
        scores.insert(1, "flagged", scores["score"] > scores.attrs["threshold"])


class UnlabelledDetector(Detector[Model]):
    """As in scikit-learn, lower means odder here; in `report`, higher does."""

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        raise NotImplementedError

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Negative for the records that are flagged."""
        return self.score_samples(X) + self.threshold_

    def predict(self, X: Any) -> NDArray[np.int64]:
        """−1 for the records that are flagged, 1 for the others."""
        return np.where(self.decision_function(X) < 0, -1, 1)


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise UsageError(f"there is no {name} {value!r}; choose from {', '.join(choices)}")
