"""Options that say how a table is read."""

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
