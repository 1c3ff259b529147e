"""`sharekit outsource`. Each command loads its own side only."""

from pathlib import Path
from typing import Annotated

import typer

from sharekit.cli import outsourcing_options as options
from sharekit.cli import outsourcing_summaries as summaries
from sharekit.cli.console import progress_bars, say
from sharekit.cli.outsourcing_options import option

_HELP = """Have an analyst detect anomalies in noisy counts.

\b
The owner:    preview, then init, then release for each round
The analyst:  propose, then analyse for each round
"""


def register(app: typer.Typer) -> None:
    group = typer.Typer(help=_HELP, no_args_is_help=True, rich_markup_mode=None)
    for command in (preview, init, propose, release, analyse, status, resend):
        group.command(no_args_is_help=True)(command)
    group.command("analyze", hidden=True)(analyse)
    app.add_typer(group, name="outsource")


def preview(
    data: options.Data,
    series: options.Series,
    start: options.Start,
    window: options.Window,
    epsilon: Annotated[
        list[float] | None, option("E", "Repeat it to compare several.  [default: 0.5, 1 and 2]")
    ] = None,
    windows: options.Windows = 24,
    max_count: options.MaxCount = 500,
    cap_ratio: options.CapRatio = 4,
    rounds: Annotated[int, option("N", "Stop here, if the data has not ended.")] = 30,
    by: options.By = None,
    time: options.Time = None,
    sum: options.Sum = None,
    date_order: options.DateOrder = None,
    inject: Annotated[
        float | None,
        option("FACTOR", "Multiply 5% of the series by this in each round, and score on those."),
    ] = None,
    gamma: options.Gamma = None,
    samples: options.Samples = None,
    level: options.Level = None,
    learning_rounds: options.LearningRounds = None,
    drops: options.Drops = False,
    output: Annotated[Path | None, options.output("The plot.  [default: DATA.preview.png]")] = None,
    json: Annotated[Path | None, option("FILE", "Write the figures.")] = None,
) -> None:
    """Owner: play both sides locally, to choose ε. Nothing is released.

    \b
    Example:
      sharekit outsource preview conn.log --series hosts.txt --start 2026-03-02 --window 1h
    """
    from sharekit.outsource.analyst import Method
    from sharekit.workflows.outsource import outsource

    with progress_bars() as progress:
        result = outsource(
            data,
            series=series,
            start=start,
            window=window,
            epsilon=epsilon or (0.5, 1, 2),
            windows=windows,
            max_count=max_count,
            cap_ratio=cap_ratio,
            rounds=rounds,
            by=by,
            time=time,
            sum=sum,
            date_order=date_order,
            inject=inject,
            method=Method.of(gamma, samples, level, learning_rounds, drops),
            output=output or f"{data[0].name.split('.')[0]}.preview.png",
            json_output=json,
            progress=progress,
        )
    say(summaries.of_preview(result))


def init(
    ledger: options.Ledger,
    series: options.Series,
    start: options.Start,
    window: options.Window,
    epsilon: Annotated[
        float, option("E", "For counts within the sensitivity. The worst case is R times this.")
    ],
    windows: options.Windows = 24,
    max_count: options.MaxCount = 500,
    cap_ratio: options.CapRatio = 4,
    rounds: Annotated[int | None, option("N", "The budget, in rounds.  [default: 30]")] = None,
    budget: Annotated[float | None, option("TOTAL", "The budget, as a total ε per series.")] = None,
    hide_names: Annotated[
        bool, typer.Option("--hide-names", help="Give the analyst numbers for the series' names.")
    ] = False,
    allow_overlap: Annotated[
        bool,
        typer.Option("--allow-overlap", help="Cover series and times that another ledger covers."),
    ] = False,
    output: Annotated[Path | None, options.output("[default: LEDGER.terms.json]")] = None,
) -> None:
    """Owner: start a ledger, and write the terms for the analyst.

    \b
    Example:
      sharekit outsource init site.ledger --series hosts.txt --start 2026-03-02 \\
        --window 1h --epsilon 1
    """
    from sharekit.workflows.outsource_owner import outsource_init

    report = outsource_init(
        ledger,
        series=series,
        start=start,
        window=window,
        epsilon=epsilon,
        windows=windows,
        max_count=max_count,
        cap_ratio=cap_ratio,
        rounds=rounds,
        budget=budget,
        hide_names=hide_names,
        allow_overlap=allow_overlap,
        output=output,
    )
    say(summaries.of_init(report, hide_names))


