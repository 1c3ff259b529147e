"""The owner's inputs as events. Their content tells captures from tables."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from sharekit.errors import UsageError
from sharekit.ingest.capture.reader import is_pipe, starts_a_capture, unpacked_head, unreadable
from sharekit.outsource.events import Columns, Events
from sharekit.outsource.packets import packet_events
from sharekit.outsource.series import SeriesList

if TYPE_CHECKING:
    import pandas as pd

Data: TypeAlias = "str | Path | pd.DataFrame | Iterable[str | Path | pd.DataFrame]"
_HEADERLESS = {".log", ".json", ".jsonl", ".ndjson"}


class Sources:
    def __init__(self, data: Data) -> None:
        several = isinstance(data, Iterable) and not (
            isinstance(data, str) or hasattr(data, "columns")
        )
        given = list(data) if several else [data]  # type: ignore[arg-type]
        self._sources = [Path(one) if isinstance(one, str | os.PathLike) else one for one in given]
        self.paths = [source for source in self._sources if isinstance(source, Path)]
        if not given:
            raise UsageError("there is no data to count; give a capture or a table of events")
        seen = set()
        for path in self.paths:
            if (real := os.path.realpath(path)) in seen:
                raise UsageError(f"{path} is given twice, and would count double; give it once")
            seen.add(real)

    def events(self, series: SeriesList, columns: Columns) -> Iterator[Events]:
        for source in self._sources:
            if isinstance(source, Path):
                head = _head(source)
                if head is None or starts_a_capture(head):
                    yield from packet_events(source, series, columns)
                    continue
                # A log without events has no bytes, and a refusal for that would depend on counts.
                if not head and _HEADERLESS.intersection(source.suffixes):
                    continue
            from sharekit.outsource.rows import row_events  # Captures need no table libraries.

            yield from row_events(source, series, columns)  # type: ignore[arg-type]


def _head(path: Path) -> bytes | None:
    """None for a pipe, which can be read only once, and is taken for a capture."""
    try:
        return None if is_pipe(path) else unpacked_head(path)
    except OSError as error:
        raise unreadable(path, error) from error
