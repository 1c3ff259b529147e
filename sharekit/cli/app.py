"""The subcommands of `sharekit`."""

import importlib
from typing import Annotated

import typer

# Each module's commands. Building them all would take a tenth of a short run.
COMMANDS = {
    "synthesis": ("synth", "sample", "schema"),
    "captures": ("keygen", "anonymize", "multiview", "views", "reveal"),
    "vetting": ("evaluate", "audit"),
    "flows": ("flows",),
    "detection": ("detect",),
    "outsourcing": ("outsource",),
    "studies": ("study",),
}


def build_app(command: str | None = None) -> typer.Typer:
    """With the module of this command, or with all if it is none of theirs."""
    modules = [name for name, own in COMMANDS.items() if command in own]
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=not modules,
        rich_markup_mode=None,
        epilog="The manual, which messages cite as docs/NAME.md, is in sharekit's repository. "
        "Read docs/protection.md before you share anything.",
        # A rich traceback would print local variables, which hold real data and keys.
        pretty_exceptions_enable=False,
    )
    app.callback()(_sharekit)
    for module in modules or COMMANDS:
        importlib.import_module(f"sharekit.cli.{module}").register(app)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"sharekit {version('sharekit')}")
        raise typer.Exit


def _sharekit(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Share network data safely."""
