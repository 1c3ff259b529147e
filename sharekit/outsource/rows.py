"""A table's rows as events. The header and the options say how a row is read, never other rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sharekit.encoding.kinds import Parsed
from sharekit.encoding.numbers import NO_MARK, thousands_marks
from sharekit.encoding.times import epoch_seconds
from sharekit.errors import InputError, UsageError
from sharekit.ingest.columns import Timestamp
from sharekit.ingest.formats.json_lines import Objects, all_keys, heading_of
from sharekit.ingest.formats.reading import TextChunk
from sharekit.ingest.header import is_datum
from sharekit.ingest.schema import name_key
from sharekit.ingest.table import Table, open_table
from sharekit.outsource.distribution import Floats
from sharekit.outsource.events import Columns, Events
from sharekit.outsource.series import SeriesList

_SIDES = {
    "source": "source src srcip sourceip srcaddr sourceaddress srcipaddr sa idorigh ipv4srcaddr",
    "destination": "destination dst dstip destip destinationip dstaddr destinationaddress "
    "dstipaddr da idresph ipv4dstaddr",
}
_SERIES = f"series {_SIDES['source']} host hostname device ip address name"
_TIMES = "ts time timestamp datetime starttime start date"
# A time of day, with its date in another column. Its zone can take it past midnight.
_LATEST_CLOCK = 2 * 86_400
# Stands for a date that cannot be read without --date-order.
_YEAR_LAST = np.inf


def row_events(
    source: Path | pd.DataFrame, series: SeriesList, columns: Columns
) -> Iterator[Events]:
    if columns.date_order not in (None, "dmy", "mdy"):
        raise UsageError(f"--date-order {columns.date_order!r} is unknown; give dmy or mdy")
    by = columns.by
    wanted = {
        "--by": [by, *_SIDES.get(by.lower(), "").split()] if by else _SERIES.split(),
        "--time": [columns.time] if columns.time else _TIMES.split(),
        "--sum": [columns.sum or "count"],
        "day": ["date"],
    }
    keys = partial(_keys, [name for names in wanted.values() for name in names])
    with ExitStack() as stack:
        # The first line alone says whether it is a header: one series' rows could sway a guess.
        for header in (True, False):
            table = stack.enter_context(open_table(source, header=header, choose_keys=keys))
            places = {role: _places(table, names) for role, names in wanted.items()}
            if not columns.time and not places["--time"]:
                types = enumerate(table.schema.columns.values())
                places["--time"] = [i for i, kind in types if isinstance(kind, Timestamp)][:1]
            needed = ("--by", "--time", *["--sum"] * bool(columns.sum))
            missing = [option for option in needed if not places[option]]
            if not missing:
                yield from _events(table, places, series, columns)
                return
            if table.layout.format != "csv" or not any(map(is_datum, table.layout.headings or ())):
                break
    given = getattr(columns, missing[0][2:])
    raise InputError(
        f"{table.name} has no column {repr(given) if given else 'known'} for {missing[0]}; "
        f"name one of {', '.join(list(table.schema.columns)[:20])}"
    )


def _events(
    table: Table, places: dict[str, list[int]], series: SeriesList, columns: Columns
) -> Iterator[Events]:
    thousands = thousands_marks(NO_MARK, table.layout.delimiter)
    # A JSON row without the key `count` is one event.
    if_blank = 1 if table.layout.format == "json" and not columns.sum else np.nan
    seconds_of = partial(_seconds, columns.date_order)

    def series_of(cells: Parsed) -> NDArray[np.int64]:
        return series.of_texts(cells.texts.to_pylist())

    def amounts_of(cells: Parsed) -> Floats:
        return np.where(cells.blank, if_blank, cells.numbers.read(thousands))

    year_last = readable = 0
    for chunk in table.chunks:
        seconds = _read(chunk, places["--time"], seconds_of)
        if places["day"] and (is_clock := seconds < _LATEST_CLOCK).any():
            days = _read(chunk, places["day"], seconds_of)
            seconds = np.where(is_clock & (days >= _LATEST_CLOCK), seconds + days, seconds)
        year_last += (seconds == _YEAR_LAST).sum()
        readable += np.isfinite(seconds).sum()
        amounts = np.ones(len(seconds))
        if places["--sum"]:
            amounts = _read(chunk, places["--sum"], amounts_of)
        yield Events(_read(chunk, places["--by"], series_of), seconds, amounts)
    # Only a file that is written this way is refused. A stray row is left out.
    if year_last > readable:
        raise InputError(
            f"{table.name} writes dates with the year last, so 01/02 could be in January or "
            "February; give --date-order dmy or --date-order mdy"
        )


def _keys(names: Sequence[str], blocks: Iterable[Objects]) -> list[str]:
    """JSON keys are as private as the rows, so the wanted ones count as present in any case."""
    wanted = set(map(name_key, names))
    found = (k for k in all_keys(blocks) if name_key(heading_of(k)) in wanted)
    return sorted({*names, *found})


def _places(table: Table, names: Sequence[str]) -> list[int]:
    """The column of the first name that has one. In JSON, each row has its own first."""
    if table.layout.format == "json":
        keys = list(map(name_key, table.layout.headings or ()))
        return [i for name in names for i, key in enumerate(keys) if key == name_key(name)]
    found = filter(None, map(table.column_called, names))
    return [list(table.schema.columns).index(name) for name in found][:1]


def _read(
    chunk: TextChunk, places: Sequence[int], parse: Callable[[Parsed], NDArray[Any]]
) -> NDArray[Any]:
    cells = chunk.columns[places[0]]
    if len(places) > 1:
        texts = (chunk.columns[place].cast(pa.string()) for place in places)
        filled = (pc.if_else(pc.equal(text, ""), None, text) for text in texts)
        cells = pc.coalesce(*filled, "").dictionary_encode()
    values: NDArray[Any] = parse(Parsed(cells.dictionary))[cells.indices.to_numpy()]
    return values


def _seconds(date_order: str | None, cells: Parsed) -> Floats:
    dates = cells.dates
    written = dates.month_first if date_order == "mdy" else dates.day_first
    if date_order is None:
        written[np.asarray(pc.starts_with(dates.formats, "%d")) & dates.valid] = _YEAR_LAST
    return np.where(np.isnan(written), epoch_seconds(cells.numbers.values), written)
