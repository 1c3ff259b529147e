"""From the owner's files to one seed. Jobs survey and rewrite; the map is made in between."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np

from sharekit.anonymize import exchange, lots, writing
from sharekit.anonymize.exchange import TableForm
from sharekit.anonymize.remembered import RememberedMap
from sharekit.anonymize.rewrite.joining import write_joined
from sharekit.anonymize.rewrite.policy import Policy
from sharekit.anonymize.rewrite.rewriter import Release, Rewriter
from sharekit.anonymize.rewrite.strict import Disguise
from sharekit.anonymize.shuffles import FAMILIES, ViewMap
from sharekit.anonymize.summaries import CaptureSummary, Summary, TableSummary, combined
from sharekit.anonymize.tables.options import TableOptions, is_table
from sharekit.cluster.workers import Workers
from sharekit.ingest.capture.reader import open_capture
from sharekit.ingest.hosts.addresses import IPV4, IPV6, MAC, Addresses, AddressMap, Index
from sharekit.ingest.hosts.numbering import AddressTable
from sharekit.ingest.joined import JoinedCapture
from sharekit.progress import Progress

Found = Mapping[int, Addresses]
_WIDTHS = (IPV4, IPV6, MAC)


@dataclass(frozen=True)
class Seed:
    path: Path
    summary: CaptureSummary | TableSummary
    table: TableForm | None = None
    link_types: int = 0


class Trace(Protocol[Summary]):
    """How captures, or tables, are treated. All but `join` runs in jobs."""

    def survey(self, path: Path) -> Found: ...

    def write_parts(
        self, parts: Mapping[Path, Path], to_seed: AddressMap, key: bytes
    ) -> list[Summary]:
        """Rewrite each file to its part."""

    def join(self, parts: Sequence[Path], summary: Summary, folder: Path, at: Progress) -> Seed:
        """Make the seed in `folder`, and use up the parts."""


@dataclass(frozen=True)
class CaptureTrace:
    strict: bool
    progress: Progress

    def survey(self, path: Path) -> Found:
        with open_capture(path) as capture:
            return Rewriter(capture, Policy(), progress=self.progress).survey()

    def write_parts(
        self, parts: Mapping[Path, Path], to_seed: AddressMap, key: bytes
    ) -> list[CaptureSummary]:
        rules = Policy(strict=self.strict, constant_circuits=True)
        disguise, summaries = Disguise(key) if self.strict else None, []
        for path, part in parts.items():
            with open_capture(path) as capture, part.open("xb") as file:
                rewriter = Rewriter(capture, rules, disguise=disguise, progress=self.progress)
                summaries.append(rewriter.rewrite([Release(file.write, to_seed)]))
        return summaries

    def join(
        self, parts: Sequence[Path], summary: CaptureSummary, folder: Path, at: Progress
    ) -> Seed:
        path = folder / exchange.seed_name(exchange.CAPTURE_ENDING)
        if len(parts) == 1:
            return Seed(parts[0].rename(path), summary)
        capture = JoinedCapture(parts, on_read=Path.unlink)
        with path.open("xb") as file:
            write_joined(capture, file.write, at)
        return Seed(path, summary, link_types=len({own.link_type for own in capture.interfaces}))


def trace_of(
    paths: Sequence[Path], options: TableOptions, strict: bool, workers: Workers, progress: Progress
) -> Trace[Any]:
    if not is_table(paths[0]):
        return CaptureTrace(strict, lots.within_jobs(progress, workers))
    from sharekit.anonymize.tables.seeds import plan_trace

    return plan_trace(paths, options.shared_with(workers), workers, progress)


class Survey:
    """The addresses of all the files, and which of them each job met."""

    def __init__(
        self,
        trace: Trace[Any],
        paths: Sequence[Path],
        workers: Workers,
        notes: IO[bytes],
        progress: Progress,
    ) -> None:
        self._trace, self._paths, self._workers, self._progress = trace, paths, workers, progress
        self._runs, self._notes = lots.lots(paths), notes
        tables = {width: AddressTable(width) for width in _WIDTHS}
        results = workers.map(partial(_survey_lot, trace), (paths[run] for run in self._runs))
        for _ in lots.counted(self._runs, "Reading files", progress):
            found = next(results)
            numbers = {width: table.add(found[width]) for width, table in tables.items()}
            for width in FAMILIES:
                np.save(notes, numbers[width])
        self.addresses = {width: table.addresses for width, table in tables.items()}

    def write_seed(self, in_seed: Found, key: bytes, scratch: Path, folder: Path) -> Seed:
        """A job gets only its own files' share of the map."""
        job = partial(_write_lot, self._trace, key, self._workers.shared([scratch])[0])
        results = self._workers.map(job, self._shares(in_seed))
        written = [next(results) for _ in lots.counted(self._runs, "Writing files", self._progress)]
        parts, summaries = zip(*chain.from_iterable(written), strict=True)
        return self._trace.join(parts, combined(summaries, self.addresses), folder, self._progress)

    def _shares(self, in_seed: Found) -> Iterator["_Share"]:
        self._notes.seek(0)
        for run in self._runs:
            rows = {width: np.load(self._notes) for width in FAMILIES}
            real, seed = ({w: own[w][rows[w]] for w in rows} for own in (self.addresses, in_seed))
            yield _Share(self._paths[run], real, seed)


@contextmanager
def surveyed(
    trace: Trace[Any], paths: Sequence[Path], workers: Workers, scratch: Path, progress: Progress
) -> Iterator[Survey]:
    # What each job met grows with the files, so it waits on disk: as row numbers, not addresses.
    with tempfile.TemporaryFile(dir=scratch) as notes:
        yield Survey(trace, paths, workers, notes, progress)


@dataclass(frozen=True, repr=False)
class _Share:
    paths: Sequence[Path]
    real: Found
    in_seed: Found


def _survey_lot(trace: Trace[Any], paths: Sequence[Path]) -> Found:
    tables = {width: AddressTable(width) for width in _WIDTHS}
    for found in map(trace.survey, paths):
        for width, table in tables.items():
            table.add(found[width])
    return {width: table.addresses for width, table in tables.items()}


def _write_lot(
    trace: Trace[Any], key: bytes, scratch: Path, share: _Share
) -> list[tuple[Path, Any]]:
    first, *others = share.paths
    name = f"{first}, or one of the {len(others):,} files after it," if others else first
    to_seed = ViewMap({w: Index(own) for w, own in share.real.items()}, share.in_seed, name)
    parts = {path: writing.attempt(scratch) for path in share.paths}
    summaries = trace.write_parts(parts, RememberedMap(to_seed) if others else to_seed, key)
    to_seed.check_all_met()
    return [*zip(parts.values(), summaries, strict=True)]
