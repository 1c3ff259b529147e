"""The `sharekit` command: its subcommands and exit codes."""

import atexit
import gc
import signal
import sys
from typing import Annotated

import typer

from sharekit.cli import captures, detection, flows, outsourcing, studies, synthesis, vetting
from sharekit.cli.console import say
from sharekit.errors import SharekitError

EXIT_BAD_INPUT = 2

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # A rich traceback would print local variables, which hold real data and keys.
    pretty_exceptions_enable=False,
)
synthesis.register(app)
captures.register(app)
vetting.register(app)
flows.register(app)
detection.register(app)
outsourcing.register(app)
studies.register(app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"sharekit {version('sharekit')}")
        raise typer.Exit


@app.callback()
def _sharekit(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Share network data safely."""


def main() -> None:
    atexit.register(gc.freeze)  # Collecting garbage at exit would take a tenth of a short run.
    # Unwinding, as after Ctrl-C, removes partial files. A signal that is ignored stays ignored.
    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        app(prog_name="sharekit")
    except SharekitError as error:
        say(f"error: {error}")
        sys.exit(EXIT_BAD_INPUT)
