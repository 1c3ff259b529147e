"""Weka's ARFF, in its dense form."""

import re
from collections.abc import Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from sharekit.ingest.formats.reading import HEAD_LINES, Reading
from sharekit.ingest.formats.rows import Splitter
from sharekit.ingest.layout import Layout, MismatchError
from sharekit.ingest.patterns import found

_QUOTED = re.compile(r""" ?(['"])((?:\\.|(?!\1)[^\\])*)\1""")
_ATTRIBUTE = re.compile(rf"\s*@attribute\s*(?:{_QUOTED.pattern}|([^\s{{]+))\s*(\w*)", re.I)


def is_arff(first: pa.StringArray) -> bool:
    head = first.filter(~found(first, "^%"))[:HEAD_LINES].to_pylist()
    starts = bool(head) and head[0].lstrip().lower().startswith("@relation")
    return starts and any(map(_ATTRIBUTE.match, head))


def read_arff(first: pa.StringArray, rest: Iterator[pa.StringArray]) -> Reading:
    starts = found(first, r"(?i)^\s*@data")
    if not starts.any():
        raise MismatchError("its ARFF header has no @data line; give the whole file")
    end = int(starts.argmax())
    attributes = list(filter(None, map(_ATTRIBUTE.match, first[:end].to_pylist())))
    headings = tuple(a[3] or _unescape(a[2]) for a in attributes)
    is_number = [a[4].lower() in ("real", "numeric", "integer") for a in attributes]
    blocks = map(_as_csv, chain([first[end + 1 :]], rest))
    return Reading(
        Layout(format="arff", headings=headings),
        len(headings),
        Splitter(",", len(headings)).chunks(blocks),
        arrow_types=[pa.float64() if number else None for number in is_number],
    )


def _unescape(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text)


def _as_csv(lines: pa.StringArray) -> pa.StringArray:
    lines = lines.filter(~found(lines, "^%"))
    quoted = found(lines, "['\"]")
    requoted = [
        _QUOTED.sub(lambda text: '"' + _unescape(text[2]).replace('"', '""') + '"', line)
        for line in lines.filter(quoted).to_pylist()
    ]
    return pc.replace_with_mask(lines, quoted, pa.array(requoted, pa.string()))
