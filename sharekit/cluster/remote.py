"""Jobs on a Dask cluster. Dask places them, and runs again those that a lost worker had."""

import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError

from sharekit.cluster.jobs import Outcome, SealedJob, looks
from sharekit.cluster.workers import Held, Item, Result
from sharekit.errors import ClusterError

WORKER_WAIT_S = 60.0
_POLL_S = 1.0
# Enough to keep every thread busy, while few results wait in memory.
_JOBS_AHEAD_PER_THREAD = 2


class Cluster:
    is_remote = True

    def __init__(self, client: Client, address: str) -> None:
        self._client, self._address = client, address
        self._threads = self._wait_for_threads()

    def map(self, job: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return self.results(self.submit(SealedJob(job, item)) for item in items)

    def hold(self, job: Callable[[Item], Result], items: Iterable[Item]) -> Held[Result]:
        return _HeldThere(self, [self.submit(SealedJob(job, item)) for item in items])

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

    def submit(self, job: SealedJob, *held: Future) -> Future:
        with self._connected():
            return self._client.submit(job, *held, key=f"sharekit-{uuid.uuid4().hex}")

    def results(self, futures: Iterable[Future]) -> Iterator[Any]:
        """Dask drops the jobs that are left once nothing refers to their futures."""
        ahead: deque[Future] = deque()
        for future in futures:
            ahead.append(future)
            if len(ahead) > _JOBS_AHEAD_PER_THREAD * self._threads:
                yield self._outcome(ahead.popleft()).unwrap()
        while ahead:
            yield self._outcome(ahead.popleft()).unwrap()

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


@dataclass(frozen=True)
class _HeldThere(Held[Item]):
    cluster: Cluster
    parts: list[Future]

    def map(self, job: Callable[[Item], Result]) -> Held[Result]:
        return _HeldThere(self.cluster, list(self._submitted(job)))

    def each(self, job: Callable[[Item], Result]) -> Iterator[Result]:
        return cast(Iterator[Result], self.cluster.results(self._submitted(job)))

    def _submitted(self, job: Callable[[Item], Result]) -> Iterator[Future]:
        sealed = SealedJob(job)
        return (self.cluster.submit(sealed, part) for part in self.parts)
