"""Every measurement of a release, run side by side on the machine's cores."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from sharekit.evaluate.tables import copies, inference, utility
from sharekit.evaluate.tables.classifiers import PAPER_CLASSIFIERS, XGBOOST
from sharekit.evaluate.tables.control import SEEN_BY_THE_RELEASE, Control, check_control
from sharekit.evaluate.tables.fidelity import Fidelity, measure_fidelity
from sharekit.evaluate.tables.membership import Attack, attack_membership
from sharekit.evaluate.tables.population import (
    SCALES,
    UNALTERED,
    Population,
    measure_proximity,
    unaltered_features,
)
from sharekit.evaluate.tables.rows import NO_FAMILY, Rows, at_most
from sharekit.progress import Progress

SAMPLED_ROWS = 15_000
XGBOOST_ROWS = 150_000
TEST_ROWS = 100_000
FIDELITY_ROWS = 100_000
ATTACKED_ROWS = 20_000
# A holdout this large shows what chance does well enough by itself.
_AMPLE_HOLDOUT = 2_000
# With this many copies that the holdout explains away, the holdout has been copied too.
_UNEXPLAINED_COPIES = 0.02
_MAX_THREADS = 8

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
class Attacks:
    membership: Sequence[Attack]
    attributes: Mapping[str, inference.Gain]
    singling_out: inference.Gain


@dataclass(frozen=True)
class Measurements:
    utility: Utility | str
    """Or why there is none."""
    fidelity: Fidelity
    control: Control
    is_same_table: bool
    copies_by_holdout: Sequence[copies.Copies]
    copies_by_real_rows: Sequence[copies.Copies]
    attacks: Attacks | None
    """None where the control has an objection."""


def measure(real: Rows, release: Rows, holdout: Rows | None, progress: Progress) -> Measurements:
    return _measure(real, release, holdout, check_control(real, holdout), progress)


def _measure(
    real: Rows, release: Rows, holdout: Rows | None, control: Control, progress: Progress
) -> Measurements:
    rng = np.random.default_rng(0)
    others = None if control.objection else holdout
    population = Population(real if others is None else real + others, len(real))
    targets, is_member = population.targets(ATTACKED_ROWS, rng)
    sampled = at_most(ATTACKED_ROWS, len(release), rng)
    shuffled = rng.permutation(len(real))
    quarter, rest = np.sort(shuffled[: len(real) // 4]), np.sort(shuffled[len(real) // 4 :])

    on_holdout = holdout is not None and not control.overlaps
    training, test = (real, holdout) if on_holdout and holdout else (real[rest], real[quarter])
    sides = {"release": _labelled(release), "real": _labelled(training)}
    test = _labelled(test).sample(TEST_ROWS, rng)
    obstacle = _utility_obstacle(sides["release"], sides["real"], test)

    jobs = {} if obstacle else _utility_jobs(sides, test)
    compared = min(len(quarter), len(release), FIDELITY_ROWS // 3)
    jobs["fidelity"] = partial(
        measure_fidelity,
        real[rest[at_most(FIDELITY_ROWS, len(rest), rng)]],
        release.sample(compared, rng),
        real[quarter[at_most(compared, len(quarter), rng)]],
    )
    near = partial(measure_proximity, population, targets, release, sampled)
    views: Jobs = {scale: partial(near, scale) for scale in SCALES}
    if 0 < len(unaltered := unaltered_features(population.rows, release)) < len(real.values):
        views[UNALTERED] = partial(near, "relative", unaltered)
    jobs |= views
    if others is not None:
        jobs["attributes"] = partial(inference.infer_attributes, population, release)
        jobs["singling out"] = partial(inference.single_out, population, release)
    done = run_all(jobs, "Evaluating", progress)

    proximities = {scale: done[scale] for scale in views}
    by_real_rows, by_holdout = copies.copies_against_real_rows(proximities), []
    if population.others:
        by_holdout = copies.copies_against_holdout(population, release, proximities)
        if _excess(by_real_rows) > _UNEXPLAINED_COPIES and _excess(by_holdout) <= copies.MAX_EXCESS:
            seen = Control(SEEN_BY_THE_RELEASE, overlaps=True)
            return _measure(real, release, holdout, seen, progress)
    if population.others >= _AMPLE_HOLDOUT:
        by_real_rows = []
    return Measurements(
        utility=obstacle
        or Utility(
            utility.binary_task(real),
            utility.family_task(real),
            _detectors(done, "release"),
            _detectors(done, "real"),
            tested_on_holdout=on_holdout,
        ),
        fidelity=done["fidelity"],
        control=control,
        is_same_table=copies.is_same_table(real, release),
        copies_by_holdout=by_holdout,
        copies_by_real_rows=by_real_rows + copies.copies_with_their_times(real, release),
        attacks=Attacks(
            attack_membership(proximities, is_member), done["attributes"], done["singling out"]
        )
        if population.others
        else None,
    )


def _excess(tests: Sequence[copies.Copies]) -> float:
    return max(test.excess.low for test in tests)


def run_all(jobs: Jobs, stage: str, progress: Progress) -> dict[Any, Any]:
    """One thread a job beats several threads in each, whose serial parts leave cores idle."""
    # OpenMP's limit belongs to the thread that sets it.
    one_thread = partial(threadpool_limits, 1, "openmp")
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS), initializer=one_thread)
    with threadpool_limits(1, "blas"), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        try:
            futures = {key: pool.submit(job) for key, job in jobs.items()}
            for count, future in enumerate(as_completed(futures.values()), start=1):
                future.result()
                progress(stage, count, len(jobs))
        finally:
            pool.shutdown(cancel_futures=True)
    return {key: future.result() for key, future in futures.items()}


def _detectors(done: Mapping[Any, Any], side: str) -> Detectors:
    return Detectors({**done[side, "paper"], **done[side, "xgb"]}, done[side, "families"])


def _labelled(rows: Rows) -> Rows:
    labelled = rows.families != NO_FAMILY
    return rows if labelled.all() else rows[labelled]


def _utility_obstacle(release: Rows, real: Rows, test: Rows) -> str | None:
    if real.columns.label is None:
        return "No detector was trained, as the table has no label; name one with --label."
    for role, rows in (("real table", real), ("release", release), ("test rows", test)):
        if not len(rows):
            return f"No detector was trained, as the label is empty in the {role}."
    for role, rows in (("real table", real), ("release", release)):
        if not np.ptp(rows.families):
            only = rows.columns.families[rows.families[0]]
            return f"No detector was trained, as the {role} has a single class, {only!r}."
    return None


def _utility_jobs(sides: Mapping[str, Rows], test: Rows) -> Jobs:
    """The longest come first."""
    binary, families = utility.binary_task(test), utility.family_task(test)
    jobs: Jobs = {}
    for side, rows in sides.items():
        jobs[side, "families"] = partial(
            utility.train_and_test_families, families, rows, test, most_rows=XGBOOST_ROWS
        )
        jobs[side, "xgb"] = partial(
            utility.train_and_test, (XGBOOST,), binary, rows, test, most_rows=XGBOOST_ROWS
        )
        jobs[side, "paper"] = partial(
            utility.train_and_test, PAPER_CLASSIFIERS, binary, rows, test, most_rows=SAMPLED_ROWS
        )
    return jobs
