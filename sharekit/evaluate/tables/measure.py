"""Every measurement of a release, run side by side on the machine's cores."""

import os
import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from sharekit.evaluate.sampling import Basis
from sharekit.evaluate.tables import copies, inference
from sharekit.evaluate.tables.all_rows import AllRows
from sharekit.evaluate.tables.control import SEEN_BY_THE_RELEASE, Control, check_control
from sharekit.evaluate.tables.equal_rows import EqualRows
from sharekit.evaluate.tables.evidence import Evidence
from sharekit.evaluate.tables.fidelity import Fidelity, measure_fidelity
from sharekit.evaluate.tables.membership import Attack, attack_membership
from sharekit.evaluate.tables.population import (
    SCALES,
    UNALTERED,
    Population,
    measure_proximity,
    unaltered_features,
)
from sharekit.evaluate.tables.rows import Indices, at_most
from sharekit.evaluate.tables.trial import Jobs, Trial, Utility
from sharekit.progress import Progress

FIDELITY_ROWS = 100_000
ATTACKED_ROWS = 20_000
_MAX_THREADS = 8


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
    copies: Evidence
    attacks: Attacks | None
    """None where the control has an objection."""
    bases: Sequence[Basis]


def measure(
    real: AllRows,
    release: AllRows,
    holdout: AllRows | None,
    progress: Progress,
    *,
    times_taken: float = 0,
) -> Measurements:
    """`times_taken` is how often a time that could have occurred is a real row's."""
    equal = EqualRows.of(real, release, holdout)
    found = _measure(real, release, holdout, equal, check_control(real, holdout, equal), progress)
    timed = copies.copies_with_their_times(real, release, times_taken)
    by_real_rows = [*found.copies.by_real_rows, *timed]
    return replace(found, copies=replace(found.copies, by_real_rows=by_real_rows))


def _measure(
    real: AllRows,
    release: AllRows,
    holdout: AllRows | None,
    equal: EqualRows,
    control: Control,
    progress: Progress,
) -> Measurements:
    rng = np.random.default_rng(0)
    others = None if control.objection else holdout
    population = Population(real if others is None else real + others, real.count)
    targets, is_member = population.targets(ATTACKED_ROWS, rng)
    sampled = at_most(ATTACKED_ROWS, len(release.sample), rng)
    quarter, rest = _quarter_and_rest(len(real.sample), rng)
    trial = Trial.of(real, release, None if control.overlaps else holdout, (quarter, rest), rng)

    jobs = trial.jobs()
    compared = min(len(quarter), len(release.sample), FIDELITY_ROWS // 3)
    jobs["fidelity"] = partial(
        measure_fidelity,
        real.sample[rest[at_most(FIDELITY_ROWS, len(rest), rng)]],
        release.sample.sample(compared, rng),
        real.sample[quarter[at_most(compared, len(quarter), rng)]],
    )
    near = partial(measure_proximity, population, targets, release, sampled)
    views: Jobs = {scale: partial(near, scale) for scale in SCALES}
    unaltered = unaltered_features(population.rows.sample, release.sample)
    if 0 < len(unaltered) < len(real.columns.names):
        views[UNALTERED] = partial(near, "relative", unaltered)
    if others is not None:
        jobs["attributes"] = partial(inference.infer_attributes, population, release)
        jobs["singling out"] = partial(inference.single_out, population, release)
    if population.rows.is_whole and release.is_whole:
        done = run_all(jobs | views, "Evaluating", progress)
    else:
        # The searches take longest, and each thread holds a block and its points.
        done = run_all(views | jobs, "Evaluating", progress, most_threads=2)

    proximities = {scale: done[scale] for scale in views}
    evidence = Evidence.of(population, release, equal, proximities)
    if evidence.is_holdout_copied:
        seen = Control(SEEN_BY_THE_RELEASE, overlaps=True)
        return _measure(real, release, holdout, equal, seen, progress)
    attacks = None
    if population.others:
        membership = attack_membership(proximities, is_member)
        attacks = Attacks(membership, done["attributes"], done["singling out"])
    fidelity = {"real": min(FIDELITY_ROWS, len(rest)) + compared, "release": compared}
    return Measurements(
        utility=trial.result(done),
        fidelity=done["fidelity"],
        control=control,
        is_same_table=copies.is_same_table(real, release, equal),
        copies=evidence,
        attacks=attacks,
        bases=[
            *_bases_of_attacks(real, release, others),
            *trial.bases(),
            Basis("fidelity", "Likeness", fidelity),
        ],
    )


def _quarter_and_rest(count: int, rng: np.random.Generator) -> tuple[Indices, Indices]:
    shuffled = rng.permutation(count)
    return np.sort(shuffled[: count // 4]), np.sort(shuffled[count // 4 :])


def _bases_of_attacks(real: AllRows, release: AllRows, others: AllRows | None) -> list[Basis]:
    attacked = {"real": real, "holdout": others} if others else {"real": real}
    sides = attacked | {"release": release}

    def sampled(tables: Mapping[str, AllRows], most: float) -> dict[str, int]:
        return {role: int(min(len(rows.sample), most)) for role, rows in tables.items()}

    each, near = "each against all rows", "Near copies and membership" if others else "Near copies"
    exact = "Exact copies and identifiers" if others else "Identifiers, and copies with their times"
    everything = {role: rows.count for role, rows in sides.items()}
    bases = [
        Basis("exact_copies_and_identifiers", exact, everything),
        Basis("neighbours", near, sampled(sides, ATTACKED_ROWS), each),
        Basis("attribute_inference", "Hidden values", sampled(attacked, inference.TARGETS), each),
        Basis("singling_out", "Singling out", sampled(attacked, np.inf), each),
    ]
    return bases if others else bases[:2]


def run_all(
    jobs: Jobs, stage: str, progress: Progress, most_threads: int = _MAX_THREADS
) -> dict[Any, Any]:
    """One thread a job beats several threads in each, whose serial parts leave cores idle."""
    # OpenMP's limit belongs to the thread that sets it.
    one_thread = partial(threadpool_limits, 1, "openmp")
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, most_threads), initializer=one_thread)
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
