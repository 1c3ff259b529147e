"""The file that `flows --labels` takes, as rules."""

import csv
import ipaddress
import itertools
import math
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd

from sharekit.encoding.frame import Frame, read_frame
from sharekit.errors import InputError
from sharekit.ingest.flows.columns import PROTOCOL_NAMES
from sharekit.ingest.flows.labels import Network, Rule
from sharekit.ingest.formats.lines import line_blocks, unpacked
from sharekit.ingest.schema import Schema

_DAY_S = 86_400
# A spreadsheet writes the years 1982 to 2064 as these numbers of days.
_SERIAL_DATES = (30_000, 60_000)
# Such as 20240131 or 20240131093000, which could also be times since 1970.
_PACKED_DATE = re.compile(r"(19|20)[0-9]{2}(0[1-9]|1[0-2])[0-3][0-9]([0-9]{4}|[0-9]{6})?")
_ANYTHING = ("", "*", "-", "any")


def _column(kind: str, aliases: str = "") -> dict[str, object]:
    return {"type": kind, "optional": True, "aliases": aliases.split()}


_COLUMNS = {
    "label": _column("category", "class attack attack_type category"),
    "address": _column("address", "ip addr ip_address host network"),
    "src_addr": _column("address", "src src_ip source source_ip source_address"),
    "dst_addr": _column("address", "dst dst_ip destination destination_ip destination_address"),
    "src_port": _column("text", "sport source_port"),
    "dst_port": _column("text", "port dport destination_port"),
    "protocol": _column("text", "proto"),
    "start": _column("timestamp", "start_time from begin"),
    "end": _column("timestamp", "end_time to until stop"),
    "comment": _column("text", "comments note notes remark remarks description"),
}
_SCHEMA = Schema.model_validate({"version": 1, "name": "labels", "columns": _COLUMNS})
_ADVICE = f"its header may name {', '.join(_COLUMNS)}"


class _UnclearError(Exception):
    pass


def read_rules(source: Path | pd.DataFrame) -> list[Rule]:
    frame = read_frame(source, schema=_SCHEMA)
    rows = [
        {str(k): text.strip() for k, text in row.items()} for row in frame.cells.to_dict("records")
    ]
    names = set(map(str, frame.cells))
    try:
        # A condition that went unread would label the wrong flows.
        if odd := [name for name in names - {*_COLUMNS} if any(row[name] for row in rows)]:
            raise _UnclearError(f"the column {min(odd)!r} is not understood; {_ADVICE}")
        if "label" not in names or not names - {"label", "comment"}:
            raise _UnclearError(f"it needs a label column and a condition; {_ADVICE}")
        if isinstance(source, Path) and (line := _short_line(source, frame)):
            raise _UnclearError(f"the row {line[:60]!r} lacks cells; write the empty ones too")
        if not rows:
            raise _UnclearError("it has no rows; add one for each attack")
        if frame.damaged:
            raise _UnclearError(f"row {frame.damaged[0] + 1:,} does not fit the header; mend it")
        # A row that was commented out must not label flows as "# attack".
        live = {
            n: row for n, row in enumerate(rows, 1) if not next(iter(row.values())).startswith("#")
        }
        seconds = _seconds({row.get(end, "") for row in live.values() for end in ("start", "end")})
        return [rule for n, row in live.items() for rule in _rules(n, row, seconds)]
    except (_UnclearError, csv.Error) as error:
        raise InputError(f"cannot use {frame.name} for labels: {error}") from error


def _short_line(path: Path, frame: Frame) -> str | None:
    """A rule without its last cells, which the table reader would skip as a footer."""
    if not frame.notes or frame.layout.format != "csv" or not path.is_file():
        return None
    delimiter, width = frame.layout.delimiter, len(frame.cells.columns)
    with ExitStack() as stack:
        blocks = line_blocks(unpacked(stack.enter_context(path.open("rb")), stack))
        lines = (f"{line}\n" for block in blocks for line in block.to_pylist())
        rows = csv.reader(lines, delimiter=delimiter)
        for row in itertools.dropwhile(lambda title: len(title) < width, rows):
            if 1 < len(row) < width and not row[0].startswith("#"):
                return delimiter.join(row)
    return None


def _seconds(texts: set[str]) -> dict[str, float]:
    """Starts and ends are read as one column, so that both take the day and month in one order."""
    distinct = sorted(text for text in texts if any(map(str.isdigit, text)))
    if not distinct:
        return {}
    frame = read_frame(pd.DataFrame({"start": distinct}), schema=_SCHEMA)
    if frame.ambiguous_dates:
        raise _UnclearError("its dates could have the day or the month first; write 2024-01-31")
    return dict(zip(distinct, frame.values["start"], strict=True)) if frame.timestamps else {}


def _rules(row: int, cells: dict[str, str], seconds: dict[str, float]) -> Iterator[Rule]:
    def read(name: str, convert: Callable[[str], Any], example: str) -> Any:
        text = cells.get(name, "")
        try:
            return None if text.lower() in _ANYTHING else convert(text)
        except ValueError:
            raise _UnclearError(
                f"in row {row:,}, {name} is {text[:60]!r}; write it as {example}"
            ) from None

    if not cells["label"]:
        raise _UnclearError(f"in row {row:,}, the label is empty; give one")
    either, source, destination = (
        read(name, _network, "192.0.2.7 or 192.0.2.0/24")
        for name in ("address", "src_addr", "dst_addr")
    )
    if either and (source or destination):
        raise _UnclearError(f"row {row:,} has address and also src_addr or dst_addr; give one kind")
    ports = [read(name, _port, "one number to 65535") for name in ("src_port", "dst_port")]
    protocol = read("protocol", _protocol, "tcp, udp, icmp or a number to 255")
    example = "2024-01-31 09:30:00+01:00, or seconds since 1970"
    start = read(
        "start", lambda text: _moment(text, seconds.get(text, math.nan), is_end=False), example
    )
    end = read("end", lambda text: _moment(text, seconds.get(text, math.nan), is_end=True), example)
    if start is not None and end is not None and end < start:
        raise _UnclearError(f"in row {row:,}, end is before start; swap them")
    for ends in [(either, None), (None, either)] if either else [(source, destination)]:
        yield Rule(cells["label"], row, *ends, ports[0], ports[1], protocol, start, end)


def _network(text: str) -> Network:
    return ipaddress.ip_network(text, strict=False)


def _number(text: str, highest: int) -> int:
    number = int(text.removesuffix(".0"))  # pandas adds that to a column with gaps.
    if not 0 <= number <= highest:
        raise ValueError(text)
    return number


def _port(text: str) -> int:
    return _number(text, 0xFFFF)


def _protocol(text: str) -> int:
    name = text.lower()
    return PROTOCOL_NAMES.index(name) if name in PROTOCOL_NAMES else _number(text, 0xFF)


def _moment(text: str, seconds: float, *, is_end: bool) -> int:
    """In nanoseconds. An end includes its microsecond, or its day if it has no time."""
    is_number = text.replace(",", "").replace(".", "", 1).isdigit()
    if math.isnan(seconds) or (":" in text and abs(seconds) < 2 * _DAY_S):  # A time with no date.
        raise ValueError(text)
    if _PACKED_DATE.fullmatch(text) or (
        is_number and _SERIAL_DATES[0] < seconds < _SERIAL_DATES[1]
    ):
        raise ValueError(text)
    is_day = not is_number and ":" not in text and seconds % _DAY_S == 0
    length = _DAY_S * 10**9 if is_day else 1_000
    return round(seconds * 1e6) * 1_000 + (length - 1) * is_end
