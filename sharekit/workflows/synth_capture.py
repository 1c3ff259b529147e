"""`synth` for a capture: its flows, read and split for training."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sharekit.encoding import packets
from sharekit.encoding.rows import read_rows
from sharekit.errors import InputError, UsageError
from sharekit.evaluate.report import Evaluation
from sharekit.evaluate.tables.guarantee import Claim
from sharekit.evaluate.tables.rows import MIN_ROWS
from sharekit.ingest.table import open_table
from sharekit.ingest.traffic.series import read_series
from sharekit.progress import Progress
from sharekit.synth.fit import Fitted
from sharekit.synth.prepare import prepare
from sharekit.synth.series.fit import fit_series
from sharekit.workflows.holdout import HOLDOUT_SHARE, Training
from sharekit.workflows.release import Release
from sharekit.workflows.spending import Spending


def read_capture(
    paths: Sequence[Path],
    spending: Spending,
    max_length: int,
    progress: Progress,
    *,
    holds_out: bool,
) -> Training:
    if len({path.resolve() for path in paths}) < len(paths):
        raise UsageError("an input is given twice, which would repeat its packets; give it once")
    ledger, recipe = spending.ledger(learns=True), spending.recipe
    notes: list[str] = []
    flows = read_series(paths, max_length, progress=progress, tell_owner=notes.append)
    name = str(paths[0]) + f" and {len(paths) - 1} more" * (len(paths) > 1)
    if not len(flows):
        raise InputError(f"cannot use {name}: too few flows, as it has no IP packet")
    with open_table(packets.flow_table(flows), packets.FLOWS) as table:
        rows = read_rows(replace(table, name=name))
    holdout = None
    if holds_out:
        coins = rows.coins(ledger, HOLDOUT_SHARE)
        rows, held = rows.where(~own for own in coins), np.concatenate(coins)
        flows, holdout = flows.where(~held), flows.where(held)

    def fit() -> Fitted:
        table = prepare(ledger, rows, recipe, progress, series="flows")
        return fit_series(
            ledger,
            table,
            packets.as_series(flows, table.domain, table.cells),
            key=None,
            unit=packets.UNIT,
            max_length=max_length,
            recipe=recipe,
            progress=progress,
        )

    def evaluate(release: Release, progress: Progress) -> Evaluation:
        # Their libraries take seconds to load.
        from sharekit.workflows.drawn_flows import DrawnFlows
        from sharekit.workflows.evaluate_series import judge_flows

        assert isinstance(release.drawn, DrawnFlows)
        captures = [(name, flows), ("the release", release.drawn.flows)]
        if holdout is not None and len(holdout) >= MIN_ROWS:
            captures.append((f"set aside from {name}", holdout))
        claim = Claim.model_validate(release.statement)
        return judge_flows(captures, claim=claim, min_accuracy=None, progress=progress)

    return Training(name, rows.fingerprint, tuple(notes), fit, evaluate if holds_out else None)
