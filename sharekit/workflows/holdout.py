"""`synth --report`: real rows set aside before synthesis, and the release vetted against them."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sharekit.encoding.frame import frame_of, read_frame
from sharekit.encoding.rows import PrivateRows
from sharekit.errors import InputError
from sharekit.evaluate.report import Check, Evaluation
from sharekit.evaluate.tables.guarantee import Claim
from sharekit.evaluate.tables.rows import MIN_ROWS
from sharekit.ingest.gathered import TextTable
from sharekit.ingest.table import Table
from sharekit.progress import Progress
from sharekit.workflows.evaluate import write_reports
from sharekit.workflows.release import Release
from sharekit.workflows.spending import RealTable

HOLDOUT_SHARE = 0.2


@dataclass(frozen=True)
class Split:
    table: Table
    training: PrivateRows
    holdout: TextTable
    page: Path

    def vet(self, release: Release, progress: Progress) -> Evaluation:
        """The release is written whatever the verdict, or its existence would tell of the rows."""
        try:
            evaluation = self._evaluate(release, progress)
        except InputError as error:
            check = Check("evaluation", "Does it leak?", "not tested", f"sharekit {error}.")
            evaluation = Evaluation({"real": self.table.name}, [check], [], {}, [])
        return write_reports(evaluation, self.page, None)

    def _evaluate(self, release: Release, progress: Progress) -> Evaluation:
        # Its libraries take a second to load.
        from sharekit.workflows.evaluate_table import evaluate_table

        table = replace(self.table, schema=self.training.schema)
        real = frame_of(table, self.training.text)
        written = release.files[0] if release.files[1:] else release.table
        frames = {"real": real, "release": read_frame(written, like=real)}
        if len(self.holdout.damaged) >= MIN_ROWS:
            held_out = replace(table, schema=real.schema, name=f"set aside from {table.name}")
            frames["holdout"] = frame_of(held_out, self.holdout, real)
        claim = Claim.model_validate(release.statement)
        return evaluate_table(frames, claim=claim, min_accuracy=None, progress=progress)


def set_aside(real: RealTable, page: Path) -> Split:
    held = real.ledger.hold_out(real.rows.units, HOLDOUT_SHARE)
    return Split(
        real.table, real.rows.where(~held), real.rows.text.take(np.flatnonzero(held)), page
    )
