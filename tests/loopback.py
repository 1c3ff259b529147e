"""A Dask cluster within this machine, started as the manual says."""

import json
import os
import secrets
import shlex
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from distributed import Client, WorkerPlugin

from tests.manual import blocks

ROOT = Path(__file__).parents[1]


class _DiesOnce(WorkerPlugin):
    """The first worker to finish that many jobs is killed before it can report the last."""

    name = "dies-once"

    def __init__(self, jobs, marker):
        self.left, self.marker = jobs, marker

    def transition(self, key, start, finish, **_):
        if (start, finish) == ("executing", "memory"):
            self.left -= 1
            if self.left == 0:
                with suppress(FileExistsError):
                    self.marker.touch(exist_ok=False)
                    os.kill(os.getpid(), signal.SIGKILL)


@dataclass
class Loopback:
    address: str
    folder: Path
    processes: list[subprocess.Popen]

    @property
    def scheduler(self):
        return self.processes[0]

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @contextmanager
    def losing_a_worker(self, after_jobs=1):
        marker = self.folder / f"killed-{secrets.token_hex(4)}"
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            client.register_plugin(_DiesOnce(after_jobs, marker))
            try:
                yield
            finally:
                client.wait_for_workers(2, timeout=120)  # Its nanny starts another.
                client.unregister_worker_plugin(_DiesOnce.name)
        assert marker.exists(), "no worker got that far"


def manuals_command(start, address=""):
    """The words of a command for one machine, with free ports in place of the manual's."""
    [line] = (own for own in blocks("cluster.md", "sh")[0].splitlines() if own.startswith(start))
    line = line.replace("tcp://127.0.0.1:8786", address).replace("--port 8786", "--port 0")
    return shlex.split(line.replace(":8787 ", ":0 ").removesuffix("&"))


@contextmanager
def start_cluster(folder, settings=(), protocol="tcp"):
    folder = folder.absolute()
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | dict(settings)
    environment.pop("DASK_LOGGING", None)  # A command run in this process has silenced it.
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("a"))

        def dask(*words):
            process = subprocess.Popen(
                [sys.executable, "-m", *map(str, words), "--protocol", protocol],
                cwd=folder,
                env=environment,
                stderr=log,
                start_new_session=True,
            )
            stack.callback(_stop, process)
            return process

        file = folder / "scheduler.json"
        command = manuals_command("dask scheduler")
        scheduler = dask(*command, "--no-dashboard", "--scheduler-file", file)
        address = _address(file, scheduler)
        command = manuals_command("dask worker", address)
        workers = dask(*command, "--nthreads", 2, "--local-directory", folder)
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield Loopback(address, folder, [scheduler, workers])


def _address(file, scheduler):
    while scheduler.poll() is None:
        with suppress(FileNotFoundError, json.JSONDecodeError):
            return json.loads(file.read_text())["address"]
        time.sleep(0.05)
    raise RuntimeError(file.with_name("log").read_text())


def _stop(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
