"""`sharekit views`: the analyst's side. It needs the bundle and nothing else."""

import hashlib
import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from sharekit.anonymize import documents, exchange, outputs
from sharekit.anonymize.exchange import Manifest, Receipt
from sharekit.anonymize.rewrite.policy import Policy
from sharekit.anonymize.rewrite.rewriter import Release, Rewriter
from sharekit.anonymize.shuffles import Shuffles, ViewMap
from sharekit.errors import OutputError, UsageError
from sharekit.ingest.capture.reader import open_capture
from sharekit.ingest.hosts.addresses import Addresses, Index
from sharekit.progress import Progress, silent

PLACEHOLDER = "{}"
# Views written in one pass share its dissection, but each needs an open file and an address table.
_MOST_VIEWS_AT_ONCE, _MOST_TABLE_BYTES = 32, 32 << 20
# Marks a receipt's entry for an earlier command's report, which may be replaced but not revealed.
_SUPERSEDED = "superseded "
_GRACE_S = 3


@dataclass(frozen=True)
class ViewsResult:
    folder: Path
    files: tuple[Path, ...]  # The views, or the reports if a command was run.
    receipt: Path
    views: int  # How many the bundle has.
    ran_command: bool


def views(
    bundle: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    view: int | None = None,
    run: str | Sequence[str] | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> ViewsResult:
    """Write a bundle's views, or only number `view`, with a receipt that ties them to the bundle.

    With `run`, each view exists only while that command analyses it, and the command's standard
    output is kept as the view's report. `{}` in the command stands for the view's file. No shell
    is involved: a string is only split into words as a shell would split it. `force` replaces
    files in `output` that an earlier run did not write.
    """
    bundle, command = Path(bundle), _parse_command(run) if run is not None else []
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
    seed = _SeedTrace(bundle, manifest)

    with outputs.staged_files(folder, last=exchange.RECEIPT) as stage:
        targets = [folder / name for name in names]
        # A report may be a capture too, and the receipt is what tells whose it is.
        outputs.check_releases(targets, inputs=[seed.path], force=force or bool(command))
        if command and not force:
            _check_reports_are_ours(targets, earlier)
        hashes: list[str] = []
        step = 1 if command else seed.views_at_once
        for first in range(0, len(numbers), step):
            progress("Views", first, len(numbers))
            if not command:
                hashes += seed.write_views(numbers[first : first + step], stage).values()
                continue
            # Whatever the command leaves beside the view goes with it.
            with tempfile.TemporaryDirectory(dir=stage) as scratch:
                (path,) = seed.write_views(numbers[first : first + 1], Path(scratch))
                hashes.append(_analyse(command, path, stage / names[first]))
        if command and not any((stage / name).stat().st_size for name in names):
            raise UsageError(
                f"{command[0]} printed nothing on any view, and only standard output is kept; if "
                "it writes files, run it from a script that then prints them (docs/multiview.md "
                "has one for Zeek), and if no output is a real result, print a heading too"
            )
        receipt = _continued_receipt(folder, manifest, command)
        replaced = {_SUPERSEDED + name for name in names}
        files = {name: value for name, value in receipt.files.items() if name not in replaced}
        files |= zip(names, hashes, strict=True)
        receipt = Receipt(receipt.bundle, receipt.command_sha256, files)
        (stage / exchange.RECEIPT).write_bytes(receipt.encode())
    return ViewsResult(folder, tuple(targets), folder / exchange.RECEIPT, total, bool(command))


class _SeedTrace:
    """A bundle's trace, checked against its manifest."""

    def __init__(self, bundle: Path, manifest: Manifest) -> None:
        self.path, self._views = manifest.checked_seed(bundle), manifest.settings.views
        self._table = manifest.table
        addresses = self._survey()
        self._shuffles = Shuffles(addresses, manifest.settings)
        if self._shuffles.slot_count != manifest.slots:
            raise exchange.changed_seed(self.path)
        self._indexes = {width: Index(found) for width, found in addresses.items()}
        table_bytes = 1 + sum(found.nbytes for found in addresses.values())
        most = 1 if self._table else _MOST_VIEWS_AT_ONCE
        self.views_at_once = max(1, min(most, _MOST_TABLE_BYTES // table_bytes))

    def write_views(self, numbers: range, folder: Path) -> dict[Path, str]:
        """Write these views in one pass, and return each one's path and SHA-256."""
        ending = exchange.ending_of(self._table)
        maps = {
            folder / exchange.view_name(number, self._views, ending): ViewMap(
                self._indexes, self._shuffles.view(number), self.path
            )
            for number in numbers
        }
        if self._table:
            from sharekit.anonymize.tables.seeds import open_view

            ((path, to_view),) = maps.items()
            with open_view(self.path, self._table) as seed, path.open("wb") as view:
                seed.rewrite(view, None, to_view)
            return {path: outputs.sha256_of(path)}
        with ExitStack() as stack:
            files = {p: outputs.HashedFile(stack.enter_context(p.open("wb"))) for p in maps}
            releases = [Release(files[path].write, to_view) for path, to_view in maps.items()]
            Rewriter(stack.enter_context(open_capture(self.path)), Policy()).rewrite(releases)
        return {path: file.sha256 for path, file in files.items()}

    def _survey(self) -> dict[int, Addresses]:
        if self._table:
            from sharekit.anonymize.tables.seeds import open_view

            with open_view(self.path, self._table) as seed:
                seed.survey()
            return seed.addresses
        with open_capture(self.path) as capture:
            survey = Rewriter(capture, Policy())
            survey.survey()
        return survey.addresses


def _parse_command(run: str | Sequence[str]) -> list[str]:
    try:
        words = shlex.split(run) if isinstance(run, str) else [*map(os.fspath, run)]
    except ValueError as error:
        raise UsageError(f"--run cannot be split into words ({error}); check its quotes") from None
    if not any(PLACEHOLDER in word for word in words[1:]):
        raise UsageError(
            "--run needs a program, and {} where the view's file goes, as in --run 'tshark -nr {}'"
        )
    return words


def _continued_receipt(folder: Path, manifest: Manifest, command: list[str]) -> Receipt:
    """What the folder's receipt still vouches for, so that views can be done one at a time."""
    command_sha256 = documents.digest(command)
    if not os.path.lexists(folder / exchange.RECEIPT):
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


def _call(words: list[str], output: BinaryIO) -> int:
    """If we are interrupted, the command gets a moment to clean up before it is killed."""
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=output) as process:
        try:
            return process.wait()
        except BaseException:
            process.terminate()
            try:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_GRACE_S)
            finally:
                process.kill()
            raise


def _analyse(command: list[str], view: Path, report: Path) -> str:
    """Run the command on one view, and return the report's SHA-256."""
    words = [word.replace(PLACEHOLDER, str(view.absolute())) for word in command]
    with report.open("w+b") as file:
        try:
            status = _call(words, file)
        except OSError as error:
            raise UsageError(
                f"cannot run {words[0]}: {error.strerror}; give --run a program that is installed"
            ) from error
        if status != 0:
            raise UsageError(
                f"{words[0]} ended with status {status} on {view.name}, so no reports were kept; "
                "fix the command (pipes and redirections need a script, as no shell runs it)"
            )
        file.seek(0)
        return hashlib.file_digest(file, "sha256").hexdigest()
