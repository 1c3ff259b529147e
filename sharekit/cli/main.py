"""The `sharekit` process: its settings, and how a command that fails or is stopped ends."""

import atexit
import gc
import io
import os
import sys

from sharekit import files
from sharekit.cli.console import say
from sharekit.cli.stopping import Stop
from sharekit.errors import SharekitError

EXIT_BAD_INPUT = 2
_NAMED_OUTPUTS = 3
_STREAMS = ("stdin", "r", os.O_WRONLY), ("stdout", "w", os.O_RDONLY), ("stderr", "w", os.O_WRONLY)


def main() -> None:
    _fill_closed_streams()
    _tune_process()
    with Stop() as stop, files.journal() as journal:
        try:
            _run_command()
        except BaseException as error:
            stop.disarm()
            # A library may have turned the stop into an error of its own.
            if stop.received:
                notes = getattr(error, "__notes__", ())
                say("\n".join([f"{stop.received.cause}. {_what_is_kept(journal)}", *notes]))
                sys.exit(stop.received.code)
            if (message := _explained(error)) is None:
                raise
            say("\n".join([f"error: {message}", *getattr(error, "__notes__", ())]))
            if journal.outputs():
                say(_what_is_kept(journal))
            sys.exit(EXIT_BAD_INPUT)


def _run_command() -> None:
    # Loaded only now, so that an early Ctrl-C gets the same answer as a late one.
    from sharekit.cli.app import build_app

    try:
        build_app(*sys.argv[1:2])(prog_name="sharekit")
    finally:
        try:
            sys.stdout.flush()
        except OSError:
            sys.stdout = io.StringIO()  # Or Python would try again at exit, and complain.
            raise


def _tune_process() -> None:
    atexit.register(gc.freeze)  # Collecting garbage at exit would take a tenth of a short run.
    # Most of a short run is imports, whose objects all stay alive.
    gc.set_threshold(100_000)
    # Arrow's own allocator keeps freed memory that TensorFlow could use.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Dask would print a traceback beside our message.
    quiet = dict.fromkeys(["distributed", "distributed.client"], "critical")
    os.environ.setdefault("DASK_LOGGING", repr(quiet))


def _fill_closed_streams() -> None:
    """Or the next file opened would take their place. Input and output still fail when used."""
    for name, mode, access in _STREAMS:
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode, errors="replace"))
            os.set_inheritable(getattr(sys, name).fileno(), True)


def _explained(error: BaseException) -> str | None:
    """None for a fault of ours, which keeps its traceback, and for a normal exit."""
    if isinstance(error, SharekitError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory; close other programs, or use a smaller input"
    if isinstance(error, OSError) and error.strerror:
        if error.filename:
            return f"{error.filename}: {error.strerror}; check the room and permissions there"
        return f"{error.strerror}; check that the output can be written, and that TMPDIR has room"
    return None


def _what_is_kept(journal: files.Journal) -> str:
    outputs = journal.outputs()
    if not outputs:
        return "No file was written."
    more = f" and {len(outputs) - _NAMED_OUTPUTS:,} more" if len(outputs) > _NAMED_OUTPUTS else ""
    return f"Finished and kept: {', '.join(map(str, outputs[:_NAMED_OUTPUTS]))}{more}."
