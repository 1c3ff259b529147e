"""Several captures read as one, in time order, whether they follow each other or overlap."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sharekit.ingest.capture.envelope import Interface
from sharekit.ingest.capture.merging import Merge, Timed, start_of
from sharekit.ingest.capture.octets import Integers
from sharekit.ingest.capture.reader import Batch, Capture, open_capture
from sharekit.ingest.capture.records import CAPTURED, INTERFACE, OFFSET, TIME_HIGH, TIME_LOW

_SECOND, _LAST_SECOND = 10**9, 2**32


@dataclass(frozen=True)
class _Start:
    path: Path
    time_ns: int
    pcap: Interface | None  # None for pcapng.


class JoinedCapture:
    """Reads like a `Capture`. Each file's packets keep their order, and equal interfaces merge.

    It is a pcap if all its files are, with one link type; otherwise it is a pcapng.
    """

    def __init__(
        self, paths: Sequence[Path], on_read: Callable[[Path], object] = lambda path: None
    ) -> None:
        self.interfaces: list[Interface] = []
        self.packets_read = 0
        self.ends_mid_packet = False
        self._on_read = on_read
        self._numbers: dict[Interface, int] = {}
        # A shell lists trace10 before trace2, and a ring buffer's names wrap around.
        self._starts = sorted(filter(None, map(_start_of, paths)), key=lambda own: own.time_ns)
        pcaps = [start.pcap for start in self._starts if start.pcap]
        self.is_pcapng = len(pcaps) < len(self._starts) or len({p.link_type for p in pcaps}) != 1
        if not self.is_pcapng:
            self.interfaces.append(max(pcaps, key=lambda own: own.resolution))

    def batches(self) -> Iterator[Batch]:
        files = (self._read(start.path) for start in self._starts)
        for batch in Merge([start.time_ns for start in self._starts], files, _interleaved):
            self.packets_read += len(batch.packets)
            yield batch

    def _read(self, path: Path) -> Timed[Batch]:
        with open_capture(path) as capture:
            for batch in capture.batches():
                times = _times_ns(capture, batch.packets)
                self._adopt(capture, batch.packets)
                yield batch, times
        self.ends_mid_packet |= capture.ends_mid_packet
        self._on_read(path)

    def _adopt(self, capture: Capture, packets: Integers) -> None:
        """Spell these packets' times and interfaces as the joined capture does."""
        ticks_per_second = capture.interfaces[0].ticks_per_second
        if not self.is_pcapng:
            packets[:, TIME_LOW] *= self.interfaces[0].ticks_per_second // ticks_per_second
            return
        if not capture.is_pcapng:
            ticks = packets[:, TIME_HIGH] * ticks_per_second + packets[:, TIME_LOW]
            packets[:, TIME_HIGH], packets[:, TIME_LOW] = np.divmod(ticks, 2**32)
        interfaces, which = _interfaces_of(capture, packets)
        for interface in interfaces:
            if interface not in self._numbers:
                self._numbers[interface] = len(self.interfaces)
                self.interfaces.append(interface)
        packets[:, INTERFACE] = np.array([self._numbers[own] for own in interfaces])[which]


def _interleaved(batches: Sequence[Batch], order: Integers) -> Batch:
    data, size = [], 0
    for batch in batches:
        start, stop = batch.packets[0, OFFSET], batch.packets[-1, [OFFSET, CAPTURED]].sum()
        data.append(batch.data[start:stop])
        batch.packets[:, OFFSET] += size - start
        size += stop - start
    return Batch(np.concatenate(data), np.concatenate([own.packets for own in batches])[order])


def _start_of(path: Path) -> _Start | None:
    with open_capture(path) as capture:
        time_ns = start_of(_times_ns(capture, batch.packets) for batch in capture.batches())
    if time_ns is None:
        return None
    return _Start(path, time_ns, None if capture.is_pcapng else capture.interfaces[0])


def _interfaces_of(capture: Capture, packets: Integers) -> tuple[list[Interface], Integers]:
    numbers, which = np.unique(packets[:, INTERFACE], return_inverse=True)
    return [capture.interfaces[number] for number in numbers], which


def _times_ns(capture: Capture, packets: Integers) -> Integers:
    high, low = packets[:, TIME_HIGH], packets[:, TIME_LOW]
    if not capture.is_pcapng:
        return high * _SECOND + low * (_SECOND // capture.interfaces[0].ticks_per_second)
    interfaces, which = _interfaces_of(capture, packets)
    rates = np.array([min(own.ticks_per_second, 2**62) for own in interfaces])[which]
    offsets = np.array([own.offset_s for own in interfaces]).clip(-_LAST_SECOND, _LAST_SECOND)
    seconds, ticks = np.divmod((high & 0x7FFFFFFF) << 32 | low, rates)
    seconds = (np.minimum(seconds, 2 * _LAST_SECOND) + offsets[which]).clip(0, _LAST_SECOND)
    times: Integers = seconds * _SECOND + (ticks * (_SECOND / rates)).astype(np.int64)
    return times


AnyCapture = Capture | JoinedCapture


def name_of_all(paths: Sequence[Path]) -> str:
    return f"{paths[0]} and {len(paths) - 1:,} more" if len(paths) > 1 else str(paths[0])


@contextmanager
def open_captures(paths: Sequence[Path]) -> Iterator[AnyCapture]:
    if len(paths) > 1:
        yield JoinedCapture(paths)
        return
    with open_capture(paths[0]) as capture:
        yield capture
