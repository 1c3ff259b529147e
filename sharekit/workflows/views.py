"""`sharekit views`: the analyst's side. It needs the bundle and nothing else."""

import hashlib
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sharekit.anonymize import documents, exchange, outputs, writing
from sharekit.anonymize.analysis import Command, analyse, parse_command
from sharekit.anonymize.exchange import Manifest, Receipt
from sharekit.anonymize.views import SeedTrace
from sharekit.cluster.workers import Workers, open_workers
from sharekit.errors import OutputError, UsageError
from sharekit.files import place, scratch_folder
from sharekit.progress import Progress, silent

# Marks a receipt's entry for an earlier command's report, which may be replaced but not revealed.
_SUPERSEDED = "superseded "


@dataclass(frozen=True)
class ViewsResult:
    """What `views` wrote."""

    folder: Path
    files: tuple[Path, ...]
    """The views, or the reports if a command was run."""
    receipt: Path
    views: int
    """How many the bundle has."""
    ran_command: bool


def views(
    bundle: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    view: int | None = None,
    run: str | Sequence[str] | None = None,
    force: bool = False,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> ViewsResult:
    """Write a bundle's views, or only number `view`, with a receipt that ties them to the bundle.

    With `run`, each view exists only while that command analyses it, and the command's standard
    output is kept as the view's report. `{}` in the command stands for the view's file. No shell
    is involved: a string is only split into words as a shell would split it. `force` replaces
    files in `output` that an earlier run did not write. With `scheduler`, each view is a job on
    that Dask cluster, whose workers must have the command.
    """
    bundle, command = Path(bundle), parse_command(run) if run is not None else []
    manifest = Manifest.read(bundle)
    total = manifest.settings.views
    if view is not None and not 1 <= view <= total:
        raise UsageError(f"{bundle} has views 1 to {total}, not {view}; choose one of those")
    numbers = range(1, total + 1) if view is None else range(view, view + 1)
    stem = bundle.resolve().name.removesuffix(".bundle")
    default = f"{stem}.reports" if command else f"{stem}.views"
    folder = Path(output) if output is not None else Path(default)
    ending = exchange.ending_of(manifest.table)
    names = [
        exchange.report_name(n, total) if command else exchange.view_name(n, total, ending)
        for n in numbers
    ]
    outputs.check_folder(folder)
    earlier = _continued_receipt(folder, manifest, command)  # Refuses another bundle's folder.
    seed_path, targets = manifest.checked_seed(bundle), [folder / name for name in names]

    with writing.output_folder(folder), scratch_folder(folder) as scratch:
        # A report may be a capture too, and the receipt is what tells whose it is.
        outputs.check_releases(targets, inputs=[seed_path], force=force or bool(command))
        if command and not force:
            _check_reports_are_ours(targets, earlier)
        with open_workers(scheduler) as workers:
            seed_path, shared = workers.shared([seed_path, scratch])
            seed = SeedTrace.survey(seed_path, manifest, shared, progress)
            made: dict[Path, str] = {}
            progress("Views", 0, len(numbers))
            for some in (
                _reports(seed, numbers, command, workers)
                if command
                else _views(seed, numbers, workers)
            ):
                made |= some
                progress("Views", len(made), len(numbers))
        if command and not any(path.stat().st_size for path in made):
            raise UsageError(
                f"{command[0]} printed nothing on any view, and only standard output is kept; if "
                "it writes files, run it from a script that then prints them (docs/multiview.md "
                "has one for Zeek), and if no output is a real result, print a heading too"
            )
        receipt = _continued_receipt(folder, manifest, command)
        replaced = {_SUPERSEDED + name for name in names}
        files = {name: value for name, value in receipt.files.items() if name not in replaced}
        files |= zip(names, made.values(), strict=True)
        staged = writing.attempt(scratch)
        staged.write_bytes(Receipt(receipt.bundle, receipt.command_sha256, files).encode())
        place([*zip(made, targets, strict=True), (staged, folder / documents.RECEIPT)])
    return ViewsResult(folder, tuple(targets), folder / documents.RECEIPT, total, bool(command))


def _views(seed: SeedTrace, numbers: range, workers: Workers) -> Iterator[dict[Path, str]]:
    step = 1 if workers.is_remote else seed.views_at_once
    passes = (numbers[first : first + step] for first in range(0, len(numbers), step))
    return workers.map(seed.write_views, passes)


def _reports(
    seed: SeedTrace, numbers: range, words: list[str], workers: Workers
) -> Iterator[dict[Path, str]]:
    command = Command(words, *workers.shared([Path()]) if workers.is_remote else [])
    for analysis in workers.map(partial(analyse, seed, command), numbers):
        if analysis.messages:
            with analysis.messages.open(errors="replace") as messages:
                sys.stderr.writelines(messages)
        if analysis.failure:
            raise UsageError(analysis.failure)
        yield {analysis.report: analysis.sha256}


def _continued_receipt(folder: Path, manifest: Manifest, command: list[str]) -> Receipt:
    """What the folder's receipt still vouches for, so that views can be done one at a time."""
    command_sha256 = documents.digest(command)
    if not os.path.lexists(folder / documents.RECEIPT):
        return Receipt(manifest.digest, command_sha256, {})
    earlier = Receipt.read(folder)
    if earlier.bundle != manifest.digest:
        raise OutputError(f"{folder} holds the results of another bundle; choose another -o")
    if not command or earlier.command_sha256 == command_sha256:
        return earlier
    # Reports from two different commands must not pass for one set.
    kept = {
        _SUPERSEDED + name if name.startswith("report") else name: value
        for name, value in earlier.files.items()
    }
    return Receipt(manifest.digest, command_sha256, kept)


def _check_reports_are_ours(reports: list[Path], receipt: Receipt) -> None:
    for path in filter(os.path.lexists, reports):
        with documents.open_plain_file(path, "choose another -o") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        if sha256 not in map(receipt.files.get, (path.name, _SUPERSEDED + path.name)):
            raise OutputError(
                f"{path} was not written by `views --run`, or has been edited since; "
                "choose another -o, or add --force to replace it"
            )
