"""The job behind `anonymize`: some captures and tables under a key, or back again."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from sharekit.anonymize import writing
from sharekit.anonymize.lookalikes import Lookalikes
from sharekit.anonymize.pseudonyms import Ambiguity, KeyedMap, ReverseMap
from sharekit.anonymize.remembered import RememberedMap
from sharekit.anonymize.rewrite.policy import Policy
from sharekit.anonymize.rewrite.rewriter import Release, Rewriter
from sharekit.anonymize.rewrite.strict import Disguise
from sharekit.anonymize.summaries import CaptureSummary, TableSummary
from sharekit.files import create, writing_to
from sharekit.ingest.capture.reader import open_capture
from sharekit.progress import Progress

if TYPE_CHECKING:
    from sharekit.anonymize.tables.keyed import PlannedTable


@dataclass(frozen=True, repr=False)
class KeyedRun:
    """What all the files of a run have in common."""

    key: bytes
    policy: Policy
    recorded: Lookalikes | None  # With these, the run is in reverse.
    progress: Progress


@dataclass(frozen=True)
class Task:
    source: Path
    target: Path  # Its name chooses the format. Only the coordinator writes there.
    table: "PlannedTable | None"


@dataclass(frozen=True)
class Outcome:
    summary: CaptureSummary | TableSummary
    ambiguities: tuple[Ambiguity, ...]


class KeyedWriter:
    def __init__(self, run: KeyedRun, files: int = 1) -> None:
        keyed = KeyedMap(run.key)
        self._run, self.lookalikes = run, keyed.lookalikes
        self._forward = RememberedMap(keyed) if files > 1 else keyed
        self._way_back = ReverseMap(run.key, run.recorded) if run.recorded else None
        self._disguise = Disguise(run.key) if run.policy.strict else None

    def write(self, task: Task, file: BinaryIO) -> Outcome:
        run, way_back = self._run, self._way_back
        pseudonyms = way_back or self._forward
        summary: CaptureSummary | TableSummary
        if task.table:
            summary = task.table.write(file, task.target, pseudonyms, run.key, run.progress)
        else:
            with (
                open_capture(task.source) as capture,
                writing.writer_to(file, task.target) as write,
            ):
                rewriter = Rewriter(
                    capture, run.policy, disguise=self._disguise, progress=run.progress
                )
                summary = rewriter.rewrite([Release(write, pseudonyms, groups_follow_hosts=True)])
        return Outcome(summary, way_back.take_ambiguities() if way_back else ())


def write_lot(
    run: KeyedRun, scratch: Path, tasks: Sequence[Task]
) -> tuple[dict[Path, Outcome], Lookalikes]:
    """The finished files in `scratch`, in the tasks' order, and the look-alikes in them."""
    writer, finished = KeyedWriter(run, len(tasks)), {}
    for task in tasks:
        path = writing.attempt(scratch)
        with writing_to(task.target), create(path, owner_only=bool(run.recorded)) as file:
            finished[path] = writer.write(task, file)
    return finished, writer.lookalikes.found
