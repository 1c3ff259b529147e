"""`sharekit anonymize`: captures and flow tables with prefix-preserving pseudonyms."""

import os
import sys
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from sharekit.anonymize import lookalikes, lots, outputs, writing
from sharekit.anonymize.keyed import KeyedRun, KeyedWriter, Outcome, Task, write_lot
from sharekit.anonymize.keys import read_key
from sharekit.anonymize.lots import PathLike
from sharekit.anonymize.pseudonyms import Ambiguity
from sharekit.anonymize.rewrite.policy import Policy
from sharekit.anonymize.rewrite.strict import time_shift_us
from sharekit.anonymize.summaries import CaptureSummary, TableSummary
from sharekit.anonymize.tables import options as table_options
from sharekit.anonymize.tables.options import TableOptions, is_table
from sharekit.cluster.workers import Workers, open_workers
from sharekit.errors import InputError, UsageError
from sharekit.files import place, scratch_folder
from sharekit.ingest.capture.reader import STANDARD_STREAM
from sharekit.progress import Progress, silent

if TYPE_CHECKING:
    from sharekit.anonymize.tables.keyed import PlannedTable


@dataclass(frozen=True)
class AnonymizedFile:
    """One input of `anonymize`, and what became of it."""

    source: Path
    output: Path
    summary: CaptureSummary | TableSummary
    ambiguities: tuple[Ambiguity, ...]
    """Pseudonyms that `reverse` left as they were."""


@dataclass(frozen=True)
class AnonymizeResult:
    """What `anonymize` wrote, in the order of its inputs."""

    files: tuple[AnonymizedFile, ...]
    reverse: bool
    keep_payload: bool
    strict: bool
    time_shift_us: int
    """How much later `strict` made the times. For the owner only."""
    recorded: bool
    """False if the record that `reverse` needs could not be written."""


def anonymize(
    inputs: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    *,
    key: PathLike,
    reverse: bool = False,
    keep_payload: bool = False,
    strict: bool = False,
    force: bool = False,
    schema: str | Path | None = None,
    label: str | None = None,
    header: bool | None = None,
    address: Sequence[str] = (),
    keep: Sequence[str] = (),
    blank: Sequence[str] = (),
    scheduler: str | None = None,
    progress: Progress = silent,
) -> AnonymizeResult:
    """Rewrite captures or tables under the key in the file `key`. The result is pseudonymized.

    `output` is a file for one input and a folder for several; `-` is standard input or output.
    `reverse` restores the addresses of a release. `keep_payload` releases IP payloads as they
    are, with any names, addresses and credentials in them. `strict` also disguises times, ids,
    sequence numbers, ephemeral ports and TTLs. `force` lets an output replace a capture that
    sharekit did not write.

    A table's columns are kept, mapped or blanked by `schema`, or by their headings and cells.
    `address`, `keep` and `blank` name columns for which the owner decides.

    With `scheduler`, that Dask cluster's workers rewrite the files, to the same bytes. Outputs
    appear whole and in the inputs' order, and those that did stay if a later one fails.
    """
    sources = lots.paths_of(inputs)
    if reverse and strict:
        raise UsageError(
            "--reverse restores addresses only, and cannot undo --strict; leave it out"
        )
    key_bytes = read_key(Path(key))
    tables = dict.fromkeys(filter(is_table, sources))
    options = TableOptions(schema, label, header, address, keep, blank, keep_payload)
    options.check_use(list(tables), strict=strict)
    if scheduler is not None:
        lots.refuse_pipes([*sources, *([] if output is None else [Path(output)])])
    folder, targets = _plan(sources, output, "restored" if reverse else "anon", tables)
    lots.check_captures([source for source in sources if source not in tables])
    recorded = lookalikes.load(key_bytes) if reverse else None

    with ExitStack() as stack:
        if folder:
            stack.enter_context(writing.output_folder(folder))
        also_read = [Path(key), *([Path(schema)] if schema else [])]
        _check_targets(sources, targets, tables, also_read, force=force)
        if reverse:
            outputs.check_outside_bundles(targets[0])  # The others are beside it.
        is_piped = targets == [STANDARD_STREAM]
        scratch = None if is_piped else stack.enter_context(scratch_folder(targets[0].parent))
        workers = stack.enter_context(open_workers(scheduler))
        planned = _plan_tables([*tables], options, reverse, workers, progress)
        tasks = [*map(Task, workers.shared(sources), targets, map(planned.get, sources))]
        policy = Policy(keep_payload=keep_payload, strict=strict)
        run = KeyedRun(key_bytes, policy, recorded, lots.within_jobs(progress, workers))
        if scratch:
            outcomes, record = _write_files(run, tasks, scratch, workers, progress)
        else:
            outcomes, record = _write_pipe(run, tasks[0])
    files = tuple(
        AnonymizedFile(source, target, outcome.summary, outcome.ambiguities)
        for source, target, outcome in zip(sources, targets, outcomes, strict=True)
    )
    shift_us = time_shift_us(key_bytes) if strict else 0
    return AnonymizeResult(files, reverse, keep_payload, strict, shift_us, record.is_on_disk)


