"""Logs: raw lines, or sequences of events, one to a line or in a table."""

import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sharekit.errors import InputError
from sharekit.ingest.formats.lines import MAX_LINE_CHARACTERS, unpacked
from sharekit.ingest.layout import MismatchError
from sharekit.ingest.matching import NO_SCHEMA
from sharekit.ingest.schema import name_key
from sharekit.ingest.spool import Spool
from sharekit.ingest.table import open_table

FORMATS = ("auto", "sequences", "raw")
TEXT, SESSION, _LABEL = "text", "session", "label"
_BLOCK_CHARACTERS = 1 << 22
_SEQUENCE_HEADINGS = ("sequence", "eventsequence", "sequences", "events", "features")
_MESSAGE_HEADINGS = ("content", "message", "msg")
_EVENT_HEADINGS = ("eventid", "event", "eventtype")
_SESSION_HEADINGS = ("session", "sessionid", "blockid", "traceid", "caseid")
_SEPARATORS = r"""[\s,;\[\]"']+"""
_SAMPLE = 1_000
_TIME_OR_LEVEL = re.compile(
    r"\d\d:\d\d:\d\d|\d{4}[-/.]\d\d[-/.]\d\d|\b\d{6} \d{6}\b|\b1\d{9}|^\[ *\d+\.\d+\]"
    r"|\b(TRACE|DEBUG|INFO|NOTICE|WARN(ING)?|ERROR|FATAL)\b.*[:=.]"
)


@dataclass(frozen=True)
class Log:
    lines: list[Any]
    """Raw lines, pairs of a session and a raw line, or sequences of events."""
    is_raw: bool
    of_records: NDArray[np.intp] | None = None
    """Where a table has a row for each event: the sequence that each row is part of."""
    labels: list[str] | None = None
    """For each of `lines`, from the column asked for, if there is one."""

    @property
    def has_labels(self) -> bool:
        return self.labels is not None


@dataclass(frozen=True)
class StoredLog:
    """A log that has been read once, and need not fit in memory."""

    tables: Spool
    """A row for each record: its `TEXT`, and perhaps its `SESSION` and label."""
    size: int
    """In bytes."""
    is_raw: bool
    has_sessions: bool = False
    """Each text is one event, or one raw line, of its session."""
    has_labels: bool = False
    half: int | None = None
    """Which one is the sequence, in lines that have a key or a label beside it."""

    @classmethod
    def of(cls, tables: Iterable[pa.Table], *, is_raw: bool) -> "StoredLog":
        spool, size = Spool(), 0
        for table in tables:
            spool.add(table)
            size += table.nbytes
        names = spool[0].column_names
        return cls(spool, size, is_raw, SESSION in names, _LABEL in names)

    def some_lines(self) -> list[str]:
        """Up to a thousand, evenly spread."""
        step, start, lines = self.tables.rows // _SAMPLE + 1, 0, []
        for table in self.tables:
            lines += table[TEXT].take(np.arange(-start % step, len(table), step)).to_pylist()
            start += len(table)
        return lines

    def log_of(self, table: pa.Table) -> Log:
        """From some of its rows."""
        texts = table[TEXT].to_pylist()
        labels = table[_LABEL].to_pandas() if self.has_labels else None
        if not self.has_sessions:
            lines = texts if self.is_raw else _spaced(_halves(texts, self.half))
            return Log(lines, self.is_raw, labels=None if labels is None else labels.tolist())
        sessions = table[SESSION].to_pandas()
        owners = pd.factorize(sessions)[0]
        if self.is_raw:
            owners = np.where(sessions == "", -1 - np.arange(len(owners)), owners)
        if labels is not None:
            # A session with one abnormal event is abnormal, and abnormal labels are the rarer.
            rarest = labels.map(labels.value_counts()).to_numpy().argsort(kind="stable")
            labels = labels.iloc[rarest].groupby(owners[rarest]).first()
            labels = labels.loc[owners] if self.is_raw else labels
        listed = None if labels is None else labels.tolist()
        if self.is_raw:
            return Log(list(zip(sessions.tolist(), texts, strict=True)), True, labels=listed)
        events = np.array(texts, object)[np.argsort(owners, kind="stable")]
        sequences = np.split(events, np.bincount(owners).cumsum())[:-1]
        return Log([sequence.tolist() for sequence in sequences], False, owners, listed)


def read_log(source: Any, *, raw: bool | None = None, label: str | None = None) -> Log:
    """As `store_log`, or from a list of lines or of sequences, and all in memory."""
    if isinstance(source, str | Path | pd.DataFrame):
        log = store_log(source, raw=raw, label=label)
        return log.log_of(pa.concat_tables(log.tables))
    lines = list(source)
    return Log(lines, _is_raw(lines) if raw is None else raw)


