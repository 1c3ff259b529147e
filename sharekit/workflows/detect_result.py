"""What `detect` is asked to do, and what it found."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from sharekit.detect.alerts import threshold_over
from sharekit.ingest.spool import Spool
from sharekit.progress import Progress

if TYPE_CHECKING:
    from sharekit.detect.estimator import Detector

# Under every score, so that each record gets its reasons while the threshold is not yet known.
FLAG_ALL = -1.0


@dataclass(frozen=True)
class Job:
    data: Any
    train: Any
    model: str | Path | None
    cleaned: Path | None
    format: str
    reading: dict[str, Any]
    settings: dict[str, Any]
    fitting: dict[str, Any]
    budget: float | None
    threshold: float | None
    progress: Progress

    @property
    def teacher(self) -> Any:
        return self.data if self.train is None else self.train

    def threshold_for(self, scores: Spool, usual: float) -> float:
        if self.budget is not None:
            return budget_threshold(scores, self.budget)
        return usual if self.threshold is None else self.threshold


@dataclass(frozen=True)
class Detection:
    """What `detect` found. For the owner's eyes only: nothing here is differentially private.

    The scores of a large input wait in a temporary file. Only `scores` loads them all.
    """

    _stored: Spool = field(repr=False)
    threshold: float
    """The records whose score exceeds this are flagged."""
    detector: "Detector[Any]"
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()

    @property
    def records(self) -> int:
        """How many were scored."""
        return self._stored.rows

    @cached_property
    def scores(self) -> pd.DataFrame:
        """For each record in order: `row` (from 0), `score`, `flagged`, and the detector's own."""
        return pd.concat(self.blocks())

    def blocks(self) -> Iterator[pd.DataFrame]:
        """The rows of `scores`, a block at a time."""
        start = 0
        for table in self._stored:
            scores = table.to_pandas().set_axis(range(start, start + len(table)))
            scores.insert(0, "row", scores.index)
            scores.insert(2, "flagged", scores["score"] > self.threshold)
            if "reasons" in scores:
                scores["reasons"] = scores["reasons"].where(scores["flagged"], "")
            scores.attrs["threshold"] = self.threshold
            start += len(table)
            yield scores

    def count_flagged(self) -> int:
        """How many records are flagged."""
        return sum(int((t["score"].to_numpy() > self.threshold).sum()) for t in self._stored)

    def oddest(self, count: int) -> pd.DataFrame:
        """The flagged outliers or log records that score highest, one for each of the reasons."""
        tops: list[pd.DataFrame] = []
        for scores in self.blocks():
            both = pd.concat([*tops, scores[scores["flagged"]]])
            ranked = both.sort_values("score", ascending=False, kind="stable")
            tops = [ranked.drop_duplicates("reasons")[:count]]
        return tops[0]

    def carriers(self) -> Counter[str]:
        """For each trigger of a backdoor, how many flagged records have it."""
        counts: Counter[str] = Counter()
        for scores in self.blocks():
            counts.update(scores["trigger"][scores["flagged"]].tolist())
        del counts[""]
        return counts


def stored(report: pd.DataFrame) -> pa.Table:
    """A detector's report, as a `Detection` keeps it."""
    table = pa.Table.from_pandas(report.drop(columns="flagged"), preserve_index=False)
    return table.replace_schema_metadata()


def budget_threshold(scores: Spool, budget: float) -> float:
    return threshold_over(lambda: (t["score"].to_numpy() for t in scores), scores.rows, budget)


def sampling_note(name: str, used: int, total: int, what: str) -> str:
    return (
        f"The detector learned from a random sample of {name}: {used:,} of its {total:,} {what}. "
        "Every record was scored."
    )