def _plan_tables(
    paths: list[Path], options: TableOptions, reverse: bool, workers: Workers, progress: Progress
) -> "dict[Path, PlannedTable]":
    """All are planned first, so that a question about one comes before any output."""
    if not paths:
        return {}
    from sharekit.anonymize.tables.keyed import plan_lot

    inner = lots.within_jobs(progress, workers)
    job = partial(plan_lot, options.shared_with(workers), reverse, inner)
    planned = lots.map_lots(job, workers.shared(paths), workers, "Reading files' columns", progress)
    return dict(zip(paths, chain.from_iterable(planned), strict=True))


def _write_files(
    run: KeyedRun, tasks: list[Task], scratch: Path, workers: Workers, progress: Progress
) -> tuple[list[Outcome], lookalikes.Record]:
    outcomes: list[Outcome] = []
    record, runs = lookalikes.Record(), lots.lots([task.source for task in tasks])
    job = partial(write_lot, run, workers.shared([scratch])[0])
    results = workers.map(job, (tasks[own] for own in runs))
    for own in lots.counted(runs, "Rewriting files", progress):
        finished, found = next(results)
        record.add(found)
        record.save(run.key)  # First, so that whatever has been released can be reversed.
        place([*zip(finished, (task.target for task in tasks[own]), strict=True)])
        outcomes += finished.values()
    return outcomes, record


def _write_pipe(run: KeyedRun, task: Task) -> tuple[list[Outcome], lookalikes.Record]:
    writer = KeyedWriter(run)
    try:
        with writing.output_file(task.target) as file:
            return [writer.write(task, file)], writer.lookalikes
    finally:  # An interrupted run has still released a part.
        writer.lookalikes.save(run.key)


def _check_targets(
    sources: list[Path],
    targets: list[Path],
    tables: Collection[Path],
    also_read: list[Path],
    *,
    force: bool,
) -> None:
    texts = [pair for pair in zip(sources, targets, strict=True) if pair[0] in tables]
    for source, target in texts:
        if outputs.split_name(target)[1].lower() not in ("", ".gz"):
            raise InputError(
                f"{source} is not a pcap or pcapng capture, so it cannot become {target}; "
                "for a flow table, give -o a table's name, such as release.csv"
            )
    # A shell may have connected standard input to the very file named as the output.
    read = [Path("/dev/stdin") if path == STANDARD_STREAM else path for path in sources]
    outputs.check_releases(targets, inputs=[*read, *also_read], force=force)
    outputs.check_releases([target for _, target in texts], inputs=(), force=force, text=True)


def _plan(
    sources: list[Path], output: PathLike | None, label: str, tables: Collection[Path]
) -> tuple[Path | None, list[Path]]:
    """The folder that may have to be made, and each source's output."""
    piped = STANDARD_STREAM in sources
    target = Path(output) if output is not None else STANDARD_STREAM if piped else Path()
    if len(sources) > 1 and (piped or target == STANDARD_STREAM):
        raise UsageError("a pipe carries one capture; give several as files, and a folder for -o")
    if piped and sys.stdin.isatty():
        raise UsageError("standard input is a terminal; pipe a capture in, or name a file")
    if target == STANDARD_STREAM:
        if sys.stdout.isatty() and not tables:
            raise UsageError("a capture cannot go to a terminal; pipe it on, or give -o FILE")
        return None, [target]
    is_folder = outputs.is_folder(target) or os.fspath(output or "").endswith(("/", os.sep))
    if piped or (len(sources) == 1 and not is_folder):
        return None, [target]
    endings = (split(target)[1] for split in (outputs.split_name, table_options.split_name))
    if not is_folder and (target.exists() or any(endings)):
        raise UsageError(f"{target} names a file, but there are several inputs; give -o a folder")

    def name_for(source: Path) -> str:
        if source in tables:
            return f".{label}".join(table_options.split_name(source))
        stem, ending = outputs.split_name(source)
        return f"{stem}.{label}{ending or '.pcap'}"

    return target, [target / name_for(source) for source in sources]
