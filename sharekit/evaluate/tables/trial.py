"""The rows that detectors are trained and tested on, and the jobs that do it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from sharekit.evaluate.sampling import Basis
from sharekit.evaluate.tables import utility
from sharekit.evaluate.tables.all_rows import AllRows
from sharekit.evaluate.tables.classifiers import PAPER_CLASSIFIERS, XGBOOST
from sharekit.evaluate.tables.rows import NO_FAMILY, Indices, Rows

SAMPLED_ROWS = 15_000
TEST_ROWS = 100_000

Jobs = dict[Any, Callable[[], Any]]


@dataclass(frozen=True)
class Detectors:
    binary: Mapping[str, utility.Confusion]
    by_family: utility.Confusion


@dataclass(frozen=True)
class Utility:
    binary: utility.Task
    families: utility.Task
    on_release: Detectors
    on_real: Detectors
    tested_on_holdout: bool


@dataclass(frozen=True)
class Trial:
    sides: Mapping[str, Rows]
    """To train on, by role."""
    test: Rows
    on_holdout: bool

    @classmethod
    def of(
        cls,
        real: AllRows,
        release: AllRows,
        holdout: AllRows | None,
        quarter_and_rest: tuple[Indices, Indices],
        rng: np.random.Generator,
    ) -> Self:
        """Without a holdout, the test is a quarter of the real rows, as their sample is split."""
        training = real.with_rare_families()
        if holdout is not None:
            test = holdout.with_rare_families()
        elif real.is_whole:
            test, training = (training[rows] for rows in quarter_and_rest)
        else:
            is_tested = rng.permutation(len(training)) < len(training) / 4
            test, training = training[is_tested], training[~is_tested]
        test = _labelled(test)
        if test.weights is None:
            test = test.sample(TEST_ROWS, rng)
        sides = {"release": _labelled(release.with_rare_families()), "real": _labelled(training)}
        return cls(sides, test, holdout is not None)

    @property
    def obstacle(self) -> str | None:
        real, release = self.sides["real"], self.sides["release"]
        if real.columns.label is None:
            return "No detector was trained, as the table has no label; name one with --label."
        for role, rows in (("real table", real), ("release", release), ("test rows", self.test)):
            if not len(rows):
                return f"No detector was trained, as the label is empty in the {role}."
        for role, rows in (("real table", real), ("release", release)):
            if not np.ptp(rows.families):
                only = rows.columns.families[rows.families[0]]
                return f"No detector was trained, as the {role} has a single class, {only!r}."
        return None

    def jobs(self) -> Jobs:
        if self.obstacle:
            return {}
        binary, families = utility.binary_task(self.test), utility.family_task(self.test)
        tasks = [(binary, utility.BINARY_ROUNDS), (families, utility.FAMILY_ROUNDS)]
        learners: dict[str, Callable[..., Any]] = {
            XGBOOST: partial(utility.boost_and_test, tasks),
            "paper": partial(
                utility.train_and_test, PAPER_CLASSIFIERS, binary, most_rows=SAMPLED_ROWS
            ),
        }
        return {
            (side, name): partial(learner, rows, self.test)
            for name, learner in learners.items()
            for side, rows in self.sides.items()
        }

    def result(self, done: Mapping[Any, Any]) -> Utility | str:
        """From the results of `jobs`. Or why there is none."""

        def detectors(side: str) -> Detectors:
            binary, by_family = done[side, XGBOOST]
            return Detectors({**done[side, "paper"], XGBOOST: binary}, by_family)

        return self.obstacle or Utility(
            utility.binary_task(self.test),
            utility.family_task(self.test),
            detectors("release"),
            detectors("real"),
            tested_on_holdout=self.on_holdout,
        )

    def bases(self) -> list[Basis]:
        if self.obstacle:
            return []

        def remark(*tables: Rows) -> str:
            return "rare kinds whole" * any(rows.weights is not None for rows in tables)

        sizes = {role: len(self.sides[role]) for role in ("real", "release")}
        fewer = {role: min(size, SAMPLED_ROWS) for role, size in sizes.items()}
        tested = {"holdout" if self.on_holdout else "real": len(self.test)}
        return [
            Basis("xgboost", "XGBoost's training", sizes, remark(*self.sides.values())),
            Basis("other_detectors", "The other detectors' training", fewer),
            Basis("test", "The detectors' test", tested, remark(self.test)),
        ]


def _labelled(rows: Rows) -> Rows:
    labelled = rows.families != NO_FAMILY
    return rows if labelled.all() else rows[labelled]
