"""Options that several commands have."""

from typing import Annotated

import typer

Label = Annotated[
    str | None, typer.Option(metavar="COL", help="The label's heading, if it is unusual.")
]
Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header", help="Whether the first line names the columns, where in doubt."
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="Run on this Dask cluster: tls://HOST:PORT, or tcp://127.0.0.1:PORT.",
    ),
]
