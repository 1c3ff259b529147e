"""Run the analyst's command on one view, so that nothing it starts outlives the run."""

import os
import select
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from sharekit.anonymize import writing
from sharekit.anonymize.views import SeedTrace
from sharekit.errors import UsageError

PLACEHOLDER = "{}"
_BLOCK_BYTES, _POLL_S = 1 << 16, 0.2
# Told a process group, it ends that group once its own input closes: which happens even if this
# process is killed outright. The command has three seconds to clean up.
_WATCHDOG = """
trap '' INT TERM HUP
read -r group || exit
read -r _
kill -s TERM -- "-$group" || exit
for _ in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15; do
    sleep 0.2
    kill -s 0 -- "-$group" || exit
done
kill -s KILL -- "-$group"
"""


@dataclass(frozen=True)
class Command:
    words: Sequence[str]
    folder: Path | None = None  # Given for a worker, whose own folder and terminal are elsewhere.


@dataclass(frozen=True)
class Analysis:
    report: Path
    sha256: str
    messages: Path | None  # What the command wrote to a worker's standard error.
    failure: str | None


def parse_command(run: str | Sequence[str]) -> list[str]:
    try:
        words = shlex.split(run) if isinstance(run, str) else [*map(os.fspath, run)]
    except ValueError as error:
        raise UsageError(f"--run cannot be split into words ({error}); check its quotes") from None
    if not any(PLACEHOLDER in word for word in words[1:]):
        raise UsageError(
            "--run needs a program, and {} where the view's file goes, as in --run 'tshark -nr {}'"
        )
    return words


def analyse(seed: SeedTrace, command: Command, number: int) -> Analysis:
    """The view exists only meanwhile. Whatever the command leaves beside it goes with it."""
    view = next(iter(seed.write_views(range(number, number + 1)))).absolute()
    words = [word.replace(PLACEHOLDER, str(view)) for word in command.words]
    report = writing.attempt(seed.scratch)
    messages = writing.attempt(seed.scratch) if command.folder else None
    with ExitStack() as stack:
        # Written here and not by the command, which might pass over a full disk in silence.
        file = writing.HashedFile(stack.enter_context(report.open("xb")))
        errors = stack.enter_context(messages.open("xb")) if messages else None
        process = stack.enter_context(_started(words, command.folder, errors))
        for block in _without(os.fsencode(view.parent) + b"/", _output_of(process, seed.scratch)):
            file.write(block)
    shutil.rmtree(view.parent, ignore_errors=True)
    failure = (
        f"{words[0]} ended with status {process.returncode} on {view.name}, so no reports were "
        "kept; fix the command (pipes and redirections need a script, as no shell runs it)"
    )
    return Analysis(report, file.sha256, messages, failure if process.returncode else None)


@contextmanager
def _started(
    words: list[str], folder: Path | None, errors: BinaryIO | None
) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watchdog:
        assert watchdog.stdin
        try:
            process = subprocess.Popen(
                words,
                bufsize=0,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd=folder,
                start_new_session=True,
            )
        except OSError as error:
            raise UsageError(
                f"cannot run {words[0]}: {error.strerror}; give --run a program that is installed"
            ) from error
        with process, watchdog.stdin:
            watchdog.stdin.write(b"%d\n" % process.pid)
            yield process


def _output_of(process: "subprocess.Popen[bytes]", scratch: Path) -> Iterator[bytes]:
    """Until the command ends, or the coordinator gives up and takes the scratch folder away."""
    assert process.stdout
    is_open = True
    while scratch.exists():
        has_ended = process.poll() is not None
        if is_open and select.select([process.stdout], [], [], _POLL_S)[0]:
            block = process.stdout.read(_BLOCK_BYTES)
            is_open = bool(block)
            yield block
        elif has_ended:
            return
        elif not is_open:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_S)


def _without(folder: bytes, blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Text loses the view's temporary folder, so that a report is the same wherever it is made."""
    held = b""
    for block in blocks:
        text, zero, binary = (held + block).partition(b"\0")
        text = text.replace(folder, b"")
        if zero:
            yield text + zero + binary
            yield from blocks
            return
        yield text[: -len(folder)]
        held = text[-len(folder) :]
    yield held
