"""`outsource propose` and `analyse`: the analyst's side. Nothing here can read raw data."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from sharekit.errors import InputError, OutputError, UsageError
from sharekit.files import atomic_write
from sharekit.outsource.analyst import Analyst, Findings, Method
from sharekit.outsource.memory import Memory
from sharekit.outsource.messages import Proposal, Release, Terms, refuse_to_replace_records
from sharekit.outsource.schedule import Span
from sharekit.privacy.banded import Bands, CellGuarantee


@dataclass(frozen=True)
class AnalystReport:
    guarantee: CellGuarantee
    next_round: int
    proposed: Bands
    """For each group of series."""
    frozen: bool
    files: tuple[Path, ...]
    span: Span | None = None
    findings: pd.DataFrame | None = None
    """A row for each series, in the order of the terms."""


def outsource_propose(
    state: str | Path,
    terms: str | Path | None = None,
    *,
    gamma: float | None = None,
    samples: int | None = None,
    level: float | None = None,
    learning_rounds: int | None = None,
    drops: bool | None = None,
    relearn: bool = False,
    output: str | Path | None = None,
) -> AnalystReport:
    """With `terms`, start the analyst's state and make the first proposal.

    Without, write the current proposal again, after learning anew if `relearn`.
    """
    state = Path(state)
    options = (gamma, samples, level, learning_rounds, drops)
    if terms is None:
        if any(option is not None for option in options):
            raise UsageError(
                f"{state} keeps the method that it began with; leave those options out"
            )
        memory = Memory.load(state)
        if relearn:
            memory.analyst.relearn()
    else:
        if os.path.lexists(state):
            raise OutputError(
                f"{state} exists; choose a new name, or leave out the terms to go on with it"
            )
        method = Method.of(*options)
        agreed = Terms.read(Path(terms))
        memory = Memory(agreed, Analyst.begin(agreed.mechanism, agreed.class_numbers(), method))
    path = _proposal_path(state, memory.next_round, output)
    Proposal.check_output(path, [state], [Path(terms)] if terms else [])
    return _save(memory, state, path)


def outsource_analyse(
    state: str | Path,
    release: str | Path,
    *,
    output: str | Path | None = None,
    proposal: str | Path | None = None,
) -> AnalystReport:
    """Test a release and learn from it. Writes the findings to `output`, and the next proposal."""
    state, release = Path(state), Path(release)
    memory = Memory.load(state)
    terms, number = memory.terms, memory.next_round
    received = Release.read(release, terms)
    if received.round != number:
        fault = "a replay" if received.round < number else "out of order"
        raise InputError(
            f"{release} is {fault}: it is round {received.round}, and {state} awaits round "
            f"{number}; give that release"
        )
    table_path = Path(output or f"{state.stem}.findings-{number:03}.csv")
    proposal_path = _proposal_path(state, number + 1, proposal)
    Proposal.check_output(proposal_path, [table_path, state], [release])
    refuse_to_replace_records([table_path])

    used = received.group_bands()
    findings = memory.analyst.receive(used, np.array(received.scores, np.int64))
    memory.next_round += 1
    table = _table(terms, used.by_series(), findings)
    # The names come from the other party, and a spreadsheet would run one that starts a formula.
    names = [f"'{name}" if name.lstrip()[:1] in "=+-@" else name for name in terms.series]
    with atomic_write(table_path) as file:
        table.assign(series=names).to_csv(file, index=False, lineterminator="\r\n")
    report = _save(memory, state, proposal_path)
    files = (table_path, *report.files)
    return replace(report, files=files, span=terms.span(received.start), findings=table)


def _proposal_path(state: Path, number: int, given: str | Path | None) -> Path:
    return Path(given or f"{state.stem}.proposal-{number:03}.json")


def _save(memory: Memory, state: Path, proposal_path: Path) -> AnalystReport:
    """The state comes last, so a run that was stopped can be repeated, with the same result."""
    goes_on = memory.next_round <= memory.terms.rounds
    if goes_on:
        memory.proposal().write(proposal_path)
    memory.save(state)
    return AnalystReport(
        guarantee=memory.terms.guarantee(memory.next_round - 1),
        next_round=memory.next_round,
        proposed=memory.analyst.proposal.bands,
        frozen=memory.analyst.frozen,
        files=(proposal_path,) * goes_on,
    )


def _table(terms: Terms, bands: Bands, findings: Findings) -> pd.DataFrame:
    gaps = findings.gaps
    tested = np.isfinite(gaps.limit)
    return pd.DataFrame(
        {
            "series": terms.series,
            "flagged": gaps.flagged.astype(int),
            "direction": np.where(gaps.flagged, np.where(gaps.signed > 0, "up", "down"), ""),
            "gap": np.where(tested, np.abs(gaps.signed), np.nan).round(4),
            "limit": np.where(tested, gaps.limit, np.nan).round(4),
            "reference": np.select([findings.own_past, tested], ["own past", "peers"], "none"),
            "noisy_median": findings.level,
            "sensitivity": bands.sensitivity,
            "at_top": findings.at_top.astype(int),
        }
    )
