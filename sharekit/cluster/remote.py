"""Jobs on a Dask cluster. Dask places them, and runs again those that a lost worker had."""

import pkgutil
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError

from sharekit.cluster.jobs import Outcome, SealedJob, looks
from sharekit.cluster.workers import Item, Result
from sharekit.errors import ClusterError

WORKER_WAIT_S = 60.0
_POLL_S = 1.0
# Enough to keep every thread busy, while few results wait in memory.
_JOBS_AHEAD_PER_THREAD = 2
# Sent by name, since Dask loses the kind of an error in unpickling.
_PROBE = f"{SealedJob.__module__}:{SealedJob.__name__}"


class Cluster:
    is_remote = True

    def __init__(self, client: Client, address: str) -> None:
        self._client, self._address = client, address
        self._threads = self._wait_for_threads()
        self._check_installed()

    def map(self, job: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Dask drops the jobs that are left once nothing refers to their futures."""
        ahead: deque[Future] = deque()
        for item in items:
            sealed = SealedJob(job, item)
            with self._connected():
                ahead.append(self._client.submit(sealed, key=f"sharekit-{uuid.uuid4().hex}"))
            if len(ahead) > _JOBS_AHEAD_PER_THREAD * self._threads:
                yield self._outcome(ahead.popleft()).unwrap()
        while ahead:
            yield self._outcome(ahead.popleft()).unwrap()

    def shared(self, paths: Iterable[Path]) -> list[Path]:
        absolute = [path.absolute() for path in paths]
        with self._connected():
            seen = self._client.run(looks, absolute, on_error="ignore")
        here = looks(absolute)
        for worker, there in seen.items():
            for path, ours, theirs in zip(absolute, here, there, strict=True):
                if ours != theirs:
                    raise ClusterError(
                        f"the worker at {worker} does not see {path} as this machine does; keep "
                        "inputs and outputs on a file system that all mount at the same path, and "
                        "leave out a file that is still being written"
                    )
        return absolute

    def _check_installed(self) -> None:
        """A worker that cannot load a job shuts down, and its job waits for another."""
        with self._connected():
            answers = self._client.run(pkgutil.resolve_name, _PROBE, on_error="return")
            lacking = [f"worker at {at}" for at, a in answers.items() if isinstance(a, ImportError)]
            try:
                self._client.run_on_scheduler(pkgutil.resolve_name, _PROBE)
            except ImportError:
                lacking.append(f"scheduler at {self._address}")
        if lacking:
            raise ClusterError(
                f"sharekit is missing from the {' and the '.join(lacking)}; install the same one "
                "for the scheduler and every worker, and restart them"
            )

    def _outcome(self, future: Future) -> Outcome:
        with self._connected():
            while True:
                try:
                    return cast(Outcome, future.result(timeout=_POLL_S))
                except TimeoutError:
                    self._threads = self._wait_for_threads()

    def _wait_for_threads(self) -> int:
        """With no worker left, Dask would wait for ever."""
        deadline = time.monotonic() + WORKER_WAIT_S
        with self._connected():
            while not (threads := sum(self._client.nthreads().values())):
                if time.monotonic() > deadline:
                    raise ClusterError(
                        f"the scheduler at {self._address} has had no worker for "
                        f"{WORKER_WAIT_S:.0f} s; start some with `dask worker`, and run this again"
                    )
                time.sleep(_POLL_S / 10)
        return int(threads)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise ClusterError(
                f"one job ended {error.allowed_failures + 1} worker(s) of {self._address}, "
                "most likely for lack of memory; raise their --memory-limit, or use smaller files"
            ) from error
        except (CancelledError, ClosedClientError, OSError) as error:
            raise ClusterError(
                f"lost the cluster at {self._address}; check its logs, and run this again"
            ) from error
