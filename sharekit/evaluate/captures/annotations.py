"""What a pcapng file says besides its packets and clocks: comments, names, keys and the like."""

import gzip
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from sharekit.ingest.capture import envelope, reader, records

_MOST_ANNOTATIONS = 100_000
_NAMES, _STATISTICS, _PACKET, _SECRETS = 4, 5, 6, 10
_OLD_PACKET, _SIMPLE_PACKET = 2, 3
_COMMENT = 1
_WHOLE_BLOCKS = {_NAMES: "host name records", _SECRETS: "decryption keys"}
# For each block, where its options start, and those that hold only a number or the writing program.
_OPTIONS = {
    records.SECTION_BLOCK: (16, {4}),
    records.INTERFACE_BLOCK: (8, {8, 9, 10, 13, 14, 16, 17}),
    _STATISTICS: (12, set(range(2, 9))),
    _PACKET: (20, {2, 4, 5, 6}),
    _OLD_PACKET: (20, {2}),
}


def annotations(originals: Sequence[Path], release: Path) -> tuple[Counter[str], Counter[str]]:
    """The kinds of the release's annotations that are the original's, and of the others."""
    released = {hash(note): note[0] for note in islice(_read(release), _MOST_ANNOTATIONS)}
    notes = (note for original in originals for note in _read(original))
    real = {hash(note) for note in notes if hash(note) in released} if released else ()
    copied = {
        key for key, kind in released.items() if key in real or kind in _WHOLE_BLOCKS.values()
    }
    return (
        Counter(kind for key, kind in released.items() if key in copied),
        Counter(kind for key, kind in released.items() if key not in copied),
    )


def _read(path: Path) -> Iterator[tuple[str, bytes]]:
    """The capture reader has been through the file, so every whole block is sound."""
    if not reader.unpacked_head(path).startswith(struct.pack("<I", records.SECTION_BLOCK)):
        return
    with path.open("rb") as plain, suppress(EOFError, struct.error):
        file = gzip.GzipFile(fileobj=plain) if plain.peek(2)[:2] == reader.GZIP_MAGIC else plain
        order = "<"
        while head := file.read(12):
            if struct.unpack("<I4xI", head)[0] == records.SECTION_BLOCK:
                order = "<" if head[8:] == struct.pack("<I", envelope.BYTE_ORDER_MAGIC) else ">"
            block, size = struct.unpack_from(order + "II", head)
            if not 12 <= size <= records.MAX_BLOCK_BYTES:
                return
            body = (head[8:] + file.read(size - 12))[:-4]
            if block in _OPTIONS:
                at, harmless = _OPTIONS[block]
                if block in (_PACKET, _OLD_PACKET):
                    at += (struct.unpack_from(order + "I", body, 12)[0] + 3) & ~3
                if at < len(body):
                    yield from _options(body[at:], order, harmless)
            elif block != _SIMPLE_PACKET and any(body):
                yield _WHOLE_BLOCKS.get(block, "custom blocks"), body


def _options(data: bytes, order: str, harmless: set[int]) -> Iterator[tuple[str, bytes]]:
    at = 0
    while at + 4 <= len(data):
        code, size = struct.unpack_from(order + "HH", data, at)
        if code not in harmless and any(value := data[at + 4 : at + 4 + size]):
            yield "comments" if code == _COMMENT else "details of the capturing machine", value
        at += 4 + size + -size % 4
