"""The options that several `outsource` commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text)


def output(default: str) -> Any:
    return option("FILE", default, "--output", "-o")


Ledger = Annotated[Path, typer.Argument(metavar="LEDGER", help="The owner's ledger.")]
State = Annotated[Path, typer.Argument(metavar="STATE", help="The analyst's state.")]
Data = Annotated[
    list[Path], typer.Argument(metavar="DATA...", help="Captures, flow tables or CSVs of events.")
]

Series = Annotated[
    Path,
    option(
        "FILE",
        "The public list of series, one a line: a name, an address, a prefix, or * for all others. "
        "A second column may give a class.",
    ),
]
Start = Annotated[str, option("TIME", "Start of the first window: ISO 8601, UTC by default.")]
Window = Annotated[str, option("LENGTH", "Length of a window, such as 30s, 5m or 1h.")]
Windows = Annotated[int, option("W", "Windows in a round.")]
MaxCount = Annotated[int, option("C", "The public limit to which counts are clipped.")]
CapRatio = Annotated[int, option("R", "The worst-case ε of a count is R times --epsilon.")]

By = Annotated[
    str | None,
    option(
        "COL",
        "The column that names an event's series; in a capture, source or destination.  "
        "[default: series, the source address, or host]",
    ),
]
Time = Annotated[str | None, option("COL", "The column of times.  [default: by its name]")]
Sum = Annotated[
    str | None,
    option("COL", "Add up this column, or bytes in a capture.  [default: count, if there is one]"),
]
DateOrder = Annotated[str | None, option("dmy|mdy", "For dates with the year last.")]

Gamma = Annotated[
    float | None,
    option(
        "G",
        "The share of benign pairs that may lie further apart than the sensitivity.  "
        "[default: 0.1, with 5,000 samples]",
    ),
]
Samples = Annotated[
    int | None,
    option("M", "The sampler's draws. Give both with --gamma: either alone takes the largest."),
]
Level = Annotated[float | None, option("P", "The test's false alarm rate.  [default: 0.005]")]
LearningRounds = Annotated[int | None, option("N", "Learn for at least N rounds.  [default: 5]")]
Drops = Annotated[
    bool, typer.Option("--drops", help="Leave as much room in each band for drops as for surges.")
]
