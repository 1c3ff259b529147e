"""The options by which `anonymize` and `multiview` learn about a table's columns."""

import inspect
from collections.abc import Callable
from typing import Annotated

import typer

from sharekit.cli.shared_options import Header, Label

Schema = Annotated[
    str | None, typer.Option(metavar="NAME|FILE", help="Tables: what each column is.")
]
Address = Annotated[
    list[str] | None,
    typer.Option(metavar="COL", help="Tables: map this column, even if it holds whole numbers."),
]
Keep = Annotated[
    list[str] | None,
    typer.Option(metavar="COL", help="Tables: release this column, but for cells with addresses."),
]
Blank = Annotated[list[str] | None, typer.Option(metavar="COL", help="Tables: blank this column.")]

_OPTIONS = {
    "schema": Schema,
    "label": Label,
    "header": Header,
    "address": Address,
    "keep": Keep,
    "blank": Blank,
}


def with_column_options(command: Callable[..., None]) -> Callable[..., None]:
    """Typer reads a command's signature, so they take the place of its closing `**columns`."""
    signature = inspect.signature(command)
    *own, _ = signature.parameters.values()
    options = (
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in _OPTIONS.items()
    )
    vars(command)["__signature__"] = signature.replace(parameters=[*own, *options])
    return command
