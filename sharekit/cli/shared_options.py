"""Options that several commands have."""

from collections.abc import Callable
from typing import Annotated

import typer


def offering(*choices: str) -> Callable[[], list[str]]:
    """For the shell's completion alone. The library checks the value, and words the error."""
    return lambda: list(choices)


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
