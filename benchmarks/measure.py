"""Measure a feature at one size: as a command, as a library call, and by its peers."""

import json
import statistics
import tempfile
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks import meter
from benchmarks.cluster import Cluster, loopback_cluster
from benchmarks.inputs.store import Store
from benchmarks.jobs import Feature, Peer, Program, SkippedError
from benchmarks.meter import Figures
from sharekit.files import cache_folder

COMMAND, LIBRARY = "command", "library"
# Runs that have taken this long in all are not repeated further.
ENOUGH_S = 2


@dataclass(frozen=True)
class Bench:
    store: Store
    repeats: int
    library_sizes: list[str]
    slow_peers: bool
    _peer_figures: dict[str, Figures] = field(default_factory=dict)

    def ways(self, feature: Feature, size: str) -> Iterator[tuple[str, Callable[[], Figures]]]:
        """Each way to do the job, by name, with the function that measures it."""
        count = feature.count(size)
        if count is None:
            return
        yield COMMAND, partial(self._ours, feature, count, in_library=False)
        if feature.has_function and size in self.library_sizes:
            yield LIBRARY, partial(self._ours, feature, count, in_library=True)
        for peer in feature.peers:
            if size in peer.sizes:
                yield peer.name, partial(self._theirs, peer, count)

    def _ours(self, feature: Feature, count: int, *, in_library: bool) -> Figures:
        job = feature.job(self.store, count)
        with (
            loopback_cluster(self.store.folder) if feature.on_cluster else nullcontext() as cluster
        ):
            if cluster:
                job = job.with_options(scheduler=cluster.address)
            program = job.in_library() if in_library else job.on_command_line()
            return self._median(partial(self._once, program, cluster, in_library=in_library))

    def _theirs(self, peer: Peer, count: int) -> Figures:
        if peer.is_slow and not self.slow_peers:
            raise SkippedError("it runs only with --slow-peers")
        program = peer.program(self.store, count)
        key = repr(program)  # Several features stand beside the same run.
        if key not in self._peer_figures:
            self._peer_figures[key] = self._median(partial(self._once, program))
        figures = self._peer_figures[key]
        return figures | {name: peer.runs * figures[name] for name in ("wall_s", "cpu_s")}

    def _median(self, once: Callable[[], tuple[Figures, float]]) -> Figures:
        kernels = _kernels()
        runs = [once()]
        if _kernels() != kernels:  # It compiled a packet loop, as only a user's first run does.
            runs = [once()]
        while len(runs) < self.repeats and sum(taken_s for _, taken_s in runs) < ENOUGH_S:
            runs.append(once())
        medians = {name: statistics.median(run[name] for run, _ in runs) for name in runs[0][0]}
        return medians | {"runs": len(runs)}

    def _once(
        self, program: Program, cluster: Cluster | None = None, *, in_library: bool = False
    ) -> tuple[Figures, float]:
        """The figures, and the seconds that the whole process took."""
        cluster_cpu_s = cluster.cpu_s() if cluster else 0
        with tempfile.TemporaryDirectory(dir=self.store.folder) as name:
            whole, printed = meter.run(program, Path(name))
        figures = whole | (json.loads(printed.splitlines()[-1]) if in_library else {})
        if cluster:
            figures["cpu_s"] += cluster.cpu_s() - cluster_cpu_s
            figures["worker_peak_mb"] = cluster.peak_mb()
        return figures, whole["wall_s"]


def _kernels() -> set[Path]:
    return set(cache_folder().glob("kernels/*"))
