"""What the user sees on standard error."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from sharekit.progress import Progress, silent


def say(message: str) -> None:
    """Print a message, with control characters from users' files made harmless."""
    text = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in message)
    try:
        print(text, file=sys.stderr)
    except OSError:  # A full log or a lost terminal must not change the exit code.
        sys.stderr = io.StringIO()


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar per stage on a terminal, and nothing elsewhere."""
    if not sys.stderr.isatty():
        yield silent
        return
    import rich.console
    import rich.progress

    console = rich.console.Console(stderr=True)
    with rich.progress.Progress(console=console, transient=True, redirect_stdout=False) as bars:
        tasks: dict[str, rich.progress.TaskID] = {}

        def report(stage: str, done: int, total: int | None) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, total=total)
            bars.update(tasks[stage], completed=done, total=total)

        yield report
