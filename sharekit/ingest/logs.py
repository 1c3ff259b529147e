"""Logs: raw lines, or sequences of events, one to a line or in a table."""

import io
import lzma
import re
import zipfile
import zlib
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sharekit.errors import InputError
from sharekit.ingest.formats.lines import unpacked
from sharekit.ingest.gathered import gather
from sharekit.ingest.layout import MismatchError
from sharekit.ingest.matching import NO_SCHEMA
from sharekit.ingest.schema import name_key
from sharekit.ingest.table import open_table

FORMATS = ("auto", "sequences", "raw")
MAX_CHARACTERS, _BLOCK_CHARACTERS = 2_000_000_000, 1 << 24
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
    """Raw lines, or sequences with spaces between their events."""
    is_raw: bool
    of_records: NDArray[np.intp] | None = None
    """Where a table has a row for each event: the sequence that each row is part of."""
    labels: list[str] | None = None
    """For each of `lines`, from the column asked for, if there is one."""


def read_log(source: Any, *, raw: bool | None = None, label: str | None = None) -> Log:
    """From a file, a DataFrame, or a list of lines or of sequences. Every line is a record.

    `raw` is guessed if it is None. `label` is a heading, which may be absent.
    """
    if isinstance(source, pd.DataFrame):
        return _of_table(source, "the DataFrame", raw, label)
    if not isinstance(source, str | Path):
        lines = list(source)
        return Log(lines, _is_raw(lines) if raw is None else raw)
    lines = _lines(Path(source))
    if any(map(_is_header, lines[:5])):
        with open_table(source, NO_SCHEMA, header=True) as table:
            columns = gather(table).columns.values()
        cells = {n: c.texts.take(c.indices).to_pylist() for n, c in enumerate(columns)}
        frame = pd.DataFrame(cells).set_axis(list(table.layout.headings or cells), axis=1)
        return _of_table(frame, str(source), raw, label)
    if _is_raw(lines) if raw is None else raw:
        return Log(lines, True)
    return Log(_spaced(_without_keys(lines)), False)


def _lines(path: Path) -> list[str]:
    try:
        with ExitStack() as stack:
            file = unpacked(stack.enter_context(path.open("rb")), stack)
            encoding = "utf-16" if file.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
            text = io.TextIOWrapper(file, encoding, errors="replace")
            blocks = []
            while block := text.read(_BLOCK_CHARACTERS):
                blocks.append(block)
                if len(blocks) * _BLOCK_CHARACTERS > MAX_CHARACTERS:
                    raise MismatchError("it has over 2 GB of text; split it")
    except MismatchError as error:
        raise InputError(f"cannot use {path}: {error}") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or "it is damaged or cut short"
        raise InputError(f"cannot read {path}: {cause}; give the path of a whole log") from error
    head = "".join(blocks[:1])[:10_000]
    if len(re.findall(r"[\x00-\x08\x0e-\x1a]", head)) > len(head) / 50:
        raise InputError(f"cannot use {path}: it is not text; give a log or sequences of events")
    lines = "".join(blocks).split("\n")
    return lines if lines[-1] else lines[:-1]


def _is_header(line: str) -> bool:
    cells = [name_key(cell) for cell in re.split(r"[,;\t|]", line)]
    is_long = {*cells} & {*_EVENT_HEADINGS} and {*cells} & {*_SESSION_HEADINGS}
    named = {*cells} & {*_SEQUENCE_HEADINGS, *(_MESSAGE_HEADINGS if len(cells) > 1 else ())}
    return bool(is_long or named) and not re.search(r'[:={]|(^|[,;\t|])"?\d', line)


def _of_table(table: pd.DataFrame, name: str, raw: bool | None, label: str | None) -> Log:
    places = {name_key(str(heading)): place for place, heading in enumerate(table)}

    def column(headings: tuple[str, ...]) -> "pd.Series[Any] | None":
        place = next((places[heading] for heading in headings if heading in places), None)
        return None if place is None else table.iloc[:, place].astype(object).fillna("").map(_text)

    labels = None if label is None else column((name_key(label),))
    listed = None if labels is None else labels.tolist()
    if (sequences := column(_SEQUENCE_HEADINGS)) is not None and not raw:
        return Log(_spaced(sequences.tolist()), False, labels=listed)
    events, sessions = column(_EVENT_HEADINGS), column(_SESSION_HEADINGS)
    if events is not None and sessions is not None and not raw:
        owners = pd.factorize(sessions)[0]
        if labels is not None:
            # A session with one abnormal event is abnormal, and abnormal labels are the rarer.
            rarest = labels.map(labels.value_counts()).to_numpy().argsort(kind="stable")
            listed = labels.iloc[rarest].groupby(owners[rarest]).first().tolist()
        return Log(events.groupby(owners).agg(list).tolist(), False, owners, listed)
    if (messages := column(_MESSAGE_HEADINGS)) is not None and raw is not False:
        return Log(messages.tolist(), True, labels=listed)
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
    sample = [line[:1_000] for line in _without_keys(sample) if line.strip()]
    if 3 * sum(bool(_TIME_OR_LEVEL.search(line)) for line in sample) > len(sample):
        return True
    words = {word for line in sample for word in re.split(_SEPARATORS, line)}
    return sum(not re.fullmatch(r"[\w-]*", word) for word in words) > max(len(sample) / 4, 20)


def _without_keys(lines: list[str]) -> list[str]:
    """`blk_1,5 5 22` and `5 5 22,0` are sequences with a key or a label beside them."""
    sample = [line for line in lines[:_SAMPLE] if line.strip()]
    halves = [re.split("[,;]", line) for line in sample]
    if not sample or any(len(pair) != 2 for pair in halves):
        return lines
    spaced = [any(" " in half.strip() for half in side) for side in zip(*halves, strict=True)]
    if sum(spaced) != 1:
        return lines
    return [re.split("[,;]", line, maxsplit=1)[-spaced.index(True)] for line in lines]


def _spaced(lines: list[str]) -> list[str]:
    codes, distinct = pd.factorize(np.array(lines, object))
    spaced = pc.replace_substring_regex(pa.array(distinct, pa.large_string()), _SEPARATORS, " ")
    return list(np.array(spaced.to_pylist(), object)[codes])
