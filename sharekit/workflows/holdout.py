"""`synth --report`: real rows set aside before synthesis, and the release vetted against them."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from sharekit.encoding.frame import Frame
from sharekit.encoding.rows import PrivateRows
from sharekit.encoding.sampled import read_sample, sample_of
from sharekit.errors import InputError
from sharekit.evaluate.report import Check, Evaluation
from sharekit.evaluate.tables.guarantee import Claim
from sharekit.evaluate.tables.rows import MIN_ROWS
from sharekit.ingest.formats.reading import TextChunk
from sharekit.ingest.gathered import TextTable
from sharekit.ingest.table import Table
from sharekit.privacy.history import Fingerprint
from sharekit.progress import Progress
from sharekit.synth.fit import Fitted
from sharekit.workflows.evaluate import write_reports
from sharekit.workflows.release import Release
from sharekit.workflows.spending import RealTable

HOLDOUT_SHARE = 0.2

Evaluate = Callable[[Release, Progress], Evaluation]


@dataclass(frozen=True)
class Training:
    """Real data that is read and split, and not yet counted."""

    name: str
    fingerprint: Fingerprint
    owner_notes: tuple[str, ...]
    fit: Callable[[], Fitted]
    evaluate: Evaluate | None
    """Against the units that were set aside, if any were."""


@dataclass(frozen=True)
class Split:
    table: Table
    training: PrivateRows
    holdout: PrivateRows

    def evaluate(self, release: Release, progress: Progress) -> Evaluation:
        # Its libraries take a second to load.
        from sharekit.evaluate.tables.all_rows import LIMIT
        from sharekit.workflows.evaluate_table import evaluate_table

        def frame(rows: PrivateRows, name: str, like: Frame | None) -> Frame:
            table = replace(self.table, name=name, schema=(like or rows).schema)
            return sample_of(partial(_opened, table, rows), LIMIT, like, progress=progress)

        real = frame(self.training, self.table.name, None)
        written = release.files[0] if release.files[1:] else release.table
        frames = {
            "real": real,
            "release": read_sample(written, LIMIT, like=real, progress=progress),
            "holdout": frame(self.holdout, f"set aside from {self.table.name}", real),
        }
        if frames["holdout"].total_rows < MIN_ROWS:
            del frames["holdout"]
        claim = Claim.model_validate(release.statement)
        if claim.series and claim.series.column is not None:
            from sharekit.workflows.evaluate_series import evaluate_series

            key = claim.series.column
            return evaluate_series(
                frames, series=key, claim=claim, min_accuracy=None, progress=progress
            )
        return evaluate_table(frames, claim=claim, min_accuracy=None, progress=progress)


def _opened(table: Table, rows: PrivateRows) -> AbstractContextManager[Table]:
    """The table with these rows alone, and no text of any other."""

    def chunk(text: TextTable) -> TextChunk:
        cells = (column.texts.take(column.indices) for column in text.columns.values())
        return TextChunk([own.dictionary_encode() for own in cells], text.damaged)

    return nullcontext(replace(table, chunks=(chunk(part.text) for part in rows.parts)))


def set_aside(real: RealTable) -> Split:
    held = real.rows.coins(real.ledger, HOLDOUT_SHARE)
    return Split(real.table, real.rows.where(~own for own in held), real.rows.where(held))


def vet(
    evaluate: Evaluate, release: Release, name: str, page: Path, progress: Progress
) -> Evaluation:
    """The release is written whatever the verdict, or its existence would tell of the rows."""
    try:
        evaluation = evaluate(release, progress)
    except InputError as error:
        check = Check("evaluation", "Does it leak?", "not tested", f"sharekit {error}.")
        evaluation = Evaluation({"real": name}, [check], [], {}, [])
    return write_reports(evaluation, page, None)
