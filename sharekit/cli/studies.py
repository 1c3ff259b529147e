"""`sharekit study`."""

from pathlib import Path
from typing import Annotated

import typer

import sharekit
from sharekit.cli.console import progress_bars, say
from sharekit.cli.shared_options import offering
from sharekit.studies import STUDIES


def register(app: typer.Typer) -> None:
    app.command()(study)


def study(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME", help=f"{', '.join(STUDIES)}.", autocompletion=offering(*STUDIES)
        ),
    ],
    data: Annotated[Path, typer.Option(metavar="DIR", help="The folder of public data sets.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The plot. Default: study-NAME.png."),
    ] = None,
    json: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the figures.")] = None,
    full: Annotated[
        bool, typer.Option("--full", help="The paper's own sizes. This can take hours.")
    ] = False,
) -> None:
    """Repeat a paper's experiment, and compare the figures.

    A study that is stopped resumes when it is started again in the same folder.

    \b
    Examples:
      sharekit study nsl-kdd --data datasets
      sharekit study backdoor --data datasets --full --json backdoor.json
    """
    with progress_bars() as progress:
        results = sharekit.study(
            name,
            data=data,
            output=output or f"study-{name}.png",
            json_output=json,
            full=full,
            checkpoint=f"study-{name}{'-full' * full}.unfinished.json",
            progress=progress,
        )
    for caption, table in results.tables.items():
        print(f"{caption}\n{table.to_string(na_rep='', float_format='{:.4g}'.format)}\n")
    for note in results.notes:
        print(note)
    for path in results.files:
        say(f"Wrote {path}")
