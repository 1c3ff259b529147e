"""A stop, a kill or a full disk at each step: whatever has its final name is whole."""

import errno
import itertools
import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import sharekit
from sharekit import OutputError
from sharekit.anonymize.exchange import Secret
from tests.captures.processes import LINGERING, have_ended, started

# Every call by which a file or folder comes into being, or gets another name.
STEPS = [(os, "open"), (os, "mkdir"), (os, "rename"), (os, "replace"), (os, "link"), (os, "fsync")]


def visible(folder):
    """What a user would see, and the next run too, were the process killed now."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(p): (folder / p).stat().st_size for p in paths if ".sharekit-" not in str(p)}


@contextmanager
def after_each_step(action):
    def watched(call):
        def step(*arguments, **options):
            result = call(*arguments, **options)
            # Not while a folder is being removed, nor for the compiled kernels' cache.
            if "dir_fd" not in options and "kernels" not in str(arguments[0]):
                action()
            return result

        return step

    with pytest.MonkeyPatch.context() as patch:
        for module, name in STEPS:
            patch.setattr(module, name, watched(getattr(module, name)))
        yield


@pytest.fixture
def jobs(tmp_path, office, key, bundle):
    """Each command, and the sets of files that it may leave."""
    views = sharekit.views(bundle.bundle, tmp_path / "views").folder
    second = shutil.copy(office, tmp_path / "b.pcap")
    made = ["b.secret.json", "b/manifest.json", "b/seed.pcap"]
    three = [f"v/view-0{number}.pcap" for number in (1, 2, 3)]
    return {
        "keygen": (["keygen", "k"], ["k"]),
        "anonymize": (
            ["anonymize", office, second, "--key", key, "-o", "a"],
            ["a/office.anon.pcap", "a/b.anon.pcap"],
        ),
        "multiview": (["multiview", office, second, "-o", "b"], made),
        "views": (["views", bundle.bundle, "-o", "v"], [*three, "v/receipt.json"]),
        "reveal": (["reveal", bundle.secret, views, "-o", "r"], ["r"]),
    }


@pytest.fixture
def work(tmp_path, monkeypatch, run):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


COMMANDS = ["keygen", "anonymize", "multiview", "views", "reveal"]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_kill_at_any_step_leaves_only_whole_files_in_a_safe_order(run, jobs, work, name):
    (words, order), moments = jobs[name], []
    with after_each_step(lambda: moments.append(visible(work))):
        assert run(*words).returncode == 0
    final = visible(work)
    assert set(final) == set(order)
    assert len(moments) > 2
    for seen in moments:
        assert seen == {path: final[path] for path in order[: len(seen)]}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_stop_at_any_step_leaves_all_or_nothing(run, jobs, work, name):
    words, order = jobs[name]
    for stop_at in itertools.count():
        steps = itertools.count()

        def stop(steps=steps, stop_at=stop_at):
            if next(steps) == stop_at:
                raise KeyboardInterrupt

        with after_each_step(stop):
            done = run(*words)
        left = visible(work)
        assert set(left) in [set(), set(order), *([{order[0]}] if name == "anonymize" else [])]
        assert not [*work.rglob(".*")]
        if done.returncode == 0:
            break
        for path in work.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert stop_at > 2


@pytest.mark.parametrize("name", COMMANDS)
def test_a_full_disk_leaves_nothing(run, jobs, work, name):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (40 if name == "keygen" else 2000, limits[1]))
    try:
        done = run(*jobs[name][0])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert done.returncode == 2
    assert "cannot write" in done.stderr
    assert ".sharekit-" not in done.stderr
    assert not [*work.iterdir()]


def test_no_secret_is_left_without_its_bundle(tmp_path, office, monkeypatch):
    def refuse(path, content):
        assert Secret.read(tmp_path / "b.secret.json")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", refuse)
    with pytest.raises(OutputError, match="No space left"):
        sharekit.multiview(office, tmp_path / "b")
    assert not [*tmp_path.iterdir()]


def test_a_key_is_written_where_there_are_no_links(tmp_path, monkeypatch):
    def refuse(*paths):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    assert len(sharekit.keygen(tmp_path / "k").read_text()) == 65


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_that_run_started_outlives_it(tmp_path, bundle, number):
    os.mkfifo(tmp_path / "alive")
    words = [sys.executable, "-m", "sharekit", "views", bundle.bundle, "--run", LINGERING]
    with subprocess.Popen([*words, "-o", "out"], cwd=tmp_path) as process:
        commands = started(tmp_path, process)
        process.send_signal(number)
    assert have_ended(commands)
    assert not visible(tmp_path / "out")
    assert len(sharekit.views(bundle.bundle, tmp_path / "out", run="wc {}").files) == 3
