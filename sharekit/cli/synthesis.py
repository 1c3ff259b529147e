"""`sharekit synth`, `sharekit sample` and `sharekit schema`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import sharekit
from sharekit.cli.console import progress_bars, say
from sharekit.cli.shared_options import Header, Label, Scheduler, offering
from sharekit.cli.verdict import give_verdict
from sharekit.errors import UsageError
from sharekit.workflows.evaluate_capture import is_capture_release

if TYPE_CHECKING:
    from sharekit.workflows.release import Release

Rows = Annotated[
    int | None,
    typer.Option(metavar="N", help="Rows to write. Default: a noisy count of the real ones."),
]
Tables = Annotated[
    list[Path], typer.Argument(metavar="DATA...", help="The real table, in one file or several.")
]
_OUTPUT_HELP = (
    "The table to write. Its extension can choose .csv, .tsv, .arff, .parquet, .log (Zeek) or "
    ".jsonl, and .gz. From a capture: .pcap, or .csv or .parquet for a row a packet."
)
_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")


def register(app: typer.Typer) -> None:
    app.command()(synth)
    app.command()(sample)
    app.command()(schema)


def synth(
    data: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATA...", help="The real table or capture: files, or a Parquet folder."
        ),
    ],
    epsilon: Annotated[
        float | None,
        typer.Option(metavar="E", help="The privacy budget, required. Smaller is more private."),
    ] = None,
    delta: Annotated[float | None, typer.Option(metavar="D", help="Default: 1e-6.")] = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="OUT", help=f"{_OUTPUT_HELP} Default: NAME.synthetic.EXT."
        ),
    ] = None,
    rows: Rows = None,
    schema: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE",
            help="A public schema, or none. Default: recognised, or learned under epsilon.",
        ),
    ] = None,
    label: Label = None,
    unit: Annotated[
        str | None,
        typer.Option(
            metavar="COL", help="Protect all rows with one value of this column. Default: one row."
        ),
    ] = None,
    series: Annotated[
        str | None,
        typer.Option(
            metavar="COL", help="Model and protect the rows with one value of it as one series."
        ),
    ] = None,
    max_length: Annotated[
        int | None,
        typer.Option(metavar="N", help="Where a series or a capture's flow is cut. Default: 64."),
    ] = None,
    header: Header = None,
    recipe: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="default, paper (a Wasserstein GAN from scratch), or one stage: classes, gan.",
            autocompletion=offering("default", "paper", "classes", "gan"),
        ),
    ] = "default",
    save_model: Annotated[
        str | None, typer.Option(metavar="FILE", help="Keep the model, for `sharekit sample`.")
    ] = None,
    report: Annotated[
        str | None,
        typer.Option(metavar="FILE.html", help="Hold a fifth out, and evaluate the release."),
    ] = None,
    scheduler: Scheduler = None,
    unsafe_no_privacy: Annotated[
        bool,
        typer.Option("--unsafe-no-privacy", help="Add no noise. The output must not be shared."),
    ] = False,
) -> None:
    """Make a differentially private synthetic table or capture.

    The privacy statement goes beside it, as OUT.privacy.json.

    \b
    Examples:
      sharekit synth KDDTrain+.txt --epsilon 6.7 --report report.html
      sharekit synth KDDTrain+.txt --epsilon 1 -o shared.csv --save-model kdd.model
      sharekit synth conn.*.log.gz --epsilon 6.7 --unit id.orig_h
      sharekit synth events.csv --epsilon 6.7 --series session
      sharekit synth flows.parquet/ --epsilon 6.7 --scheduler tls://dask.example:8786
      sharekit synth trace.pcap --epsilon 6.7
    """
    mark = "NOT-PRIVATE" if unsafe_no_privacy else "synthetic"
    with progress_bars() as progress:
        release = sharekit.synth(
            data,
            epsilon=epsilon,
            delta=delta,
            output=output or _name_after(data[0], mark),
            rows=rows,
            schema=schema,
            label=label,
            unit=unit,
            series=series,
            max_length=max_length,
            header=header,
            recipe=recipe,
            save_model=save_model,
            report=report,
            scheduler=scheduler,
            unsafe_no_privacy=unsafe_no_privacy,
            progress=progress,
        )
    _report(release)
    if release.evaluation is not None:
        say("")
        give_verdict(release.evaluation)
    elif not unsafe_no_privacy:
        say("Before sharing, vet it with `sharekit evaluate REAL RELEASE`, which spends no budget.")


def sample(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="From synth --save-model.")],
    output: Annotated[str, typer.Option("--output", "-o", metavar="OUT", help=_OUTPUT_HELP)],
    rows: Rows = None,
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COL=VALUE", help="Only such rows; a label may be a family. Repeatable."
        ),
    ] = None,
    balance: Annotated[bool, typer.Option("--balance", help="Equally many of each label.")] = False,
    seed: Annotated[int | None, typer.Option(metavar="S", help="Repeat the same draw.")] = None,
) -> None:
    """Draw more rows from a model, at no further privacy cost.

    \b
    Examples:
      sharekit sample kdd.model -o more.csv --rows 500000
      sharekit sample kdd.model -o floods.csv --rows 1000 --where label=neptune
      sharekit sample kdd.model -o balanced.csv --balance --seed 1
    """
    conditions: dict[str, list[str]] = {}
    for text in where or []:
        column, equals, value = text.partition("=")
        if not equals:
            raise UsageError("--where takes COL=VALUE, as in --where label=neptune")
        conditions.setdefault(column, []).append(value)
    with progress_bars() as progress:
        release = sharekit.sample(
            model,
            output=output,
            rows=rows,
            where=conditions,
            balance=balance,
            seed=seed,
            progress=progress,
        )
    _report(release)


def schema(
    data: Tables,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FILE", help="Default: NAME.schema.toml."),
    ] = None,
    label: Label = None,
    header: Header = None,
) -> None:
    """Draft a schema to edit and pass as --schema. Synthesis needs none.

    What the draft takes from the rows is marked as not public.

    \b
    Examples:
      sharekit schema flows.csv -o flows.toml
    """
    usual = Path(f"{_unpacked(data[0]).stem}.schema.toml")
    if output is None and usual.exists():
        raise UsageError(f"{usual} exists, and may hold your edits; name the output with -o")
    draft = sharekit.schema(data, output=output or usual, label=label, header=header)
    say(f"Wrote a schema of {len(draft.schema.columns):,} columns to {draft.file}")
    if draft.not_public:
        say(
            f"For the owner's eyes only: {len(draft.not_public):,} of its entries came from the "
            "rows. They are marked `public = false`, and synthesis ignores them."
        )


def _unpacked(data: Path) -> Path:
    if data.is_dir():
        return Path(f"{data.resolve().name.removesuffix('.parquet')}.parquet")
    return Path(data.stem if data.suffix.lower() in (*_COMPRESSIONS, ".zip") else data.name)


def _name_after(data: Path, mark: str) -> Path:
    """KDDTrain+.txt.gz gives KDDTrain+.synthetic.txt.gz, in the current folder."""
    compression = data.suffix if data.suffix.lower() in _COMPRESSIONS else ""
    plain = _unpacked(data)
    if data.is_file() and is_capture_release(data):
        return Path(f"{plain.stem}.{mark}.pcap{compression}")
    return Path(f"{plain.stem}.{mark}{plain.suffix}{compression}")


def _report(release: "Release") -> None:
    table, statement, *model = release.files
    made, series = f"{release.rows:,} synthetic rows", release.statement["data"].get("series")
    if series and series["column"] is None:
        made = f"{release.rows:,} synthetic packets in {series['count']:,} flows"
    elif series:
        made += f" in {series['count']:,} series"
    say(f"Wrote {made} to {table}")
    say(f"Wrote the privacy statement to {statement}")
    if model:
        say(f"Wrote the model to {model[0]}")
    say(release.statement["summary"])
    total = release.running_total
    if total is None:
        return
    say("\nFor the owner's eyes only:")
    spent = (
        "no guarantee, if the one without privacy is shared"
        if math.isinf(total.epsilon)
        else f"epsilon = {math.ceil(total.epsilon * 100) / 100:g}, delta = {total.delta:g}"
    )
    for note in (
        *release.owner_notes,
        f"Running total for this data, {total.runs} run(s): {spent}.",
    ):
        say(f"  {note}")
