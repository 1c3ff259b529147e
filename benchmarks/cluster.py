"""The loopback cluster of the tests, and what its processes use."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from benchmarks.jobs import SkippedError


@dataclass(frozen=True)
class Cluster:
    address: str
    processes: list[int]
    """The scheduler's and the workers' ids."""

    def cpu_s(self) -> float:
        import psutil

        # User and system time, of each and of the commands that it ran.
        return sum(sum(psutil.Process(pid).cpu_times()[:4]) for pid in self.processes)

    def peak_mb(self) -> float:
        """Of the largest process."""
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in self.processes)
        return max(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) for status in statuses) / 1024


@contextmanager
def loopback_cluster(scratch: Path) -> Iterator[Cluster]:
    if find_spec("distributed") is None:
        raise SkippedError("Dask is not installed")
    from distributed import Client

    from tests.loopback import start_cluster

    with tempfile.TemporaryDirectory(dir=scratch) as name, start_cluster(Path(name)) as started:
        with Client(started.address, set_as_default=False) as client:
            workers = client.run(os.getpid).values()
        yield Cluster(started.address, [started.scheduler.pid, *workers])
