"""A fitted log detector: DeepLog's network, and the sets of events seen in training."""

import math
from collections import Counter
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from sharekit.detect.alerts import DEFAULT_BUDGET, rounded
from sharekit.detect.estimator import Fitted
from sharekit.detect.event_sets import EventSet, Habits, event_sets, seem_all_normal
from sharekit.detect.networks import Network, NextEvent, in_blocks
from sharekit.detect.sessions import FIRST_EVENT, OTHER, Sessions
from sharekit.detect.templates import MAX_TEMPLATES
from sharekit.privacy.tensors import tf

Rule = Literal["combined", "top-k", "probability", "unseen-set"]
MAX_VOCABULARY, MAX_WINDOW = 500, 32
UNSEEN_LOSS, UNSEEN_RANK = 50.0, 1_000
# In nats, beyond the worst loss in training. Without it, a new normal session would alarm as
# often as any one training session is the worst.
_MARGIN = 2.0


class LogModel(Fitted):
    detector: Literal["logs"] = "logs"
    rule: Rule
    window: int = Field(ge=1, le=MAX_WINDOW)
    units: int = Field(ge=1, le=1_024)
    templates: Annotated[tuple[str, ...], Field(max_length=MAX_TEMPLATES)] | None
    """None where the records are sequences of events, and not raw lines."""
    session: str | None = Field(max_length=1_000)
    has_named_sessions: bool = False
    """Each raw line comes with its session, as from a table's column."""
    events: tuple[str, ...]
    """All that were seen, the commonest first. Those past the vocabulary share one code."""
    sets: tuple[tuple[EventSet, Annotated[int, Field(ge=1, le=10**12)]], ...] = ()
    all_normal: bool = True
    """Whether every one of `sets` is trusted."""
    worst_loss: float = Field(default=0.0, ge=0, le=UNSEEN_LOSS)
    """Of the trusted training sessions."""

    @property
    def names(self) -> list[str]:
        return ["the end", "a rare event", *self.events[:MAX_VOCABULARY]]

    @property
    def fallback_budget(self) -> float | None:
        """What to flag of the records learned from, if none stands out.

        The anomalies may then be too many, or the log too short, for habits to show them.
        """
        return None if self.all_normal or self.rule in ("top-k", "probability") else DEFAULT_BUDGET

    def blank_network(self, rng: np.random.Generator) -> Network:
        return NextEvent(len(self.names), self.units, rng)

    def check(self) -> None:
        super().check()
        codes = {code for members, _ in self.sets for code in members}
        if not self.sets or not codes <= set(range(len(self.names))):
            raise ValueError("its sets do not fit its events")

    def describe(self) -> str:
        if self.templates is None:
            return f"Read as sequences; the detector knows {len(self.events):,} kinds of event."
        by = "their session column" if self.has_named_sessions else self.session
        grouping = f"in sessions by {by}" if by else "as one stream"
        return f"Read as raw lines, {grouping}; the detector knows {len(self.events):,} templates."

    def codes(self, sessions: Sessions) -> tuple[NDArray[np.int16], NDArray[np.bool_]]:
        """For each event, its code and whether it is new."""
        known = {name: place for place, name in enumerate(self.events)}
        places = np.array([known.get(name, -1) for name in sessions.names], np.intp)
        codes = np.where((places < 0) | (places >= MAX_VOCABULARY), OTHER, places + FIRST_EVENT)
        return codes.astype(np.int16)[sessions.events], (places < 0)[sessions.events]

    def sets_in(self, sessions: Sessions) -> tuple[list[EventSet], NDArray[np.intp]]:
        codes = self.codes(sessions)[0]
        return event_sets(codes, sessions.owners(), len(sessions.lengths), len(self.names))

    def with_habits_of(self, sessions: Sessions, *, all_normal: bool | None) -> Self:
        """`all_normal` is judged from the sessions if it is None."""
        sets, set_of = self.sets_in(sessions)
        counts = Counter(dict(zip(sets, np.bincount(set_of).tolist(), strict=True)))
        if all_normal is None:
            all_normal = seem_all_normal(counts, self.names)
        losses = self.predictions(sessions)["dp_loss"].to_numpy()
        # The very worst may be an anomaly's, yet normal losses have a long tail.
        worst = min(losses.max(), math.inf if all_normal else 2 * np.quantile(losses, 0.99))
        found = {"sets": tuple(counts.items()), "all_normal": all_normal}
        return self.model_copy(update=found | {"worst_loss": float(worst)})

    def predictions(self, sessions: Sessions) -> pd.DataFrame:
        """Each session's worst `dp_loss` and `rank`; the `event` at fault, and the one `before`."""
        rows, row_of, firsts = sessions.windows(self.codes(sessions)[0], self.window)
        network = self.network()

        def judge(windows: tf.Tensor) -> tf.Tensor:
            logs = tf.nn.log_softmax(network(windows[:, :-1]))
            own = tf.gather(logs, tf.cast(windows[:, -1:], tf.int32), batch_dims=1)
            return tf.concat([-own, tf.reduce_sum(tf.cast(logs >= own, tf.float32), 1, True)], 1)

        losses, ranks = in_blocks(judge, rows).T
        by_loss = np.argsort(losses)
        worst = by_loss[np.maximum.reduceat(np.argsort(by_loss)[row_of], firsts)]
        return pd.DataFrame(
            {
                "dp_loss": rounded(np.minimum(np.abs(losses[worst]), UNSEEN_LOSS)),
                "rank": np.maximum.reduceat(ranks[row_of], firsts).astype(np.int64),
                "before": rows[worst, -2],
                "event": rows[worst, -1],
            }
        )

    def scores(self, sessions: Sessions) -> pd.DataFrame:
        """For each session: `score`, its parts, and `reasons`."""
        found, names = self.predictions(sessions), self.names
        sets, set_of = self.sets_in(sessions)
        counts = Counter(dict(self.sets))
        habits = Habits(counts, len(names), all_normal=self.all_normal)
        seen = np.array([counts[members] for members in sets])[set_of]
        broken = np.array(
            ["" if self.all_normal and counts[s] else habits.broken(s, names) for s in sets], object
        )

        is_new = self.codes(sessions)[1]
        new = np.full(len(found), "", object)
        spelled = np.array([f"new event {name}" for name in sessions.names], object)
        new[sessions.owners()[is_new][::-1]] = spelled[sessions.events[is_new][::-1]]
        has_new = new != ""
        losses = np.where(has_new, UNSEEN_LOSS, found["dp_loss"])
        ranks = np.where(has_new, UNSEEN_RANK, found["rank"])
        seen[has_new] = 0

        limit = self.worst_loss + _MARGIN
        rarity = 1 - np.log1p(seen) / math.log1p(counts.total())
        is_alarm = has_new | (broken != "")[set_of] | (losses > limit)
        score: dict[Rule, Any] = {
            "combined": (rarity + losses / (losses + limit)) / 2 + is_alarm,
            "top-k": ranks,
            "probability": losses,
            "unseen-set": 1 / (1 + seen),
        }
        words = np.array([*names, "the start"], object)
        reasons = words[found["event"].to_numpy()] + " after " + words[found["before"].to_numpy()]
        if self.rule in ("combined", "unseen-set"):
            is_rare = (self.rule == "unseen-set") | (~is_alarm & (rarity > losses / limit))
            reasons = np.where(is_rare, "a rare set of events", reasons)
            reasons = np.where((broken != "")[set_of], broken[set_of], reasons)
        return pd.DataFrame(
            {
                "score": rounded(np.asarray(score[self.rule])),
                "dp_loss": losses,
                "rank": ranks,
                "same_set": seen,
                "reasons": np.where(has_new, new, reasons),
            }
        )
