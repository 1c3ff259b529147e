"""`sharekit flows`: captures to a table of bidirectional flows."""

import functools
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from sharekit.cluster.workers import open_workers
from sharekit.errors import OutputError, UsageError
from sharekit.files import check_outputs, standard_output
from sharekit.ingest.capture.octets import Integers
from sharekit.ingest.capture.reader import (
    STANDARD_STREAM,
    is_pipe,
    name_of,
    starts_a_capture,
    unpacked_head,
)
from sharekit.ingest.capture.tuples import LAST_SECOND, SECOND
from sharekit.ingest.flows import kdd, ordering, tracker
from sharekit.ingest.flows import output as writers
from sharekit.ingest.flows.columns import Block
from sharekit.ingest.flows.features import standard, unpack
from sharekit.ingest.flows.stream import PacketStream
from sharekit.progress import Progress, silent

if TYPE_CHECKING:
    import pandas as pd

    from sharekit.ingest.flows.labels import Labeller

PathLike = str | os.PathLike[str]
FEATURE_SETS = ("standard", "kdd")
_LARGEST_KDD_WINDOW = 255


@dataclass(frozen=True)
class FlowsResult:
    """For the owner. Flows hold real addresses, and nothing about them is private.

    `flows` counts the rows. `packets` counts all that were read, and `packets_in_flows` those that
    the rows hold. `labels` gives the number of flows with each label. `notes` tell of packets that
    were left out, files that were cut short or merged, and labels that matched nothing.
    """

    output: Path | None
    flows: int
    packets: int
    packets_in_flows: int
    labels: dict[str, int]
    notes: tuple[str, ...]
    _table: "pd.DataFrame | None" = field(repr=False, compare=False)

    @functools.cached_property
    def table(self) -> "pd.DataFrame":
        """The flows, read back from the output if there is one."""
        if self._table is not None:
            return self._table
        if self.output is None or self.output == STANDARD_STREAM:
            raise UsageError("the flows went to standard output; give no output to get a table")
        return writers.read_back(self.output)


def flows(
    inputs: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    *,
    features: str = "standard",
    labels: "PathLike | pd.DataFrame | None" = None,
    default_label: str = "normal",
    idle_timeout: float = 120.0,
    active_timeout: float = 1800.0,
    outer: bool = False,
    kdd_window: int = 100,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> FlowsResult:
    """Read captures as one stream, and give a row for each flow, in order of first packets.

    `output` ends in .csv, .csv.gz or .parquet, or is `-`. Without it, the table stays in memory.
    `features` is "standard" or "kdd". `labels` is a table of addresses and time ranges. Timeouts
    are in seconds, and may be infinite. `outer` counts tunnels, not the traffic inside them.
    With the address of a Dask `scheduler`, its workers read the files; the result is the same.
    """
    sources = [*map(Path, [inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    target = None if output is None else Path(output)
    features = features.lower()
    _check_sources(sources, scheduler)
    _check_options(features, kdd_window)
    timeouts = _nanoseconds(idle_timeout, "idle"), _nanoseconds(active_timeout, "active")
    is_file = target is not None and target != STANDARD_STREAM
    if target and is_file:
        read = [*sources, Path(labels)] if isinstance(labels, str | os.PathLike) else sources
        _check_output(target, read)
    labeller = None if labels is None else _labeller(labels, default_label)
    stream = PacketStream(outer=outer, progress=progress)
    folder = target.parent if target and is_file else Path(tempfile.gettempdir())
    rows = packets_in_flows = 0

    def blocks(packets: Iterator[Integers]) -> Iterator[Block]:
        nonlocal rows, packets_in_flows
        found = map(unpack, ordering.in_order(tracker.track(packets, *timeouts), folder))
        is_kdd = features == "kdd"
        described = kdd.features(found, kdd_window) if is_kdd else ((f, standard(f)) for f in found)
        for part, block in described:
            rows += len(part)
            packets_in_flows += int(part.packets.sum())
            yield {**block, "label": labeller.label(part)} if labeller else block

    table = None
    with open_workers(scheduler) as workers, stream.open(sources, workers, folder) as packets:
        if target is None:
            table = writers.to_frame(blocks(packets))
        elif is_file:
            writers.write_file(target, blocks(packets))
        else:
            with standard_output() as file:
                writers.write_csv(file.write, blocks(packets))
    notes = (*stream.notes, *_left_out(stream, packets_in_flows))
    notes += labeller.notes() if labeller else ()
    counts = labeller.counts() if labeller else {}
    return FlowsResult(target, rows, stream.packets, packets_in_flows, counts, notes, table)


def _labeller(labels: "PathLike | pd.DataFrame", default: str) -> "Labeller":
    # The table reader takes longer to load than most captures take to read.
    from sharekit.ingest.flows.labels import Labeller
    from sharekit.workflows.flow_labels import read_rules

    source = Path(labels) if isinstance(labels, str | os.PathLike) else labels
    return Labeller(read_rules(source), default)


def _check_sources(sources: list[Path], scheduler: str | None) -> None:
    if not sources:
        raise UsageError("no input was given; name at least one capture")
    if STANDARD_STREAM in sources and sys.stdin.isatty():
        raise UsageError("standard input is a terminal; pipe a capture in, or name a file")
    seen: set[Path] = set()
    for source in sources:
        if scheduler is not None and is_pipe(source):
            raise UsageError(
                f"a cluster's workers cannot read {name_of(source)}, which is a pipe; "
                "save it as a file, or leave out --scheduler"
            )
        if (place := source.resolve()) in seen:
            raise UsageError(f"{source} is given twice, which would double it; name it once")
        seen.add(place)


def _check_options(features: str, kdd_window: int) -> None:
    if features not in FEATURE_SETS:
        raise UsageError(f"there is no feature set {features!r}; use {' or '.join(FEATURE_SETS)}")
    if not 1 <= kdd_window <= _LARGEST_KDD_WINDOW:
        raise UsageError(f"--kdd-window is {kdd_window}; give 1 to {_LARGEST_KDD_WINDOW} flows")


def _nanoseconds(seconds: float, name: str) -> int:
    if not seconds > 0:
        raise UsageError(f"--{name}-timeout is {seconds}; give seconds above 0, or inf for none")
    return round(min(seconds, 2 * LAST_SECOND) * SECOND)


def _check_output(target: Path, inputs: list[Path]) -> None:
    # A shell may have connected standard input to the very file named as the output.
    read = [Path("/dev/stdin") if path == STANDARD_STREAM else path for path in inputs]
    check_outputs([target], inputs=read)
    writers.check_format(target)
    if os.access(target, os.R_OK) and starts_a_capture(unpacked_head(target)):
        raise OutputError(f"{target} is a capture; choose another name for the output")


def _left_out(stream: PacketStream, packets_in_flows: int) -> Iterator[str]:
    if count := stream.packets - stream.ip_packets:
        yield f"{count:,} packet(s) have no readable IP header, and are in no flow."
    if count := stream.ip_packets - packets_in_flows:
        yield f"{count:,} packet(s) are not TCP, UDP or ICMP, and are left out of KDD's features."
