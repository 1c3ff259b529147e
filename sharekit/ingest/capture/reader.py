"""Read pcap and pcapng, plain or gzipped, as a stream of batches. Content decides, never names."""

import gzip
import io
import os
import struct
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sharekit.errors import InputError
from sharekit.ingest.capture import envelope, records
from sharekit.ingest.capture.envelope import Interface
from sharekit.ingest.capture.octets import Bytes, Integers

STANDARD_STREAM = Path("-")
MAX_INTERFACES = 65_536
# Small enough that a batch is still in the processor's cache when it is rewritten.
BATCH_BYTES = 1 << 20
# Left to the file system, this would cut a file into other batches on another machine.
_PEEKED_BYTES = 1 << 13
# Having freed one block this large, glibc reuses smaller ones (see M_MMAP_THRESHOLD in mallopt(3)).
# Otherwise each batch gets new pages, which takes longer than reading it.
np.empty(16 * BATCH_BYTES, np.uint8)

GZIP_MAGIC = b"\x1f\x8b"
OTHER_PACKINGS = {
    b"BZh": ("bzip2", "bunzip2"),
    b"\xfd7zXZ": ("xz", "unxz"),
    b"\x28\xb5\x2f\xfd": ("zstd", "unzstd"),
    b"PK\x03\x04": ("zip", "unzip"),
}
_PCAPNG_MAGIC = struct.pack("<I", records.SECTION_BLOCK)
_PCAP_FORMS = {
    struct.pack(order + "I", magic): (order, resolution)
    for order in "<>"
    for resolution, magic in envelope.PCAP_MAGICS.items()
}
_SECTION_ORDERS = {struct.pack(order + "I", envelope.BYTE_ORDER_MAGIC): order for order in "<>"}


def starts_a_capture(head: bytes) -> bool:
    """Whether a file's first twelve uncompressed bytes are those of pcap or pcapng."""
    return head[:4] in _PCAP_FORMS or (head[:4] == _PCAPNG_MAGIC and head[8:12] in _SECTION_ORDERS)


def unpacked_head(path: Path) -> bytes:
    """A file's first 64 bytes, after gzip if they can be unpacked."""
    with path.open("rb") as file:
        head = file.read(64)
        if head.startswith(GZIP_MAGIC):
            file.seek(0)
            with suppress(EOFError, zlib.error, gzip.BadGzipFile):
                return gzip.GzipFile(fileobj=file).read(64)
    return head


def is_pipe(path: Path) -> bool:
    """Whether a source can be read only once."""
    return path == STANDARD_STREAM or (os.path.exists(path) and path.is_fifo())  # noqa: PTH110


@dataclass(frozen=True)
class Batch:
    """Later batches leave it as it is. `packets` has the columns named in `records`."""

    data: Bytes
    packets: Integers

    def __getitem__(self, rows: slice) -> "Batch":
        return Batch(self.data, self.packets[rows])


