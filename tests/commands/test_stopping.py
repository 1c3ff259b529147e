"""Ctrl-C before each change to the disk, and a disk that fills at several points."""

import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.commands.cases import CASES

pytestmark = pytest.mark.usefixtures("_brief_training")
WRITERS = [name for name, case in CASES.items() if case.outputs]
# These train or test for a second each time, so they stop at fewer of the points.
SLOW = {"synth", "evaluate", "detect"}
_CHANGES = {"os.mkdir", "os.rename", "os.link", "os.remove", "os.rmdir", "sqlite3.connect"}
_watchers = []


def _audit(event, arguments):
    if not _watchers:
        return
    opens = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if (opens or event in _CHANGES) and "__pycache__" not in str(arguments[0]):
        _watchers[0]()


sys.addaudithook(_audit)


@contextmanager
def interrupted_before(change):
    """Gives a list with an entry for each change that the block came to."""
    changes = []

    def watch():
        changes.append(None)
        if len(changes) == change:
            signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    _watchers.append(watch)
    try:
        yield changes
    finally:
        _watchers.clear()
        signal.signal(signal.SIGINT, before)


@contextmanager
def disk_full_at(size):
    """Writing past this limit fails as on a full disk, but for the error's number."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def check_what_is_left(case, before, whole, folder, message):
    left = contents(folder)
    assert not list(folder.rglob(".*")), "a temporary file"
    records = ("home/", "site.ledger", "client.state")
    assert [n for n in before if left.get(n) != before[n] and not n.startswith(records)] == []
    groups = [[name in left for name in group.split()] for group in case.outputs.split(";")]
    assert all(all(group) or not any(group) for group in groups)
    present = list(map(all, groups))
    assert present == sorted(present, reverse=True)
    new = [name for name in left.keys() - before.keys() if not name.startswith("home/")]
    for name in new:
        # Some outputs are random, and so is their size.
        assert len(left[name]) == pytest.approx(len(whole[name]), rel=0.25), name
    assert "Traceback" not in message
    assert ("Finished and kept" in message) == bool(new), message


@pytest.fixture
def undisturbed(name, run, start_over):
    before = contents(folder := start_over())
    with interrupted_before(None) as changes:
        result = run(*CASES[name].line.split())
    assert result.returncode == 0, result.stderr
    whole = contents(folder)
    assert set(CASES[name].outputs.replace(";", "").split()) <= whole.keys()
    return before, whole, len(changes)


@pytest.mark.parametrize("name", WRITERS)
def test_ctrl_c_or_a_full_disk_leaves_whole_files_and_says_so(name, undisturbed, run, start_over):
    case, (before, whole, changes) = CASES[name], undisturbed
    for change in range(changes, 0, -changes // 3 if name in SLOW else -1):
        folder = start_over()
        with interrupted_before(change) as reached:
            result = run(*case.line.split())
        if len(reached) >= change:  # A first run also fills caches.
            assert result.returncode == 130, (change, result.stderr)
            assert "Interrupted. " in result.stderr
            check_what_is_left(case, before, whole, folder, result.stderr)

    sizes = sorted(len(whole[name]) for name in case.outputs.replace(";", "").split())
    for limit in {sizes[-1] // 2} | (set() if name in SLOW else {0, sizes[0] // 2}):
        folder = start_over()
        with disk_full_at(limit):
            result = run(*case.line.split())
        assert result.returncode == 2, (limit, result.stderr)
        assert "room" in result.stderr
        check_what_is_left(case, before, whole, folder, result.stderr)
        if name not in SLOW:
            assert run(*case.line.split()).returncode == 0, "a second try"


@pytest.mark.parametrize(
    ("number", "said"), [(signal.SIGINT, "Interrupted"), (signal.SIGTERM, "Stopped by SIGTERM")]
)
def test_a_signal_from_outside_ends_a_process_that_waits_for_input(start_over, number, said):
    folder = start_over()
    before = set(folder.iterdir())
    os.mkfifo(folder / "home" / "live")
    command = [sys.executable, "-m", "sharekit", "anonymize", "home/live", "--key", "site.key"]
    with (
        subprocess.Popen(
            command,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
        Path("home/live").open("wb", buffering=0) as pipe,
    ):
        pipe.write(Path("traffic.pcap").read_bytes())
        process.send_signal(number)
        assert process.stderr.read() == f"{said}. No file was written.\n"
    assert process.returncode == 128 + number
    assert set(folder.iterdir()) == before


def test_a_full_disk_does_not_damage_the_record_of_spent_budget(run, start_over):
    record = start_over() / "home" / "spent.jsonl"
    before = record.read_bytes()
    with disk_full_at(len(before) + 20):
        result = run(*CASES["synth"].line.split())
    assert result.returncode == 2
    assert record.read_bytes() == before
