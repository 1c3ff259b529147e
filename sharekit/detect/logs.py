"""Log anomalies: sessions that DeepLog, trained by DP-SGD, or a set of habits does not expect."""

import math
from collections.abc import Sequence, Sized
from typing import Any, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sharekit.detect.alerts import DEFAULT_BUDGET, threshold_for
from sharekit.detect.estimator import UnlabelledDetector, check_choice
from sharekit.detect.log_model import MAX_VOCABULARY, MAX_WINDOW, UNSEEN_LOSS, LogModel, Rule
from sharekit.detect.sessions import (
    Sessions,
    of_raw_lines,
    of_sequences,
    session_keys,
    usual_session,
)
from sharekit.detect.templates import masked, mine
from sharekit.detect.training import Noise, Training, at_most, generator_from, train
from sharekit.errors import InputError, UsageError
from sharekit.privacy.layers import Trace
from sharekit.privacy.stream import SecureStream
from sharekit.privacy.tensors import tf
from sharekit.progress import Progress, silent

RULES = get_args(Rule)
TRAINING = Training(0.25, 450, 1e-2, batch=256, averaged=0.2)
PAPER_TRAINING = Training(1.0, 37_000, 1e-3, batch=256)
# Clipping silences a minority, such as a rare but normal branch. A smaller loss is clipped less.
_LOSS_SCALE = 0.2
_UNITS, _PAPER_UNITS = 64, 256
_MAX_TRAINING_WINDOWS = 1_000_000


class LogDetector(UnlabelledDetector[LogModel]):
    """Scores sequences of events (lists, or texts with spaces between the events), or raw lines.

    With `raw`, lines are mined for templates. Those with the same match of the regular expression
    `session` share a score; with "auto" that is HDFS's block id if the lines have one, and with
    None each line is judged by the lines before it. Pairs of a session and a line take the place of
    a pattern.

    The rule "top-k" flags an event that is not among the `top_k` likeliest, "probability" one that
    is less likely than `probability`, and "unseen-set" a set of events that training never had.
    A `noise_multiplier` of 0 only clips, and None trains without DP. `paper` takes the paper's
    network and training.

    With `all_normal`, nothing that training had is flagged. If it is False, the training sessions
    may hold anomalies, and up to 5% of them are flagged. None judges that from the sessions.
    """

    _model_type = LogModel

    def __init__(
        self,
        *,
        rule: str = "combined",
        top_k: int = 9,
        probability: float = 1e-5,
        window: int = 10,
        raw: bool = False,
        session: str | None = "auto",
        all_normal: bool | None = None,
        noise_multiplier: Noise = "auto",
        steps: int | None = None,
        paper: bool = False,
    ) -> None:
        self.rule, self.top_k, self.probability, self.window = rule, top_k, probability, window
        self.raw, self.session, self.all_normal = raw, session, all_normal
        self.noise_multiplier, self.steps, self.paper = noise_multiplier, steps, paper

    def fit(
        self,
        X: Sequence[Any],
        y: None = None,
        *,
        progress: Progress = silent,
        _stream: SecureStream | None = None,
        _all_normal: bool | None = None,
    ) -> Self:
        """`_all_normal` is what the caller knows, for when the user has not said."""
        threshold = self._checked_threshold()
        self.training_ = (PAPER_TRAINING if self.paper else TRAINING).changed(
            self.noise_multiplier, self.steps
        )
        # A stray empty line must not teach that a session can do without every event.
        records, names = _split(_listed(X)) if self.raw else (_listed(X), None)
        filled = [place for place, record in enumerate(records) if not _is_blank(record)]
        records, templates, session = [records[place] for place in filled], None, None
        is_named = names is not None and self.session == "auto"
        if not records:
            raise InputError("it has no events to learn from; give a log with some")
        if self.raw:
            masks, session = masked(records), None if is_named else self._session_in(records)
            templates = mine(*masks)
            sessions = of_raw_lines(
                records,
                masks,
                templates,
                _keys(records, names if is_named else None, filled, session),
            )
        else:
            sessions = of_sequences(records)
        commonest = np.argsort(-np.bincount(sessions.events), kind="stable")
        model = LogModel(
            rule=self.rule,  # type: ignore[arg-type]
            threshold=threshold,
            window=self.window,
            units=_PAPER_UNITS if self.paper else _UNITS,
            templates=templates,
            session=session,
            has_named_sessions=is_named,
            events=tuple(sessions.names[place] for place in commonest),
        )
        model = self._trained(model, sessions, _stream or SecureStream(), progress)
        all_normal = _all_normal if self.all_normal is None else self.all_normal
        if all_normal is None and self.rule != "combined":
            all_normal = True
        self.model_ = model.with_habits_of(sessions, all_normal=all_normal)
        if not self.model_.all_normal and self.rule == "combined":
            scores = self.model_.scores(sessions)["score"].to_numpy()
            self.threshold_ = max(threshold_for(scores, DEFAULT_BUDGET), threshold)
        return self

    def score_samples(self, X: Sequence[Any]) -> NDArray[np.float64]:
        return -self.report(X)["score"].to_numpy()

    def fit_predict(self, X: Sequence[Any], y: None = None, **options: Any) -> NDArray[np.int64]:
        """Records that are searched for anomalies are not taken to be all normal."""
        flagged = self.fit(X, _all_normal=False, **options).report(X)["flagged"]
        if self.model_.fallback_budget and not flagged.any():
            flagged = self.report(X, budget=self.model_.fallback_budget)["flagged"]
        return np.where(flagged, -1, 1)

    def report(
        self, X: Sequence[Any], *, budget: float | None = None, threshold: float | None = None
    ) -> pd.DataFrame:
        """For each record: `score`, `flagged`, the score's parts, and `reasons` if it is flagged.

        `budget` flags that share of these records, and `threshold` replaces the model's own.
        """
        model, records = self._fitted(), _listed(X)
        if model.templates is None:
            scores = model.scores(of_sequences(records))
        else:
            scores = _raw_scores(model, model.templates, records)
        self._flag(scores, budget, threshold)
        scores["reasons"] = scores["reasons"].where(scores["flagged"], "")
        return scores

    def _checked_threshold(self) -> float:
        check_choice("rule", self.rule, RULES)
        for name, value, low, high in (
            ("top-k", self.top_k, 1, MAX_VOCABULARY),
            ("the window", self.window, 1, MAX_WINDOW),
            ("the probability", self.probability, math.exp(1 - UNSEEN_LOSS), 1),
        ):
            if not low <= value <= high:
                raise UsageError(f"{name} must be from {low:.1g} to {high}, but is {value:g}")
        return {
            "combined": 1.0,
            "top-k": self.top_k,
            "probability": -math.log(self.probability),
            "unseen-set": 0.5,
        }[self.rule]

    def _session_in(self, lines: list[str]) -> str | None:
        if self.session == "auto":
            return usual_session(lines)
        if self.session is not None and not any(session_keys(lines, self.session)):
            raise InputError(f"no line matches the session pattern {self.session!r}; correct it")
        return self.session

    def _trained(
        self, model: LogModel, sessions: Sessions, stream: SecureStream, progress: Progress
    ) -> LogModel:
        rng = generator_from(stream)
        rows, row_of, _ = sessions.windows(model.codes(sessions)[0], model.window)
        examples = rows[row_of[at_most(_MAX_TRAINING_WINDOWS, len(row_of), rng)]]
        self.examples_ = len(examples)
        network, scale = model.blank_network(rng), 1.0 if self.paper else _LOSS_SCALE

        def losses(windows: tf.Tensor, trace: Trace | None) -> tf.Tensor:
            logits, following = network(windows[:, :-1], trace), tf.cast(windows[:, -1], tf.int32)
            return scale * tf.nn.sparse_softmax_cross_entropy_with_logits(following, logits)

        train(network.layers, losses, [examples], self.training_, stream, progress)
        return model.with_weights_of(network)


