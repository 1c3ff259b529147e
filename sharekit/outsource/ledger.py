"""The owner's ledger of rounds. A stored release is the charge, so neither exists alone."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path

from sharekit.errors import InputError, OutputError, UsageError
from sharekit.outsource.events import Columns
from sharekit.outsource.messages import Proposal, Release, Terms
from sharekit.outsource.schedule import Span, spell_time
from sharekit.outsource.series import SeriesList
from sharekit.outsource.storage import set_up, stamp, transaction
from sharekit.outsource.witness import Mark, Witness, witness
from sharekit.privacy.laplace import Integers
from sharekit.privacy.stream import SecureStream

_STAMP = (int.from_bytes(b"SKOL"), 1)
_FIX = "give the ledger that `sharekit outsource init` made, on a writable disk with room"
_ENTRY = "start, proposal_digest, digest, columns"


@dataclass(frozen=True)
class Entry:
    span: Span
    proposal_digest: str
    release_digest: str
    columns: Columns


class RoundLedger:
    """It decides from the terms, the proposals and the clock alone, and never from a count."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with transaction(path, _FIX) as database:
            if stamp(database) != _STAMP:
                raise InputError(f"{path} is no ledger, or is from a newer sharekit; {_FIX}")
            row = database.execute("SELECT settings, digest FROM declared").fetchone()
        settings = json.loads(self._intact(*row or (None, None)))
        self.terms = Terms.decode(settings["terms"].encode(), path)
        self.series = SeriesList(settings["names"])
        self._allow_overlap: bool = settings["allow_overlap"]
        self.entries: list[Entry] = []
        self.others: list[Mark] = []
        """Other ledgers of this user that have released any of the same series."""
        with self._locked():
            pass

    @classmethod
    def create(
        cls, path: Path, terms: Terms, series: SeriesList, *, allow_overlap: bool
    ) -> "RoundLedger":
        exists = OutputError(
            f"{path} exists, and a ledger never replaces a file; choose a new name"
        )
        if path.exists() and path.stat().st_size and not _was_never_finished(path):
            raise exists
        if not allow_overlap:
            with witness() as record:
                _refuse_overlap(terms.span(terms.start), record.others(terms.id, series))
        own = {"names": series.names, "allow_overlap": allow_overlap}
        settings = json.dumps({"terms": terms.encode().decode(), **own}).encode()
        with transaction(path, _FIX, create=True) as database:
            if stamp(database) != (0, 0):
                raise exists
            rounds = f"rounds (number INTEGER PRIMARY KEY, {_ENTRY}, release)"
            set_up(database, _STAMP, "declared (settings, digest)", rounds)
            database.execute("INSERT INTO declared VALUES (?, ?)", [settings, _digest(settings)])
        return cls(path)

    @property
    def next_start(self) -> int:
        return self.entries[-1].span.end if self.entries else self.terms.start

    def is_retry(self, proposal: Proposal, name: object, start: int | None) -> bool:
        """Whether this asks again for the last release. Refuses all but that and the next round."""
        done, number = len(self.entries), proposal.round
        if number == done and self.entries[-1].proposal_digest == proposal.digest():
            if start not in (None, self.entries[-1].span.start):
                raise UsageError(
                    f"{name} was already answered, for {self.entries[-1].span}; "
                    "leave out --from to get that release again, or give the next proposal"
                )
            return True
        if number <= done:
            raise InputError(
                f"{name} is a replay: round {number} is already released, and no cell is released "
                f"twice; ask for the proposal for round {done + 1}, or send the old release again "
                f"with `sharekit outsource resend {self.path} {number}`"
            )
        if done >= self.terms.rounds:
            raise InputError(
                f"the budget of {self.path} is spent: ε = "
                f"{self.terms.guarantee(done).series_epsilon:,g} per series in {done:,} round(s); "
                "to spend more, start a new ledger on later windows"
            )
        if number > done + 1:
            raise InputError(
                f"{name} is out of order: it is for round {number}, and {self.path} is at round "
                f"{done + 1}; give the proposal for that round"
            )
        return False

    def next_span(self, start: int | None) -> Span:
        span = self.terms.span(self.next_start if start is None else start)
        if span.start < self.next_start:
            raise UsageError(
                f"--from {spell_time(span.start)} overlaps earlier rounds or precedes the start; "
                f"{self.path} goes on from {spell_time(self.next_start)} or later"
            )
        if span.end > time.time():
            raise UsageError(
                f"the next round of {self.path}, {span}, is not over, and can be released only "
                "once; run this again when it has ended"
            )
        if not self._allow_overlap:
            _refuse_overlap(span, self.others)
        return span

    def release(
        self,
        proposal: Proposal,
        name: object,
        span: Span,
        raw_counts: Integers,
        columns: Columns,
        *,
        _stream: SecureStream | None = None,
    ) -> bool:
        """Charge and store the round, for `stored` to hand out. False if it is stored already."""
        with self._locked() as database:
            if self.is_retry(proposal, name, span.start):
                return False
            self.next_span(span.start)
            bands = proposal.group_bands().by_series()
            noisy_scores = self.terms.mechanism.release(raw_counts, bands, _stream=_stream)
            text = Release.of(self.terms, proposal, span.start, noisy_scores).encode()
            digests, options = (proposal.digest(), _digest(text)), json.dumps(astuple(columns))
            row = [proposal.round, span.start, *digests, options, text]
            database.execute("INSERT INTO rounds VALUES (?, ?, ?, ?, ?, ?)", row)
            self._read_entries(database)
        return True

    def stored(self, number: int) -> bytes:
        """The only way out for a release: by now its charge is on the disk, in both records."""
        with self._locked() as database:
            query = "SELECT release, digest FROM rounds WHERE number = ?"
            if not 1 <= number <= len(self.entries):
                raise UsageError(
                    f"{self.path} has released {len(self.entries):,} round(s), and no round "
                    f"{number}; name one of those, or `terms`"
                )
            row = database.execute(query, [number]).fetchone()
        return self._intact(*row)

    @contextmanager
    def _locked(self) -> Iterator[sqlite3.Connection]:
        """The ledger commits first. After a crash between the two, the witness catches up here."""
        with witness() as record:
            with transaction(self.path, _FIX) as database:
                self._read_entries(database)
                self._refuse_old_copy(record)
                self.others = record.others(self.terms.id, self.series)
                yield database
            if self.entries:
                first, last, done = self.entries[0], self.entries[-1], len(self.entries)
                mark = Mark(
                    id=self.terms.id,
                    path=ascii(str(self.path.resolve())),
                    rounds=done,
                    last_digest=last.release_digest,
                    start=first.span.start,
                    end=last.span.end,
                    series_epsilon=self.terms.guarantee(done).series_epsilon,
                )
                record.note(mark, self.series.keys)

    def _read_entries(self, database: sqlite3.Connection) -> None:
        rows = database.execute(f"SELECT number, {_ENTRY} FROM rounds ORDER BY number").fetchall()
        self.entries = []
        for number, start, asked, digest, options in rows:
            if number != len(self.entries) + 1 or type(start) is not int or start < self.next_start:
                raise self._damaged()
            try:
                columns = Columns(*json.loads(options))
            except (TypeError, ValueError):
                raise self._damaged() from None
            self.entries.append(Entry(self.terms.span(start), asked, digest, columns))

    def _refuse_old_copy(self, record: Witness) -> None:
        mark = record.mark_of(self.terms.id)
        if mark and all(entry.release_digest != mark.last_digest for entry in self.entries):
            raise InputError(
                f"{self.path} is an old copy: the same ledger, as {mark.path}, has released up to "
                f"round {mark.rounds}; use that one, or start a new ledger at "
                f"{spell_time(mark.end)}"
            )

    def _intact(self, content: object, digest: object) -> bytes:
        if not isinstance(content, bytes) or _digest(content) != digest:
            raise self._damaged()
        return content

    def _damaged(self) -> InputError:
        return InputError(
            f"{self.path} is damaged; restore it, or start a new one on later windows"
        )


def _was_never_finished(path: Path) -> bool:
    """Whether a killed `init` left this file. Opening it undoes that half-written transaction."""
    if not Path(f"{path}-journal").exists():
        return False
    with transaction(path, _FIX):
        return path.stat().st_size == 0


def _refuse_overlap(span: Span, others: list[Mark]) -> None:
    for mark in others:
        if mark.start < span.end and span.start < mark.end:
            raise UsageError(
                f"the ledger {mark.path} has released some of these series up to "
                f"{spell_time(mark.end)}, which overlaps {span}; start after that, or, if it "
                "counted other events or you accept that both ε add up, use `init --allow-overlap`"
            )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
