"""What the owner can say about a table, and how a table is told from a capture.

The table reader is loaded only where there is a table.
"""

import codecs
import os
import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from sharekit.anonymize import outputs
from sharekit.cluster.workers import Workers
from sharekit.errors import UsageError
from sharekit.ingest.capture import reader

_PACKED = tuple(reader.OTHER_PACKINGS)
_BINARY_TABLES = (b"PAR1", *_PACKED, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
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
            names = getattr(self, option) or ()
            object.__setattr__(self, option, (names,) if isinstance(names, str) else tuple(names))

    @property
    def named(self) -> tuple[str, ...]:
        return (*self.address, *self.keep, *self.blank)

    def shared_with(self, workers: Workers) -> "TableOptions":
        from sharekit.ingest.matching import NO_SCHEMA

        if self.has_builtin_schema or self.schema == NO_SCHEMA:
            return self
        return replace(self, schema=workers.shared([Path(str(self.schema))])[0])

    @property
    def has_builtin_schema(self) -> bool:
        from sharekit.ingest.schema import builtin_schemas

        return self.schema is None or str(self.schema).lower() in builtin_schemas()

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
    if head.startswith(_PACKED) and _holds_a_capture(path):
        return False
    is_separated = bool(re.search(rb"[\s,;|:]", head)) and b"\0" not in head
    return is_separated or head.startswith(_BINARY_TABLES)


def _holds_a_capture(path: Path) -> bool:
    from sharekit.ingest.formats.lines import unpacked

    # Whatever is wrong with the file, the table reader will say.
    with suppress(Exception), ExitStack() as stack:
        return reader.starts_a_capture(
            unpacked(stack.enter_context(path.open("rb")), stack).read(12)
        )
    return False


def split_name(table: Path) -> tuple[str, str]:
    """A table's name without its usual endings, and those of them that can be written."""
    name = re.sub(r"(?i)\.zip$", "", table.name)
    stem = _ENDING.sub("", name, count=1)
    return stem, name[len(stem) :]