def propose(
    state: options.State,
    terms: Annotated[
        Path | None,
        typer.Argument(metavar="[TERMS]", help="Leave out to write the current proposal again."),
    ] = None,
    gamma: options.Gamma = None,
    samples: options.Samples = None,
    level: options.Level = None,
    learning_rounds: options.LearningRounds = None,
    drops: options.Drops = False,
    relearn: Annotated[
        bool, typer.Option("--relearn", help="Take the last two rounds as normal, and learn anew.")
    ] = False,
    output: Annotated[Path | None, options.output("[default: STATE.proposal-NNN.json]")] = None,
) -> None:
    """Analyst: take the owner's terms, and make the first proposal.

    \b
    Example:
      sharekit outsource propose client.state site.terms.json
    """
    from sharekit.workflows.outsource_analyst import outsource_propose

    report = outsource_propose(
        state,
        terms,
        gamma=gamma,
        samples=samples,
        level=level,
        learning_rounds=learning_rounds,
        drops=drops or None,
        relearn=relearn,
        output=output,
    )
    say(summaries.of_analyst(report))


def release(
    ledger: options.Ledger,
    proposal: Annotated[Path, typer.Argument(metavar="PROPOSAL", help="From the analyst.")],
    data: options.Data,
    by: options.By = None,
    time: options.Time = None,
    sum: options.Sum = None,
    date_order: options.DateOrder = None,
    start: Annotated[
        str | None, option("TIME", "Skip ahead.  [default: where the last round ended]", "--from")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only count the events. Nothing is spent.")
    ] = False,
    output: Annotated[Path | None, options.output("[default: LEDGER.release-NNN.json]")] = None,
) -> None:
    """Owner: check a proposal, and release one round of noisy counts.

    A round is released once. Asking again gives the same bytes, whatever the data,
    so try a new kind of file with --dry-run first.
    --by, --time, --sum and --date-order stay as in the round before, unless given.

    \b
    Example:
      sharekit outsource release site.ledger client.proposal-001.json conn.log
    """
    from sharekit.workflows.outsource_owner import outsource_release

    report = outsource_release(
        ledger,
        proposal,
        data,
        by=by,
        time=time,
        sum=sum,
        date_order=date_order,
        start=start,
        dry_run=dry_run,
        output=output,
    )
    say(summaries.of_release(report))


def analyse(
    state: options.State,
    release: Annotated[Path, typer.Argument(metavar="RELEASE", help="From the owner.")],
    output: Annotated[Path | None, options.output("[default: STATE.findings-NNN.csv]")] = None,
    proposal: Annotated[
        Path | None, option("FILE", "The next proposal.  [default: STATE.proposal-NNN.json]")
    ] = None,
) -> None:
    """Analyst: flag the anomalous series in a release, and propose again.

    \b
    Example:
      sharekit outsource analyse client.state site.release-001.json
    """
    from sharekit.workflows.outsource_analyst import outsource_analyse

    say(summaries.of_analyst(outsource_analyse(state, release, output=output, proposal=proposal)))


def status(ledger: options.Ledger) -> None:
    """Owner: show what is spent, and which round comes next."""
    from sharekit.workflows.outsource_owner import outsource_status

    say(summaries.of_status(outsource_status(ledger)))


def resend(
    ledger: options.Ledger,
    round: Annotated[str, typer.Argument(metavar="ROUND", help="Its number, or `terms`.")],
    output: Annotated[Path | None, options.output("[default: its first name]")] = None,
) -> None:
    """Owner: write an earlier release or the terms again, at no cost."""
    from sharekit.workflows.outsource_owner import outsource_resend

    report = outsource_resend(ledger, round, output=output)
    say((summaries.of_release if report.repeated else summaries.of_status)(report))