def store_log(
    source: str | Path | pd.DataFrame, *, raw: bool | None = None, label: str | None = None
) -> StoredLog:
    """Every line is a record. `raw` is guessed if it is None. `label` may be no heading of it."""
    if isinstance(source, pd.DataFrame):
        places, is_raw = _roles(list(map(str, source)), "the DataFrame", raw, label)
        cells = {
            r: source.iloc[:, at].astype(object).fillna("").map(_text) for r, at in places.items()
        }
        columns = {role: pa.array(column.tolist(), pa.string()) for role, column in cells.items()}
        return StoredLog.of([pa.table(columns)], is_raw=is_raw)
    with closing(_blocks(Path(source))) as blocks:
        first = next(blocks, pa.array([], pa.string()))
        if not any(map(_is_header, first[:5].to_pylist())):
            tables = (pa.table({TEXT: lines}) for lines in chain([first], blocks))
            log = StoredLog.of(tables, is_raw=bool(raw))
            is_raw = _is_raw(log.some_lines()) if raw is None else raw
            return replace(log, is_raw=is_raw, half=_sequence_half(first[:_SAMPLE].to_pylist()))
    with open_table(source, NO_SCHEMA, header=True) as table:
        places, is_raw = _roles(table.layout.headings or (), str(source), raw, label)
        nothing = pa.table(dict.fromkeys(places, pa.array([], pa.string())))
        tables = (
            pa.table({role: chunk.columns[at].cast(pa.string()) for role, at in places.items()})
            for chunk in table.chunks
        )
        return StoredLog.of(chain([nothing], tables), is_raw=is_raw)


def _blocks(path: Path) -> Generator[pa.StringArray, None, None]:
    """Of all lines, the empty ones too."""
    try:
        with ExitStack() as stack:
            file = unpacked(stack.enter_context(path.open("rb")), stack)
            encoding = "utf-16" if file.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
            text = stack.enter_context(io.TextIOWrapper(file, encoding, errors="replace"))
            block = text.read(_BLOCK_CHARACTERS)
            head = block[:10_000]
            if len(re.findall(r"[\x00-\x08\x0e-\x1a]", head)) > len(head) / 50:
                raise MismatchError("it is not text; give a log or sequences of events")
            while block:
                if len(rest := text.readline(MAX_LINE_CHARACTERS + 1)) > MAX_LINE_CHARACTERS:
                    raise MismatchError("it has a line of over 16 million characters; split it")
                yield pc.split_pattern(
                    pa.array([(block + rest).removesuffix("\n")]), "\n"
                ).flatten()
                block = text.read(_BLOCK_CHARACTERS)
    except MismatchError as error:
        raise InputError(f"cannot use {path}: {error}") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or "it is damaged or cut short"
        raise InputError(f"cannot read {path}: {cause}; give the path of a whole log") from error


def _is_header(line: str) -> bool:
    cells = [name_key(cell) for cell in re.split(r"[,;\t|]", line)]
    is_long = {*cells} & {*_EVENT_HEADINGS} and {*cells} & {*_SESSION_HEADINGS}
    named = {*cells} & {*_SEQUENCE_HEADINGS, *(_MESSAGE_HEADINGS if len(cells) > 1 else ())}
    return bool(is_long or named) and not re.search(r'[:={]|(^|[,;\t|])"?\d', line)


def _roles(
    headings: Sequence[str], name: str, raw: bool | None, label: str | None
) -> tuple[dict[str, int], bool]:
    """The places of the columns that a log is made of, and whether its texts are raw lines."""
    places = {name_key(heading): place for place, heading in enumerate(headings)}

    def column(role: str, known: tuple[str, ...]) -> dict[str, int]:
        return next(({role: places[heading]} for heading in known if heading in places), {})

    labels = {} if label is None else column(_LABEL, (name_key(label),))
    events, sessions = column(TEXT, _EVENT_HEADINGS), column(SESSION, _SESSION_HEADINGS)
    if (sequences := column(TEXT, _SEQUENCE_HEADINGS)) and not raw:
        return sequences | labels, False
    if events and sessions and not raw:
        return events | sessions | labels, False
    if (messages := column(TEXT, _MESSAGE_HEADINGS)) and raw is not False:
        return messages | sessions | labels, True
    wanted = {None: "sequence or message", True: "message", False: "sequence"}[raw]
    raise InputError(f"{name} has no column called {wanted}; give the log's column that heading")


def _text(cell: Any) -> str:
    """NumPy would abridge a long array, and a gap in a column turns its 5 into 5.0."""
    if isinstance(cell, np.ndarray | list | tuple):
        return " ".join(map(str, cell))
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _is_raw(lines: list[Any]) -> bool:
    """Raw lines have times or levels. Or else they have words of their own, as events do not."""
    sample = [line for line in lines[:: len(lines) // _SAMPLE + 1] if isinstance(line, str)]
    sample = [line[:1_000] for line in _halves(sample, _sequence_half(sample)) if line.strip()]
    if 3 * sum(bool(_TIME_OR_LEVEL.search(line)) for line in sample) > len(sample):
        return True
    words = {word for line in sample for word in re.split(_SEPARATORS, line)}
    return sum(not re.fullmatch(r"[\w-]*", word) for word in words) > max(len(sample) / 4, 20)


def _sequence_half(lines: list[str]) -> int | None:
    """`blk_1,5 5 22` and `5 5 22,0` are sequences with a key or a label beside them."""
    halves = [re.split("[,;]", line) for line in lines if line.strip()]
    if not halves or any(len(pair) != 2 for pair in halves):
        return None
    spaced = [any(" " in half.strip() for half in side) for side in zip(*halves, strict=True)]
    return -spaced.index(True) if sum(spaced) == 1 else None


def _halves(lines: list[str], half: int | None) -> list[str]:
    return lines if half is None else [re.split("[,;]", line, maxsplit=1)[half] for line in lines]


def _spaced(lines: list[str]) -> list[str]:
    codes, distinct = pd.factorize(np.array(lines, object))
    spaced = pc.replace_substring_regex(pa.array(distinct, pa.large_string()), _SEPARATORS, " ")
    return list(np.array(spaced.to_pylist(), object)[codes])
