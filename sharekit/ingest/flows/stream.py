"""Rotated captures as one stream of packets."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from sharekit.errors import UsageError
from sharekit.ingest.capture import tuples
from sharekit.ingest.capture.octets import Integers
from sharekit.ingest.capture.reader import is_pipe, open_capture
from sharekit.progress import Progress


class PacketStream:
    """The counts and notes are complete once the stream has been read."""

    def __init__(self, sources: Sequence[Path], *, outer: bool, progress: Progress) -> None:
        self._sources, self._outer, self._progress = list(sources), outer, progress
        self.packets = self.ip_packets = 0
        self.notes: list[str] = []
        seen: set[Path] = set()
        for source in sources:
            if source.resolve() in seen:
                raise UsageError(f"{source} is given twice, which would double it; name it once")
            seen.add(source.resolve())
        # A shell lists trace10 before trace2, and a ring buffer's names wrap around.
        if len(sources) > 1 and not any(map(is_pipe, sources)):
            self._sources.sort(key=_first_time)

    def __iter__(self) -> Iterator[Integers]:
        previous, last, overlaps = "", 0, []
        for source in self._sources:
            with open_capture(source) as capture:
                for rows in tuples.read_tuples(capture, outer=self._outer):
                    if len(rows):
                        if previous != capture.name and rows[0, tuples.TIME] < last - tuples.SECOND:
                            overlaps.append(f"{capture.name} starts before {previous} ends")
                        previous, last = capture.name, int(rows[-1, tuples.TIME])
                    self.ip_packets += len(rows)
                    yield rows
                    self._progress("Reading packets", self.packets + capture.packets_read, None)
            self.packets += capture.packets_read
            if capture.ends_mid_packet:
                self.notes.append(
                    f"{capture.name} ends in mid-packet; its whole packets were read."
                )
        if overlaps:
            self.notes.append(
                f"{overlaps[0]}. Files are read one after another; join captures of the same "
                "period with mergecap first."
            )


def _first_time(source: Path) -> int:
    with open_capture(source) as capture:
        batches = filter(len, tuples.read_tuples(capture))
        return next((int(rows[0, tuples.TIME]) for rows in batches), 0)
