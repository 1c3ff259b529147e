"""`sharekit evaluate` and `sharekit audit`."""

from pathlib import Path
from typing import Annotated

import typer

import sharekit
from sharekit.cli.console import progress_bars, say
from sharekit.cli.shared_options import Header, Label
from sharekit.cli.verdict import EXIT_FAILED_CHECKS, give_verdict


def register(app: typer.Typer) -> None:
    app.command()(evaluate)
    app.command()(audit)


def evaluate(
    real: Annotated[
        list[Path],
        typer.Argument(metavar="REAL", help="The real data: every file it was made from."),
    ],
    release: Annotated[
        Path, typer.Argument(metavar="RELEASE", help="The table, capture or bundle to be shared.")
    ],
    holdout: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Real rows set aside at random. The attacks need them."),
    ] = None,
    label: Label = None,
    schema: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="Default: recognised or inferred.")
    ] = None,
    header: Header = None,
    anonymized: Annotated[
        bool, typer.Option("--anonymized", help="RELEASE is a table from `anonymize`.")
    ] = False,
    series: Annotated[
        str | None,
        typer.Option(metavar="COL", help="Judge whole series. Default: as the statement says."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE.html", help="The page. Default: RELEASE.report.html."
        ),
    ] = None,
    json: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every figure.")] = None,
    min_accuracy: Annotated[
        float | None,
        typer.Option(metavar="A", help="Fail unless XGBoost reaches this accuracy, such as 0.95."),
    ] = None,
    epsilon: Annotated[
        float | None,
        typer.Option(metavar="E", help="What a release without a privacy statement claims."),
    ] = None,
    delta: Annotated[float | None, typer.Option(metavar="D", help="Default: 1e-6.")] = None,
) -> None:
    """Test whether a release is useful and whether it leaks.

    Exits with 1 if a check fails. The reports are for the owner's eyes only.

    \b
    Examples:
      sharekit evaluate train.csv shared.csv --holdout holdout.csv
      sharekit evaluate trace.pcap trace.anon.pcap --json verdict.json
      sharekit evaluate conn.log conn.anon.log --anonymized
    """
    with progress_bars() as progress:
        evaluation = sharekit.evaluate(
            real,
            release,
            holdout=holdout,
            label=label,
            schema=schema,
            header=header,
            anonymized=anonymized,
            series=series,
            output=output or f"{release.resolve().name}.report.html",
            json_output=json,
            min_accuracy=min_accuracy,
            epsilon=epsilon,
            delta=delta,
            progress=progress,
        )
    give_verdict(evaluation)


def audit(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A table like the one to share.")],
    epsilon: Annotated[float, typer.Option(metavar="E", help="The claim to test.")],
    delta: Annotated[float | None, typer.Option(metavar="D", help="Default: 1e-6.")] = None,
    canaries: Annotated[
        int | None, typer.Option(metavar="N", help="Default: enough to be able to refute E.")
    ] = None,
    label: Label = None,
    schema: Annotated[str | None, typer.Option(metavar="NAME|FILE", help="As for synth.")] = None,
    recipe: Annotated[str, typer.Option(metavar="NAME", help="As for synth.")] = "default",
) -> None:
    """Test the synthesizer's epsilon with planted rows.

    Nothing is written, and no budget is spent. Exits with 1 if the claim is refuted.

    \b
    Example:
      sharekit audit KDDTrain+.txt --epsilon 1
    """
    with progress_bars() as progress:
        found = sharekit.audit(
            data,
            epsilon=epsilon,
            delta=delta,
            canaries=canaries,
            label=label,
            schema=schema,
            recipe=recipe,
            progress=progress,
        )
    outcome = "does not refute" if found.could_refute_claim else "is too weak to test"
    outcome = "REFUTES" if found.refutes_claim else outcome
    say(
        f"Lower bound on epsilon: {found.epsilon_at_least:.2f}, with {found.confidence:.0%} "
        f"confidence. That {outcome} the claimed {epsilon:g}.\n"
        f"Each of {found.canaries:,} invented rows was added on a coin flip to "
        f"{found.rows_used:,} of the {found.rows:,} real ones. The best attack "
        f"({found.attack}) guessed {found.guesses:,} flips and got {found.correct:,} right.\n"
        f"A plain copy of the table would have shown {found.highest_possible:.2f}. An audit can "
        "refute a claim, but never prove one."
    )
    if found.refutes_claim:
        raise typer.Exit(EXIT_FAILED_CHECKS)
