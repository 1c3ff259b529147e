"""A Dask cluster within this machine, started as the manual says."""

import json
import os
import secrets
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from distributed import Client, WorkerPlugin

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
    scheduler: subprocess.Popen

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


@contextmanager
def start_cluster(folder, workers=2, settings=(), protocol="tcp"):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | dict(settings)
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("a"))

        def dask(*arguments):
            command = [sys.executable, "-m", "dask", *map(str, arguments), "--no-dashboard"]
            command += ["--host", "127.0.0.1", "--protocol", protocol]
            command += ["--dashboard-address", "127.0.0.1:0"]
            process = subprocess.Popen(
                command, cwd=folder, env=environment, stderr=log, start_new_session=True
            )
            stack.callback(_stop, process)
            return process

        scheduler = dask("scheduler", "--port", 0, "--scheduler-file", "scheduler.json")
        address = _address(folder / "scheduler.json", scheduler)
        if workers:
            dask(
                *("worker", address, "--nworkers", workers, "--nthreads", 2),
                *("--local-directory", folder),
            )
            with Client(address, set_as_default=False) as client:
                client.wait_for_workers(workers, timeout=120)
        yield Loopback(address, folder, scheduler)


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
