"""What the `outsource` commands tell the user. Each leads with the guarantee."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from sharekit.workflows.outsource import Preview
    from sharekit.workflows.outsource_analyst import AnalystReport
    from sharekit.workflows.outsource_owner import OwnerReport

_NAMED_SERIES = 10
_HEADINGS = {
    "worst_case_epsilon": "worst-case ε",
    "series_epsilon": "ε per series",
    "epsilon": "--epsilon",
    "measured_gamma": "measured γ",
    "f1": "F1",
}


def of_status(report: "OwnerReport") -> str:
    coming = f"Next is round {report.round:,}: {report.series:,} series, {report.span}."
    is_spent = report.round > report.guarantee.allowed_rounds
    return _lines(
        _spent(report), "The budget is spent." if is_spent else coming, _wrote(report.files)
    )


def of_init(report: "OwnerReport", hide_names: bool) -> str:
    names = "call the Nth in your list series-N" if hide_names else "name every series"
    return _lines(of_status(report), f"Keep the ledger, and send the terms. They {names}.")


def of_release(report: "OwnerReport") -> str:
    what = f"round {report.round:,}: {report.series:,} series, {report.span}"
    if not report.files:
        done = f"Nothing was released or spent in this dry run of {what}."
    elif report.repeated:
        done = f"These are the stored bytes of {what}. No new data went in, and nothing was spent."
    else:
        done = f"Released {what}."
    tally = f"For your eyes only: {report.tally}." if report.tally else ""
    options = str(report.columns or "")
    return _lines(
        _spent(report),
        done,
        f"The data was read with {options}." * bool(options),
        tally,
        _wrote(report.files),
        _of_no_events(report),
    )


def _of_no_events(report: "OwnerReport") -> str:
    if report.tally is None or report.tally.counted or report.repeated:
        return ""
    advice = (
        "The round is final. Send it all the same, as holding it back would tell the analyst so, "
        "and check the file and the options with --dry-run before the next."
        if report.files
        else "Check the file and the options."
    )
    return f"For your eyes only: NO EVENT WAS COUNTED. {advice}"


def of_analyst(report: "AnalystReport") -> str:
    found = ""
    if report.findings is not None:
        found = f"Round {report.next_round - 1:,}, {report.span}: {_flagged(report.findings)}"
    least, most = report.proposed.sensitivity.min(), report.proposed.sensitivity.max()
    groups = len(report.proposed.sensitivity)
    size = f"{least:,} to {most:,} for {groups:,} groups" if least < most else f"{least:,}"
    phase = "frozen" if report.frozen else "still learning, so flags are tentative"
    proposed = f"Round {report.next_round:,} is proposed with sensitivity {size} ({phase})."
    if report.next_round > report.guarantee.allowed_rounds:
        proposed = "The owner's budget is spent, so nothing more is proposed."
    return _lines(str(report.guarantee), found, proposed, _wrote(report.files))


def of_preview(preview: "Preview") -> str:
    table = preview.summary.rename(columns=_HEADINGS | {"anomalous": preview.truth})
    rounds = preview.guarantees[0].rounds
    unfinished = not preview.by_round.groupby("epsilon")["frozen"].any().all()
    return _lines(
        table.to_string(index=False, float_format=lambda value: f"{round(value, 3):,.10g}"),
        "The worst case is for one series' count in one window, and the total for all "
        f"{rounds:,} round(s). Unusual counts, innocent ones too, get the least protection.",
        f"Rounds {preview.scored_from:,} to {rounds:,} are scored against the series "
        f"{preview.truth}.",
        "There are none, so the scores say nothing; add --inject 3, or give more series."
        * (not preview.summary["anomalous"].any()),
        "The data ends before learning does; a shorter --window gives more rounds." * unfinished,
        f"Nothing was released. All this is for your eyes only: {preview.tally}.",
        _wrote(preview.files),
    )


def _flagged(findings: "pd.DataFrame") -> str:
    flagged = findings[findings["flagged"] == 1].sort_values("gap", ascending=False)
    names = [f"{row.series} ({row.direction})" for row in flagged[:_NAMED_SERIES].itertuples()]
    listed = ", ".join([*names, *["..."] * (len(flagged) > len(names))])
    untested = (findings["reference"] == "none").sum()
    blind = ((findings["at_top"] == 1) & (findings["flagged"] == 0)).sum()
    return _lines(
        f"{len(flagged):,} of {len(findings):,} series flagged{': ' * bool(names)}{listed}",
        f"{untested:,} series had nothing to be compared with yet." * bool(untested),
        f"{blind:,} unflagged series lie at the top of their band, where no surge would show; "
        "if that lasts, run `propose --relearn`." * bool(blind),
    )


def _spent(report: "OwnerReport") -> str:
    others = report.other_ledgers_epsilon
    more = f"Your other ledgers add up to ε = {others:,.10g} for some of these series."
    return _lines(str(report.guarantee), more * bool(others))


def _wrote(files: Iterable[Path]) -> str:
    return "\n".join(f"Wrote {path}" for path in files)


def _lines(*parts: str) -> str:
    return "\n".join(part for part in parts if part)
