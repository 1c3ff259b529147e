"""Many files as a few jobs. The division depends on the files alone, never on the workers."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from sharekit.cluster.workers import Result, Workers
from sharekit.errors import UsageError
from sharekit.ingest.capture import reader
from sharekit.progress import Progress, silent

PathLike = str | os.PathLike[str]

_LEAST_LOTS, _LOT_BYTES = 32, 64 << 20


def paths_of(inputs: PathLike | Sequence[PathLike]) -> list[Path]:
    paths = [*map(Path, [inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    if not paths:
        raise UsageError("no input was given; name at least one capture or table")
    return paths


def lots(paths: Sequence[Path]) -> list[slice]:
    """Runs of files. Starting a job costs more than a small file does, so those share one."""
    most_files = math.ceil(len(paths) / _LEAST_LOTS)
    found, start, size = [], 0, 0
    for stop, path in enumerate(paths, 1):
        with suppress(OSError):
            size += path.stat().st_size
        if size >= _LOT_BYTES or stop - start == most_files or stop == len(paths):
            found.append(slice(start, stop))
            start, size = stop, 0
    return found


def counted(runs: Sequence[slice], stage: str, progress: Progress) -> Iterator[slice]:
    """The runs in turn, with progress by files if there are several."""
    files = runs[-1].stop
    for run in runs:
        yield run
        if files > 1:
            progress(stage, run.stop, files)


def map_lots(
    job: Callable[[Sequence[Path]], Result],
    paths: Sequence[Path],
    workers: Workers,
    stage: str,
    progress: Progress,
) -> Iterator[Result]:
    runs = lots(paths)
    results = workers.map(job, (paths[run] for run in runs))
    return (next(results) for _ in counted(runs, stage, progress))


def within_jobs(progress: Progress, workers: Workers) -> Progress:
    """A job reports its packets or rows only if it runs in this process."""
    return silent if workers.is_remote else progress


def check_captures(paths: Sequence[Path]) -> None:
    """Find a stray file now, not after hours of work on the others."""
    for path in paths:
        if reader.is_pipe(path):
            continue
        with suppress(OSError):
            if reader.starts_a_capture(reader.unpacked_head(path)):
                continue
        with reader.open_capture(path):  # It names the cause.
            pass


def refuse_pipes(paths: Sequence[Path]) -> None:
    if any(map(reader.is_pipe, paths)):
        raise UsageError(
            "a cluster's workers cannot reach a pipe; name files for the input and for -o, "
            "or leave out --scheduler"
        )
