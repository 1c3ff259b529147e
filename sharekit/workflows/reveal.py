"""`sharekit reveal`: the owner reads the real view's report, with the true addresses."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from sharekit.anonymize import documents, exchange, outputs, writing
from sharekit.anonymize.exchange import RESULTS_FIX, Receipt, Secret, TableForm
from sharekit.anonymize.reports import Restorer, wide_encoding
from sharekit.anonymize.rewrite.policy import Policy
from sharekit.anonymize.rewrite.rewriter import Release, Rewriter
from sharekit.anonymize.tables.aliases import Aliases
from sharekit.errors import InputError
from sharekit.ingest.capture.reader import GZIP_MAGIC, open_capture, starts_a_capture, unpacked_head
from sharekit.progress import Progress, silent

MAX_REPORT_BYTES = 1 << 40
_BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class RevealResult:
    """What `reveal` wrote, for the owner only. Counts are of mentions in text, else addresses."""

    output: Path
    reports: int
    is_capture: bool
    hashes_checked: bool
    """False for reports that the analyst added to a folder of views."""
    restored: int
    unmapped: int
    """Could have been pseudonyms, but are not the trace's. Flagged in text."""
    foreign: int
    """Cannot be pseudonyms, so the analysis brought them along. Left as they are."""
    unmapped_examples: tuple[str, ...]
    foreign_examples: tuple[str, ...]
    time_shift_us: int


def reveal(
    secret: str | os.PathLike[str],
    results: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    force: bool = False,
    progress: Progress = silent,
) -> RevealResult:
    """Check the folder of `results`, and write the real view's report with mode 0600.

    Every report is checked in the same way before the real one is chosen, so an error can be
    passed on to the analyst without telling which view is real. `force` lets the output replace
    any capture.
    """
    secret, folder = Path(secret), Path(results)
    owners, receipt = Secret.read(secret), Receipt.read(folder)
    if receipt.bundle != owners.bundle:
        raise InputError(
            f"{secret} is not the secret of the bundle that {folder} was made from; "
            "give that bundle's secret, or send the analyst this secret's bundle again"
        )
    view_ending = exchange.ending_of(owners.table)
    reports = _find_reports(folder, receipt, owners.views, view_ending)
    # The views of a table are restored column by column, and reports on them as any text is.
    form = owners.table if next(iter(reports)).name.startswith("view") else None
    are_captures = []
    for done, (path, sha256) in enumerate(reports.items()):
        progress("Checking reports", done, len(reports))
        are_captures.append(_check_report(path, sha256, form))
    if not any(path.stat().st_size for path in reports):
        raise InputError(
            f"every report in {folder} is empty; ask the analyst for the results themselves "
            "(`views --run` keeps only what its command prints)"
        )
    ending = ".pcap" if all(are_captures) else next(iter(reports)).suffix
    stem = folder.resolve().name.removesuffix(".reports").removesuffix(".views")
    target = Path(output) if output is not None else Path(f"{stem}.revealed{ending}")
    inputs = [secret, folder / documents.RECEIPT, *reports]
    outputs.check_outside_bundles(target)
    outputs.check_releases([target], inputs=inputs, force=force, text=not all(are_captures))

    real, is_capture = [*reports][owners.real_view - 1], are_captures[owners.real_view - 1]
    aliases = Aliases(owners.fields_key) if owners.table else None
    integers = bool(owners.table and owners.table.has_integers)
    restorer = Restorer(owners.migrations, aliases, integers=integers)
    if form:
        _restore_table(real, form, target, restorer, progress)
    else:
        _restore_report(real, is_capture, target, restorer, progress)
    return RevealResult(
        output=target,
        reports=len(reports),
        is_capture=is_capture,
        hashes_checked=None not in reports.values(),
        restored=restorer.counts["restored"],
        unmapped=restorer.counts["unmapped"],
        foreign=restorer.counts["foreign"],
        unmapped_examples=tuple(restorer.listed["unmapped"]),
        foreign_examples=tuple(restorer.listed["foreign"]),
        time_shift_us=owners.time_shift_us,
    )


