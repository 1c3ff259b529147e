"""The `sharekit` command: its subcommands and exit codes."""

import atexit
import gc
import importlib
import os
import signal
import sys
from typing import Annotated

import typer

from sharekit.cli.console import say
from sharekit.errors import SharekitError

EXIT_BAD_INPUT = 2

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
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        # A rich traceback would print local variables, which hold real data and keys.
        pretty_exceptions_enable=False,
    )
    app.callback()(_sharekit)
    for module in [name for name, own in COMMANDS.items() if command in own] or COMMANDS:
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


def main() -> None:
    atexit.register(gc.freeze)  # Collecting garbage at exit would take a tenth of a short run.
    # Most of a short run is imports, whose objects all stay alive.
    gc.set_threshold(50_000)
    # Arrow's own allocator keeps freed memory that TensorFlow could use.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Dask would print a traceback beside our message.
    os.environ.setdefault("DASK_LOGGING__DISTRIBUTED", "critical")
    # Unwinding, as after Ctrl-C, removes partial files. A signal that is ignored stays ignored.
    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        build_app(*sys.argv[1:2])(prog_name="sharekit")
    except SharekitError as error:
        say(f"error: {error}")
        sys.exit(EXIT_BAD_INPUT)
