"""`sharekit anonymize`: captures and flow tables with prefix-preserving pseudonyms."""

import os
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sharekit.anonymize import lookalikes, outputs
from sharekit.anonymize.keys import read_key
from sharekit.anonymize.pseudonyms import Ambiguity, KeyedMap, ReverseMap
from sharekit.anonymize.rewrite.policy import Policy
from sharekit.anonymize.rewrite.rewriter import CaptureSummary, Release, Rewriter
from sharekit.anonymize.rewrite.strict import Disguise
from sharekit.anonymize.tables import options as table_options
from sharekit.anonymize.tables.options import TableOptions, is_table
from sharekit.errors import InputError, SharekitError, UsageError
from sharekit.ingest.capture.reader import STANDARD_STREAM, is_pipe, open_capture
from sharekit.progress import Progress, silent

if TYPE_CHECKING:
    from sharekit.anonymize.tables.rewriter import TableSummary

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class AnonymizedFile:
    source: Path
    output: Path
    summary: "CaptureSummary | TableSummary"
    ambiguities: tuple[Ambiguity, ...]  # Only `reverse` finds these.


@dataclass(frozen=True)
class AnonymizeResult:
    files: tuple[AnonymizedFile, ...]
    reverse: bool
    keep_payload: bool
    strict: bool
    time_shift_us: int  # For the owner only.
    recorded: bool  # False if the record that `reverse` needs could not be written.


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
    """
    sources = [*map(Path, [inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    if reverse and strict:
        raise UsageError(
            "--reverse restores addresses only, and cannot undo --strict; leave it out"
        )
    key_bytes = read_key(Path(key))
    tables = dict.fromkeys(filter(is_table, sources))
    options = TableOptions(schema, label, header, address, keep, blank, keep_payload)
    options.check_use(list(tables), strict=strict)
    folder, targets = _plan(sources, output, "restored" if reverse else "anon", tables)
    rules = Policy(keep_payload=keep_payload, strict=strict)
    disguise = Disguise(key_bytes) if strict else None
    keyed_map, record = KeyedMap(key_bytes), lookalikes.load(key_bytes) if reverse else None
    files: list[AnonymizedFile] = []

    # Find a stray file now, not after hours of work on the others.
    for source in sources if len(sources) > 1 else ():
        if source not in tables and not is_pipe(source):
            with open_capture(source):
                pass
    for source, target in zip(sources, targets, strict=True):
        if source in tables and outputs.split_name(target)[1].lower() not in ("", ".gz"):
            raise InputError(
                f"{source} is not a pcap or pcapng capture, so it cannot become {target}; "
                "for a flow table, give -o a table's name, such as release.csv"
            )
    if tables:
        from sharekit.anonymize.tables.keyed import KeyedTables

        keyed_tables = KeyedTables(tables, options, key_bytes, progress, reverse=reverse)
    with outputs.output_folder(folder) if folder else nullcontext(), _naming_finished(files):
        # A shell may have connected standard input to the very file named as the output.
        read = [Path("/dev/stdin") if path == STANDARD_STREAM else path for path in sources]
        read += [Path(key), *([Path(schema)] if schema else [])]
        outputs.check_releases(targets, inputs=read, force=force)
        texts = (
            target for source, target in zip(sources, targets, strict=True) if source in tables
        )
        outputs.check_releases(texts, inputs=(), force=force, text=True)
        if reverse:
            outputs.check_outside_bundles(targets[0])  # The others are beside it.
        try:
            for source, target in zip(sources, targets, strict=True):
                way_back = ReverseMap(key_bytes, record) if record else None
                summary: CaptureSummary | TableSummary
                if source in tables:
                    summary = keyed_tables.write(source, target, way_back or keyed_map)
                else:
                    with (
                        open_capture(source) as capture,
                        outputs.release_file(target, owner_only=reverse) as write,
                    ):
                        release = Release(write, way_back or keyed_map, groups_follow_hosts=True)
                        rewriter = Rewriter(capture, rules, disguise=disguise, progress=progress)
                        summary = rewriter.rewrite([release])
                ambiguities = tuple(way_back.ambiguities) if way_back else ()
                files.append(AnonymizedFile(source, target, summary, ambiguities))
        finally:  # An interrupted run has still released its finished files, or part of a pipe.
            recorded = lookalikes.save(key_bytes, keyed_map.lookalikes)
    shift_us = disguise.shift_us if disguise else 0
    return AnonymizeResult(tuple(files), reverse, keep_payload, strict, shift_us, recorded)


@contextmanager
def _naming_finished(files: list[AnonymizedFile]) -> Iterator[None]:
    """Finished outputs are whole and stay, so an error on a later input has to mention them."""
    try:
        yield
    except SharekitError as error:
        if not files:
            raise
        earlier = f" and the {len(files) - 1:,} before it" if len(files) > 1 else ""
        raise type(error)(
            f"{error}. Finished and kept: {files[-1].output}{earlier}. No later input was written"
        ) from error


def _plan(
    sources: list[Path], output: PathLike | None, label: str, tables: Collection[Path]
) -> tuple[Path | None, list[Path]]:
    """The folder that may have to be made, and each source's output."""
    if not sources:
        raise UsageError("no input was given; name at least one capture or table")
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
