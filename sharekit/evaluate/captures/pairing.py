"""One pass over an original and its release in step, which gathers what the checks need."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sharekit.errors import InputError
from sharekit.evaluate.captures import compare
from sharekit.evaluate.captures.replacements import Replacements
from sharekit.evaluate.captures.sample import Sample
from sharekit.ingest.capture import dissector, records
from sharekit.ingest.capture.octets import Bytes, Integers
from sharekit.ingest.capture.reader import Batch, open_capture
from sharekit.ingest.joined import AnyCapture, name_of_all, open_captures
from sharekit.progress import Progress

# A release must agree with its original in two of sizes, times and ports, in this share of packets.
_RELATED_SHARE = 0.9
_ROUNDING_S = 2e-6


@dataclass(frozen=True)
class Step:
    """The same packets from both files, compared. Valid until the next step."""

    fields: dict[int, Bytes]
    residue: Bytes
    residue_source: Bytes


class Pairing:
    def __init__(self, originals: Sequence[Path], release: Path, progress: Progress) -> None:
        self._originals, self._release, self._progress = originals, release, progress
        self.packets = self.same_size = self.same_time = self.same_gaps = 0
        self.real_bytes = self.released_bytes = 0
        self.ends_mid_packet = self.is_pcapng = False
        self.tally = np.zeros((compare.TALLIES, 2), np.int64)
        self.replacements = {width: Replacements(width) for width in compare.WIDTHS}
        self.sample = Sample()
        self._shift_s = 0.0
        self._layers = np.stack([dissector.empty_layers()] * 2)
        self._fields = np.empty((len(compare.WIDTHS), 0), np.uint8)
        self._residue = np.empty((2, 0), np.uint8)

    def run(self) -> None:
        with open_captures(self._originals) as real, open_capture(self._release) as released:
            for old, new in self._in_step(real, released, "Comparing packets"):
                step, shapes = self._compare(old, new, self.tally)
                for width, entries in step.fields.items():
                    self.replacements[width].add(entries)
                self.sample.offer(shapes, old.frame, new.frame)
                self._compare_records(old, new)
            self.ends_mid_packet, self.is_pcapng = released.ends_mid_packet, released.is_pcapng
        ports, same_ports = self.tally[compare.PORTS]
        traits = (self.same_size, self.packets), (self.same_gaps, self.packets), (same_ports, ports)
        if sum(same >= _RELATED_SHARE * count for same, count in traits) < 2:
            raise self.unrelated("its packets have other sizes, times or ports")

    def residues(self) -> Iterator[Step]:
        """A second pass, for what can be searched only once every real address is known."""
        with open_captures(self._originals) as real, open_capture(self._release) as released:
            for old, new in self._in_step(real, released, "Searching contents"):
                yield self._compare(old, new, np.zeros_like(self.tally))[0]

    def unrelated(self, why: str) -> InputError:
        return InputError(
            f"{self._release} is not a release of {name_of_all(self._originals)}: {why}; give "
            "the original first and then what was made from it, with any filter applied to both"
        )

    def _in_step(
        self, real: AnyCapture, released: AnyCapture, stage: str
    ) -> Iterator[tuple["_Packets", "_Packets"]]:
        old, new = _Queue(real), _Queue(released)
        while count := min(old.waiting(), new.waiting()):
            yield old.take(count), new.take(count)
            self._progress(stage, real.packets_read, None)
        if old.waiting() or new.waiting():
            counts = f"{new.total():,} packets, and the original has {old.total():,}"
            raise self.unrelated(f"it has {counts}")

    def _compare(self, old: "_Packets", new: "_Packets", tally: Integers) -> tuple[Step, Integers]:
        # Kernels check no bounds. An address's entry is under three times the address's size.
        most = len(old.rows) + max(old.captured, new.captured)
        if self._residue.shape[1] < most:
            self._fields = np.empty((len(compare.WIDTHS), 6 * most), np.uint8)
            self._residue = np.empty((2, 2 * most), np.uint8)
        lengths, shapes = np.zeros(len(compare.WIDTHS), np.int64), np.empty(len(old.rows), np.int64)
        real = old.data, old.rows, old.first_headers
        released = new.data, new.rows, new.first_headers
        rules = compare.OPAQUE, compare.SITES, self._layers
        size = compare.compare(
            *real, *released, *rules, self._fields, lengths, self._residue, shapes, tally
        )
        fields = {
            width: entries[:length].reshape(-1, 2 * width + 1)
            for width, entries, length in zip(compare.WIDTHS, self._fields, lengths, strict=True)
        }
        return Step(fields, *self._residue[:, :size]), shapes

    def _compare_records(self, old: "_Packets", new: "_Packets") -> None:
        self.packets += len(old.rows)
        self.real_bytes += old.captured
        self.released_bytes += new.captured
        self.same_size += int((old.rows[:, records.WIRE] == new.rows[:, records.WIRE]).sum())
        shifts, slack = new.seconds() - old.seconds(), old.tick_s + new.tick_s + _ROUNDING_S
        same = np.abs(shifts) <= slack
        if not self._shift_s and not same.all():
            self._shift_s = shifts[~same][0]
        self.same_time += int(same.sum())
        self.same_gaps += int((same | (np.abs(shifts - self._shift_s) <= slack)).sum())


class _Packets:
    def __init__(self, capture: AnyCapture, batch: Batch) -> None:
        self.data, self.rows, self._is_pcapng = batch.data, batch.packets, capture.is_pcapng
        self.captured = int(self.rows[:, records.CAPTURED].sum())
        numbers = self.rows[:, records.INTERFACE]
        self._interfaces = capture.interfaces[numbers.min() : numbers.max() + 1]
        self._on = numbers - numbers.min()
        self.first_headers = np.array([i.first_header for i in self._interfaces])[self._on]
        self.tick_s = np.array([1 / i.ticks_per_second for i in self._interfaces])[self._on]

    def seconds(self) -> NDArray[np.float64]:
        high, low = self.rows[:, records.TIME_HIGH], self.rows[:, records.TIME_LOW]
        offsets = np.array([i.offset_s for i in self._interfaces], np.float64)[self._on]
        # Signed, so that a clock just short of its limit is still close to one shifted past it.
        whole = high.astype(np.int32) * 2.0**32 * self.tick_s if self._is_pcapng else high
        seconds: NDArray[np.float64] = offsets + whole + low * self.tick_s
        return seconds

    def frame(self, row: int) -> tuple[int, Bytes]:
        """A packet's link type and bytes."""
        start, size = self.rows[row, [records.OFFSET, records.CAPTURED]]
        return self._interfaces[self._on[row]].link_type, self.data[start : start + size]


class _Queue:
    """A capture's packets, in whatever numbers the other capture has ready."""

    def __init__(self, capture: AnyCapture) -> None:
        self._capture, self._batches = capture, capture.batches()
        self._empty = self._batch = Batch(np.empty(0, np.uint8), np.empty((0, 0), np.int64))

    def waiting(self) -> int:
        if not len(self._batch.packets):
            self._batch = next(self._batches, self._empty)
        return len(self._batch.packets)

    def take(self, count: int) -> _Packets:
        data, packets = self._batch.data, self._batch.packets
        self._batch = Batch(data, packets[count:])
        return _Packets(self._capture, Batch(data, packets[:count]))

    def total(self) -> int:
        for _ in self._batches:
            pass
        return self._capture.packets_read