def _listed(records: Any) -> list[Any]:
    if isinstance(records, str | pd.DataFrame) or not len(records := list(records)):
        raise InputError("it has no sequences or lines; give a list of them, one for each record")
    listed = [r if isinstance(r, Sized) or not pd.isna(r) else "" for r in records]
    if not all(issubclass(kind, Sized) for kind in set(map(type, listed))):
        raise InputError("it has single values for records; give a list of events or a text each")
    return listed


def _is_blank(record: Any) -> bool:
    return not len(record.strip() if isinstance(record, str) else record)


def _split(records: list[Any]) -> tuple[list[str], list[str] | None]:
    """Raw lines, and their sessions if they come in pairs."""
    if all(isinstance(record, str) for record in records):
        return records, None
    if any(isinstance(record, str) or len(record) != 2 for record in records):
        raise InputError("it has no raw lines; give texts, or pairs of a session and a text")
    return [str(line) for _, line in records], [str(name) for name, _ in records]


def _keys(
    lines: list[str], names: list[str] | None, places: list[int], pattern: str | None
) -> list[str] | None:
    """The sessions of the lines, which stand at these places among the records."""
    if names is not None:
        return [names[place] for place in places]
    return None if pattern is None else session_keys(lines, pattern)


def _raw_scores(model: LogModel, templates: Sequence[str], records: list[Any]) -> pd.DataFrame:
    """Blank lines are no events, and score zero."""
    lines, names = _split(records)
    if model.has_named_sessions and names is None:
        raise InputError(
            "its lines name no sessions, as those that the detector learned from did; "
            "give a table with session and message columns"
        )
    filled = [place for place, line in enumerate(lines) if line.strip()]
    if not filled:
        raise InputError("it has only blank lines; give a log with events")
    events = [lines[place] for place in filled]
    keys = _keys(events, names if model.has_named_sessions else None, filled, model.session)
    sessions = of_raw_lines(events, None, templates, keys)
    scores = model.scores(sessions).iloc[sessions.of_records].reset_index(drop=True)
    found = pd.concat([scores, sessions.details], axis=1).set_axis(filled)
    return pd.DataFrame(
        {
            name: part.reindex(range(len(lines)), fill_value=0 if part.dtype.kind in "if" else "")
            for name, part in found.items()
        }
    )
