"""From a file's bytes to blocks of lines."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sharekit.ingest.layout import MismatchError

MAX_LINE_CHARACTERS = 16_000_000
_BLOCK_CHARACTERS = 1 << 21
# A quote without its twin opens or closes a field that has line breaks.
_HOLDS_ANYTHING = '[^,;|\t "\x1a]|^[^"]*(?:"[^"]*"[^"]*)*"[^"]*$'
_AS_WINDOWS = "sharekit-cp1252"


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# Guessing one encoding from the rows would let a single row change how all the others are read.
codecs.register_error(_AS_WINDOWS, _as_windows)


def unpacked(file: io.BufferedReader, stack: ExitStack) -> io.BufferedReader:
    """The file without its compression, which its first bytes tell."""
    magic = file.peek(10)[:10]
    inner: Any
    if magic.startswith(b"\x1f\x8b"):
        inner = gzip.GzipFile(fileobj=file)
    elif magic.startswith(b"BZh") and magic[4:] == b"1AY&SY":
        inner = bz2.BZ2File(file)
    elif magic.startswith(b"\xfd7zXZ"):
        inner = lzma.LZMAFile(file)  # noqa: SIM115
    elif magic.startswith(b"\x28\xb5\x2f\xfd"):
        inner = pa.CompressedInputStream(file, "zstd")
    elif magic.startswith(b"PK\x03\x04"):
        inner = _only_member(stack.enter_context(zipfile.ZipFile(file)))
    else:
        return file
    return stack.enter_context(io.BufferedReader(inner))


def _only_member(archive: zipfile.ZipFile) -> Any:
    members = [m for m in archive.infolist() if not m.is_dir() and "__MACOSX/" not in m.filename]
    if len(members) != 1 or members[0].flag_bits & 1:
        raise MismatchError(
            "it is a workbook, or an archive that is locked or holds several files; "
            "save it as CSV, or unpack it"
        )
    return archive.open(members[0])


def line_blocks(binary: io.BufferedReader) -> Iterator[pa.StringArray]:
    """The lines that hold anything, whatever the line ends."""
    is_wide = binary.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    encoding, errors = ("utf-16", "replace") if is_wide else ("utf-8", _AS_WINDOWS)
    with io.TextIOWrapper(binary, encoding, errors) as text:
        while block := text.read(_BLOCK_CHARACTERS):
            block += text.readline(MAX_LINE_CHARACTERS + 1)
            if len(block) - block.rfind("\n", 0, -1) > MAX_LINE_CHARACTERS + 2:
                raise MismatchError("it has a line of over 16 million characters; give a table")
            # Joined files have a byte-order mark at the start of each.
            lines = pc.utf8_ltrim(pc.split_pattern(pa.array([block]), "\n").flatten(), "\ufeff")
            lines = lines.filter(pc.match_substring_regex(lines, _HOLDS_ANYTHING))
            if len(lines):
                yield lines
