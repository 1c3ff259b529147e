"""`outsource init`, `release`, `resend` and `status`: the owner's side."""

import json
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

from sharekit.errors import UsageError
from sharekit.files import together
from sharekit.outsource.declaration import declare
from sharekit.outsource.events import Columns, Tally, count
from sharekit.outsource.ledger import RoundLedger
from sharekit.outsource.messages import Proposal, Release, Terms
from sharekit.outsource.schedule import Span, read_time
from sharekit.outsource.series import Declared, declared_files
from sharekit.outsource.sources import Data, Sources
from sharekit.privacy.banded import CellGuarantee
from sharekit.privacy.stream import SecureStream


@dataclass(frozen=True)
class OwnerReport:
    guarantee: CellGuarantee
    round: int
    span: Span
    """Of that round."""
    series: int
    other_ledgers_epsilon: float
    """What this user's other ledgers have spent on any one of the same series, at most."""
    files: tuple[Path, ...] = ()
    repeated: bool = False
    """The release was stored before: no data went into it now, and nothing was spent."""
    tally: Tally | None = None
    """Exact, so for the owner only."""
    columns: Columns | None = None
    """How the data was read."""


def outsource_init(
    ledger: str | Path,
    *,
    series: Declared,
    start: str | int | datetime,
    window: str | int | timedelta,
    epsilon: float,
    windows: int = 24,
    max_count: int = 500,
    cap_ratio: int = 4,
    rounds: int | None = None,
    budget: float | None = None,
    hide_names: bool = False,
    allow_overlap: bool = False,
    output: str | Path | None = None,
) -> OwnerReport:
    """Start a ledger, and write the terms for the analyst. No data is read.

    One count's worst-case ε is `cap_ratio` × `epsilon`. The budget is `rounds` rounds (30 by
    default), or as many as fit a total ε per series of `budget`.
    """
    terms, listed = declare(
        series,
        start=start,
        window=window,
        windows=windows,
        max_count=max_count,
        epsilon=epsilon,
        cap_ratio=cap_ratio,
        rounds=rounds,
        budget=budget,
        hide_names=hide_names,
    )
    ledger = Path(ledger)
    path = Path(output or f"{ledger.stem}.terms.json")
    Terms.check_output(path, [], [ledger, *declared_files(series)])
    book = RoundLedger.create(ledger, terms, listed, allow_overlap=allow_overlap)
    terms.write(path)
    return replace(_next_round(book), files=(ledger, path))


def outsource_release(
    ledger: str | Path,
    proposal: str | Path,
    data: Data,
    *,
    by: str | None = None,
    time: str | None = None,
    sum: str | None = None,
    date_order: str | None = None,
    start: str | int | datetime | None = None,
    dry_run: bool = False,
    output: str | Path | None = None,
    _stream: SecureStream | None = None,
) -> OwnerReport:
    """Count the next round's events in captures or tables, charge the ledger, and release.

    Asked again with the same proposal, it writes the same bytes and reads no data. `start` skips
    ahead to later windows. `dry_run` only counts. `by`, `time`, `sum` and `date_order` stay as in
    the round before, unless given. A round is final, even if no event was counted.
    """
    book, sources = RoundLedger(Path(ledger)), Sources(data)
    terms, first = book.terms, None if start is None else read_time(start, "--from")
    asked = Proposal.read(Path(proposal), terms)
    path = _release_path(book, asked.round, output, [Path(proposal), *sources.paths])
    last = book.entries[-1] if book.is_retry(asked, proposal, first) else None
    if last and not dry_run:
        return replace(_hand_out(book, asked.round, path), repeated=True)
    span = last.span if last else book.next_span(first)
    earlier = book.entries[asked.round - 2].columns if asked.round > 1 else Columns()
    columns = Columns(by, time, sum, date_order).over(earlier)
    events = sources.events(book.series, columns)
    raw_counts, tally = count(events, len(terms.series), span, terms.max_count)
    if dry_run:
        report = replace(_next_round(book), round=asked.round, span=span)
    else:
        fresh = book.release(asked, proposal, span, raw_counts, columns, _stream=_stream)
        report = replace(_hand_out(book, asked.round, path), repeated=not fresh)
    return replace(report, tally=tally, columns=columns)


def outsource_resend(
    ledger: str | Path, round: int | str, *, output: str | Path | None = None
) -> OwnerReport:
    """Write a stored release again, byte for byte, or with "terms" the terms. It costs nothing."""
    book = RoundLedger(Path(ledger))
    if round == "terms":
        path = Path(output or f"{book.path.stem}.terms.json")
        Terms.check_output(path, [], [book.path])
        book.terms.write(path)
        return replace(_next_round(book), files=(path,))
    if not str(round).isdecimal() or len(str(round)) > 9:
        raise UsageError(f"there is no round {round!r}; give its number, or `terms`")
    path = _release_path(book, int(round), output, [])
    return replace(_hand_out(book, int(round), path), repeated=True)


def outsource_status(ledger: str | Path) -> OwnerReport:
    """What a ledger has spent, and which round comes next."""
    return _next_round(RoundLedger(Path(ledger)))


def _next_round(book: RoundLedger) -> OwnerReport:
    return OwnerReport(
        guarantee=book.terms.guarantee(len(book.entries)),
        round=len(book.entries) + 1,
        span=book.terms.span(book.next_start),
        series=len(book.terms.series),
        other_ledgers_epsilon=sum(mark.series_epsilon for mark in book.others),
    )


def _release_path(
    book: RoundLedger, number: int, output: str | Path | None, inputs: list[Path]
) -> Path:
    path = Path(output or f"{book.path.stem}.release-{number:03}.json")
    Release.check_output(path, [_statement_path(path)], [book.path, *inputs])
    return path


def _statement_path(release: Path) -> Path:
    return Path(f"{release}.privacy.json")


def _hand_out(book: RoundLedger, number: int, path: Path) -> OwnerReport:
    release = book.stored(number)
    statement = {"version": 1, **book.terms.guarantee(number).as_json()}
    try:
        with together() as group:
            with group.write(path) as file:
                file.write(release)
            with group.write(_statement_path(path)) as file:
                file.write(f"{json.dumps(statement, indent=2, ensure_ascii=False)}\n".encode())
    except BaseException as error:
        error.add_note(f"Round {number} is in the ledger; the same command writes it at no cost.")
        raise
    span, files = book.entries[number - 1].span, (path, _statement_path(path))
    return replace(_next_round(book), round=number, span=span, files=files)
