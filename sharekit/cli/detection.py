"""`sharekit detect`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import sharekit
from sharekit.cli.console import progress_bars, say

_SHOWN = 5

Records = Annotated[
    Path, typer.Argument(metavar="DATA", help="A table, or images in a .npz or .npy file.")
]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="SCORES.csv", help="Default: NAME.scores.csv."),
]
Train = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Learn from this file, and not from DATA.")
]
Model = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Score with a saved model; nothing is trained.")
]
SaveModel = Annotated[Path | None, typer.Option(metavar="FILE", help="Keep the model.")]
Budget = Annotated[
    float | None, typer.Option(metavar="SHARE", help="Flag the top share of DATA, such as 0.01.")
]
Threshold = Annotated[float | None, typer.Option(metavar="T", help="Flag the scores above T.")]
Label = Annotated[
    str | None, typer.Option(metavar="COL", help="The label's heading, if it is unusual.")
]
Schema = Annotated[
    str | None, typer.Option(metavar="NAME|FILE", help="The table's schema. Default: recognised.")
]
Header = Annotated[
    bool | None, typer.Option("--header/--no-header", help="Whether the first line names columns.")
]
Cleaned = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the records that are not flagged.")
]
Rule = Annotated[
    str | None, typer.Option(metavar="NAME", help="combined (the default), or dp-loss alone.")
]
Noise = Annotated[
    float | None, typer.Option(metavar="SIGMA", help="DP-SGD's noise multiplier; 0 only clips.")
]
Steps = Annotated[int | None, typer.Option(metavar="N", help="Steps of training.")]


def register(app: typer.Typer) -> None:
    detect = typer.Typer(
        no_args_is_help=True,
        rich_markup_mode=None,
        help="Find outliers, backdoors and log anomalies.",
    )
    for command in (outliers, backdoor, logs):
        detect.command()(command)
    app.add_typer(detect, name="detect")


def outliers(
    data: Records,
    output: Output = None,
    train: Train = None,
    model: Model = None,
    save_model: SaveModel = None,
    budget: Budget = None,
    threshold: Threshold = None,
    cleaned: Cleaned = None,
    label: Label = None,
    schema: Schema = None,
    header: Header = None,
    rule: Rule = None,
    noise: Noise = None,
    steps: Steps = None,
) -> None:
    """Rank odd rows or images, and name the columns that make them so.

    Labels are never used. By default, what scores like the oddest 5% of the training records is
    flagged.

    \b
    Examples:
      sharekit detect outliers flows.csv -o scores.csv --budget 0.01
      sharekit detect outliers today.csv --train last-week.csv --save-model flows.model
      sharekit detect outliers tomorrow.csv --model flows.model
    """
    _run("outliers", **locals())


def backdoor(
    data: Records,
    output: Output = None,
    cleaned: Cleaned = None,
    label: Label = None,
    target: Annotated[
        str | None,
        typer.Option(
            metavar="LABEL",
            help="The label that poison would carry, or any. Default: normal or benign, else any.",
        ),
    ] = None,
    train: Train = None,
    model: Model = None,
    save_model: SaveModel = None,
    budget: Budget = None,
    threshold: Threshold = None,
    schema: Schema = None,
    header: Header = None,
    rule: Rule = None,
    noise: Noise = None,
    steps: Steps = None,
) -> None:
    """Rank the training records that may be poisoned, and show the trigger that they share.

    \b
    Examples:
      sharekit detect backdoor received.csv -o scores.csv --cleaned clean.csv
      sharekit detect backdoor digits.npz --cleaned clean.npz
    """
    _run("backdoor", **locals())


def logs(
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="One sequence of events a line, or a raw log.")
    ],
    output: Output = None,
    train: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A log of normal runs to learn from.")
    ] = None,
    all_normal: Annotated[
        bool | None,
        typer.Option(
            "--all-normal/--not-all-normal",
            help="Whether to trust every training run. Default: judged from the runs.",
        ),
    ] = None,
    model: Model = None,
    save_model: SaveModel = None,
    budget: Budget = None,
    threshold: Threshold = None,
    label: Label = None,
    format: Annotated[str, typer.Option(metavar="NAME", help="sequences, raw, or auto.")] = "auto",
    session: Annotated[
        str | None,
        typer.Option(metavar="REGEX", help="Raw lines with the same match form a session."),
    ] = None,
    rule: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="combined (the default), top-k, probability or unseen-set."
        ),
    ] = None,
    top_k: Annotated[
        int | None,
        typer.Option(metavar="K", help="Flag an event outside the K likeliest. Default: 9."),
    ] = None,
    probability: Annotated[
        float | None,
        typer.Option(metavar="P", help="Flag an event less likely than P. Default: 1e-5."),
    ] = None,
    window: Annotated[
        int | None, typer.Option(metavar="N", help="Events to predict from. Default: 10.")
    ] = None,
    noise: Noise = None,
    steps: Steps = None,
) -> None:
    """Find the sessions or lines of a log that depart from its usual course.

    With --train, what its normal runs never showed is flagged. Without it, what breaks the
    habits of DATA itself is flagged, up to 5% of it.

    \b
    Examples:
      sharekit detect logs sessions.txt --train normal-sessions.txt -o scores.csv
      sharekit detect logs app.log --session 'request=(\\w+)'
    """
    _run("logs", **locals())


def _run(kind: str, data: Path, output: Path | None, noise: float | None, **options: Any) -> None:
    options["noise_multiplier"] = noise
    given = {name: value for name, value in options.items() if value is not None}
    stem = (
        Path(data.stem).stem if data.suffix.lower() in (".gz", ".bz2", ".xz", ".zst") else data.stem
    )
    with progress_bars() as progress:
        found = sharekit.detect(
            kind, data, output=output or f"{stem}.scores.csv", progress=progress, **given
        )
    for path in found.files:
        say(f"Wrote {path}")
    flagged = f"{found.count_flagged():,} of {found.records:,}"
    say(f"Flagged {flagged} records: those above {found.threshold}.")
    if kind == "backdoor":
        _say_triggers(found.detector.triggers_, found.carriers())
    else:
        for _, top in found.oddest(_SHOWN).iterrows():
            say(f"  row {top['row']}, score {top['score']:.3g}: {top['reasons'][:200]}")
    for note in found.notes:
        say(note)
    say("Scores and models are for the owner's eyes only; they are not differentially private.")


def _say_triggers(triggers: Any, carriers: Mapping[str, int]) -> None:
    shown = [trigger for trigger in triggers["trigger"] if trigger in carriers]
    for trigger in shown:
        say(f"  Likely trigger, in {carriers[trigger]:,} records: {trigger}")
    if not shown:
        say("  The suspects share no trigger. Clean data has some suspects too: its hard cases.")
