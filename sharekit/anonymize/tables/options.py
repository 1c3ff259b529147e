"""What the owner can say about a table, and how a table is told from a capture.

Nothing here loads the table reader, which a run on captures has no use for.
"""

import codecs
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sharekit.anonymize import outputs
from sharekit.errors import UsageError
from sharekit.ingest.capture import reader

_BINARY_TABLES = (
    *(b"PAR1", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PK\x03\x04"),
    *(codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
)
_ENDING = re.compile(
    r"(\.(csv|tsv|txt|arff|parquet|log|jsonl?|binetflow|labeled))*(\.(gz|bz2|xz|zst))?$", re.I
)


@dataclass(frozen=True)
class TableOptions:
    schema: str | Path | None = None
    label: str | None = None
    header: bool | None = None
    address: Sequence[str] = ()
    keep: Sequence[str] = ()
    blank: Sequence[str] = ()
    keep_payload: bool = False

    def __post_init__(self) -> None:
        for option in ("address", "keep", "blank"):
            names = getattr(self, option)
            object.__setattr__(self, option, (names,) if isinstance(names, str) else tuple(names))

    def check_use(self, tables: Sequence[Path], *, strict: bool) -> None:
        if tables and strict:
            raise UsageError(
                f"--strict rewrites packet headers, and {tables[0]} is a table; leave it out, and "
                "name columns such as times and ports with --blank"
            )
        if not tables and self != TableOptions(keep_payload=self.keep_payload):
            raise UsageError(
                "--schema, --label, --header, --address, --keep and --blank are for tables; "
                "leave them out for a capture"
            )


def is_table(path: Path) -> bool:
    """What is neither is left to the capture reader, which names the cause."""
    if reader.is_pipe(path) or not os.path.isfile(path):  # noqa: PTH113
        return False
    try:
        head = reader.unpacked_head(path)
    except OSError:
        return False
    if reader.starts_a_capture(head) or outputs.split_name(path)[1].lower() not in ("", ".gz"):
        return False
    is_separated = bool(re.search(rb"[\s,;|:]", head)) and b"\0" not in head
    return is_separated or head.startswith(_BINARY_TABLES)


def split_name(table: Path) -> tuple[str, str]:
    """A table's name without its usual endings, and those of them that can be written."""
    name = re.sub(r"(?i)\.zip$", "", table.name)
    stem = _ENDING.sub("", name, count=1)
    return stem, name[len(stem) :]