def _restore_report(
    report: Path, is_capture: bool, target: Path, restorer: Restorer, progress: Progress
) -> None:
    with (
        writing.output_file(target, owner_only=True) as output,
        writing.writer_to(output, target) as write,
    ):
        if is_capture:
            with open_capture(report) as capture:
                Rewriter(capture, Policy(), progress=progress).rewrite([Release(write, restorer)])
        else:
            with documents.open_plain_file(report, RESULTS_FIX) as file:
                for block in restorer.restore_stream(file):
                    write(block)


def _restore_table(
    view: Path, form: TableForm, target: Path, restorer: Restorer, progress: Progress
) -> None:
    from sharekit.anonymize.tables.views import open_view

    with (
        open_view(view, form, progress) as table,
        writing.output_file(target, owner_only=True) as file,
    ):
        table.write(file, target, table.blocks(restorer, restorer.restore_aliases))


def _find_reports(
    folder: Path, receipt: Receipt, views: int, view_ending: str
) -> dict[Path, str | None]:
    """Each view's report in order, with its hash if the receipt has one."""
    numbers = range(1, views + 1)
    names = [exchange.report_name(number, views) for number in numbers]
    if not any(name in receipt.files for name in names):
        first = exchange.numbered("report", 1, views)
        if endings := [path.suffix for path in folder.glob("report-[0-9]*")]:
            if len(set(endings)) > 1:
                raise InputError(
                    f"{folder} holds reports of several kinds; keep one set, named like {first}.csv"
                )
            stems = (exchange.numbered("report", number, views) for number in numbers)
            return dict.fromkeys(folder / (stem + endings[0]) for stem in stems)
        names = [exchange.view_name(number, views, view_ending) for number in numbers]
    if missing := [name for name in names if name not in receipt.files]:
        raise InputError(
            f"the receipt in {folder} lacks {len(missing)} of the {views} results, starting with "
            f"{missing[0]}; ask the analyst for all of them, never for one"
        )
    return {folder / name: receipt.files[name] for name in names}


def _check_report(path: Path, sha256: str | None, form: TableForm | None) -> bool:
    """Read a report through as if it were the real one, and return whether it is a capture."""
    with documents.open_plain_file(path, RESULTS_FIX) as file:
        if os.fstat(file.fileno()).st_size > MAX_REPORT_BYTES:
            raise InputError(f"{path} is over 1 TiB; ask the analyst for smaller reports")
        block = head = file.read(_BLOCK_BYTES)
        digest, binary = hashlib.sha256(), False
        while block:
            digest.update(block)
            binary = binary or b"\0" in block
            block = file.read(_BLOCK_BYTES)
    if sha256 is not None and digest.hexdigest() != sha256:
        raise InputError(
            f"{path} does not match the receipt, so it is damaged or has been changed; "
            "ask the analyst for a fresh copy of the whole folder"
        )
    if form:
        from sharekit.anonymize.tables.views import open_view

        with open_view(path, form) as view:
            for _ in view.chunks("Reading rows"):
                pass
        return False
    if head.startswith(GZIP_MAGIC) and not starts_a_capture(unpacked_head(path)):
        raise InputError(
            f"{path} is gzipped and holds no readable capture; text reports must be uncompressed, "
            "so ask the analyst to make them again without gzip"
        )
    if starts_a_capture(head) or head.startswith(GZIP_MAGIC):
        with open_capture(path) as capture:
            Rewriter(capture, Policy()).survey()
        return True
    if binary and not wide_encoding(head):
        raise InputError(
            f"{path} is neither text nor a capture, so its addresses cannot be found; "
            "ask the analyst for text, such as CSV or JSON"
        )
    return False
