"""One way to hand out jobs, so that a workflow is the same with a cluster and without."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol, TypeVar

from sharekit.errors import UsageError

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers(Protocol):
    """A job must pickle, and may run twice or in several threads. It never draws noise."""

    is_remote: bool

    def map(self, job: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Results in order. Only a few are worked out ahead of the one that is asked for."""

    def shared(self, paths: Iterable[Path]) -> list[Path]:
        """The paths as jobs must name them. Refuses those that a worker sees differently."""


class ThisProcess:
    is_remote = False

    def map(self, job: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return map(job, items)

    def shared(self, paths: Iterable[Path]) -> list[Path]:
        return list(paths)


@contextmanager
def open_workers(scheduler: str | None) -> Iterator[Workers]:
    if scheduler is None:
        yield ThisProcess()
        return
    if find_spec("distributed") is None:
        raise UsageError(
            "--scheduler needs Dask; install it with: pip install '/path/to/sharekit[dask]'"
        )
    from sharekit.cluster.connection import connect
    from sharekit.cluster.remote import Cluster

    with connect(scheduler) as client:
        yield Cluster(client, scheduler)