class Capture:
    """One pass over a capture. Sections are joined, and their interfaces numbered in one list."""

    def __init__(self, file: io.BufferedReader, name: str) -> None:
        self.name = name
        self.interfaces: list[Interface] = []
        self.packets_read = 0
        self.ends_mid_packet = False
        self._compressed = file.peek(2).startswith(GZIP_MAGIC)
        self._stream = gzip.GzipFile(fileobj=file) if self._compressed else file
        self._unread = np.empty(0, np.uint8)
        self._first_interface = self._snap_length = 0

        if not self._compressed:
            # With peeked bytes still buffered, `readinto1` would wait on a live pipe for more.
            self._unread = np.frombuffer(file.read1(BATCH_BYTES), np.uint8).copy()
        self._ensure(24)
        head = self._unread[:24].tobytes()
        if len(head) < 24 or not starts_a_capture(head):
            for magic, (packing, unpack) in OTHER_PACKINGS.items():
                if head.startswith(magic):
                    raise InputError(
                        f"{name} is compressed with {packing}, and a capture must be plain or "
                        f"gzipped; unpack it first, with `{unpack}`"
                    )
            cause = "is not a pcap or pcapng capture" if head else "is empty"
            raise InputError(
                f"{name} {cause}; give a capture, plain or gzipped "
                "(Wireshark's editcap converts other formats)"
            )
        self.is_pcapng = head.startswith(_PCAPNG_MAGIC)
        self._order, resolution = _PCAP_FORMS.get(head[:4], ("<", 0))
        if not self.is_pcapng:
            major, link_type = struct.unpack_from(self._order + "H14xI", head, 4)
            if major != 2:
                raise self._damaged()
            # The upper bits describe a frame check sequence, which is never released.
            self.interfaces.append(Interface(link_type & 0xFFFF, resolution))
            self._unread = self._unread[24:]

    def batches(self) -> Iterator[Batch]:
        while True:
            data = self._unread
            most = len(data) // records.SMALLEST_RECORD_BYTES
            packets = np.empty((most, records.COLUMNS), np.int64)
            count, used, reason = self._find_packets(data, packets)
            self._unread = data[used:]
            self.packets_read += count
            if reason == records.DAMAGED:
                raise self._damaged()
            if count:
                yield Batch(data[:used], packets[:count])
            more = self._read_description() if reason == records.DESCRIPTION else self._read_more()
            if not more:
                self.ends_mid_packet |= len(self._unread) > 0
                return

    def _find_packets(self, data: Bytes, packets: Integers) -> tuple[int, int, int]:
        big_endian = self._order == ">"
        if not self.is_pcapng:
            return records.find_pcap_packets(data, big_endian, packets)
        in_section = len(self.interfaces) - self._first_interface
        return records.find_pcapng_packets(
            data, big_endian, self._first_interface, in_section, self._snap_length, packets
        )

    def _read_description(self) -> bool:
        """Take in the section or interface block that comes next. False if the file ends first."""
        head = self._unread[:12].tobytes()
        is_section = head.startswith(_PCAPNG_MAGIC)
        if is_section:
            if head[8:] not in _SECTION_ORDERS:
                raise self._damaged()
            self._order = _SECTION_ORDERS[head[8:]]
        (size,) = struct.unpack_from(self._order + "I", head, 4)
        if size < 20 or size % 4 or size > records.MAX_BLOCK_BYTES:
            raise self._damaged()
        if not self._ensure(size):
            return False
        block = self._unread[:size].tobytes()
        if block[-4:] != head[4:8]:
            raise self._damaged()
        self._unread = self._unread[size:]
        if is_section:
            self._first_interface = len(self.interfaces)
        else:
            self._add_interface(block[8:-4])
        return True

    def _add_interface(self, body: bytes) -> None:
        try:
            interface, snap_length = envelope.parse_interface(body, self._order)
        except struct.error:
            raise self._damaged() from None
        if len(self.interfaces) == MAX_INTERFACES:
            raise InputError(
                f"{self.name} describes more than {MAX_INTERFACES:,} interfaces; split the file"
            )
        if len(self.interfaces) == self._first_interface:
            self._snap_length = snap_length  # Simple packet blocks belong to the first interface.
        self.interfaces.append(interface)

    def _ensure(self, size: int) -> bool:
        while len(self._unread) < size:
            if not self._read_more():
                return False
        return True

    def _read_more(self) -> bool:
        """Append to the unread bytes whatever is ready, so that a live pipe is not held up."""
        start = stop = len(self._unread)
        buffer = np.empty(start + BATCH_BYTES, np.uint8)
        buffer[:start] = self._unread
        try:
            while size := self._stream.readinto1(buffer[stop:].data):
                stop += size
                if not self._compressed or stop == len(buffer):
                    break
        except EOFError:  # A killed capture leaves its gzip stream unfinished.
            self.ends_mid_packet = True
        except (zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{self.name} is a damaged gzip file; get a fresh copy") from error
        except OSError as error:
            raise unreadable(self.name, error) from error
        self._unread = buffer[:stop]
        return stop > start

    def _damaged(self) -> InputError:
        return InputError(
            f"{self.name} is damaged after {self.packets_read:,} packets: a header is impossible, "
            f"or claims a packet over {records.MAX_PACKET_BYTES:,} bytes or a block over 16 MiB; "
            "get a fresh copy, or repair it with pcapfix"
        )


def unreadable(name: object, error: OSError) -> InputError:
    if isinstance(error, IsADirectoryError):
        example = Path(str(name)) / "*.pcap"
        return InputError(f"{name} is a folder; name the captures in it, as in {example}")
    return InputError(f"cannot read {name}: {error.strerror}; check its name and permissions")


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_STREAM else str(path)


@contextmanager
def open_capture(path: Path, name: str | None = None) -> Iterator[Capture]:
    """Open a capture file, or standard input for `-`. Messages call it `name`, if given."""
    with ExitStack() as stack:
        piped, name = path == STANDARD_STREAM, name or name_of(path)
        try:
            raw = io.FileIO(sys.stdin.fileno() if piped else path, closefd=not piped)
            file: io.BufferedReader = stack.enter_context(io.BufferedReader(raw, _PEEKED_BYTES))
            capture = Capture(file, name)
        except OSError as error:
            raise unreadable(name, error) from error
        yield capture
