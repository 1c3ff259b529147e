"""A table's public shape: its file format and its header."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from sharekit.errors import InputError
from sharekit.ingest.columns import Document

Format = Literal["csv", "arff", "parquet", "zeek", "json"]
Delimiter = Literal[",", ";", "\t", "|", " "]

COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")
WRITTEN_EXTENSIONS = (".csv", ".tsv", ".txt", ".arff", ".parquet", ".log", ".json", ".jsonl")
OTHER_EXTENSIONS = (".zip", ".xls", ".xlsx", ".pcap")


class Layout(Document):
    """All that a synthetic table copies from the real file."""

    format: Format
    delimiter: Delimiter = ","
    extension: str = ""
    headings: tuple[str, ...] | None
    """One for each column of the schema; None for a file without a header."""
    spaced_tail: int = Field(default=0, ge=0, le=16)
    """IoT-23 sets this many last fields of a Zeek log off by three spaces."""
    key_paths: tuple[tuple[str, ...], ...] = ()
    """In JSON, the nested keys that lead to each column."""


class MismatchError(InputError):
    """The cause alone; the reader adds the file's name."""


def compression_of(path: Path) -> str:
    return path.suffix.lower() if path.suffix.lower() in COMPRESSIONS else ""


def known_extension(path: Path) -> str:
    """The extension under any compression's, or "" if it is none that tables are saved with."""
    extension = Path(path.name.lower().removesuffix(compression_of(path))).suffix
    return extension if extension in {*WRITTEN_EXTENSIONS, *OTHER_EXTENSIONS} else ""
