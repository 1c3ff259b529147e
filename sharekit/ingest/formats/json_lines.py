"""JSON lines. They have no header: the keys are in the rows, and as private as the rows are.

A cell is a value's JSON text, but a string is without quotes unless it would pass for such text.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sharekit.ingest.formats.reading import HEAD_LINES, Reading, TextChunk
from sharekit.ingest.layout import Layout, MismatchError
from sharekit.ingest.matching import check_width
from sharekit.ingest.patterns import Mask, found

LITERAL = r'-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|true|false|null|(?s:[\[{"].*)'
# Joins the keys that lead to a nested value.
PATH_SEPARATOR = "\x1f"
_MAX_DEPTH = 8
_PASSES_FOR_JSON = re.compile(f"|{LITERAL}").fullmatch
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


class _Literal(str):
    """A number, as it was written."""


_decode = json.JSONDecoder(parse_float=_Literal, parse_int=_Literal, parse_constant=str).decode


@dataclass(frozen=True)
class Pairs:
    """Every key and value of every row, in order."""

    keys: pa.DictionaryArray
    values: pa.LargeStringArray
    rows: NDArray[np.int64]
    damaged: Mask
    skipped_lines: int

    def column(self, key: str) -> pa.DictionaryArray:
        index = pc.index(self.keys.dictionary, key).as_py()
        own = np.flatnonzero(self.keys.indices.to_numpy() == index)
        places = np.full(len(self.damaged), -1)
        places[self.rows[own]] = own
        cells = self.values.take(pa.array(places, mask=places < 0))
        return cells.fill_null("").cast(pa.string()).dictionary_encode()


ChooseKeys = Callable[[Pairs], Sequence[str]]


def all_keys(pairs: Pairs) -> list[str]:
    """Exact, so for the owner's side only."""
    return list(pairs.keys.dictionary.to_pylist())


def heading_of(key: str) -> str:
    return key.replace(PATH_SEPARATOR, ".")


def is_json(first: pa.StringArray) -> bool:
    head = [line.strip() for line in first[:HEAD_LINES].to_pylist()]
    if re.fullmatch(r"[\[{]|\[\s*\{.*", head[0]) and '":' in "".join(head[:3]):
        raise MismatchError("it is one JSON document; give one object a line, as `jq -c .[]` does")
    return 2 * sum(bool(re.match(r'\{\s*["}]', line)) for line in head) > len(head)


def read_json(blocks: Iterable[pa.StringArray], choose_keys: ChooseKeys) -> Reading:
    pairs = _read_pairs(blocks)
    keys = choose_keys(pairs)
    if not keys:
        raise MismatchError("its objects have no keys; give a table with rows")
    check_width(len(keys))
    paths = tuple(tuple(key.split(PATH_SEPARATOR)) for key in keys)
    layout = Layout(format="json", headings=tuple(map(heading_of, keys)), key_paths=paths)
    chunk = TextChunk(list(map(pairs.column, keys)), pairs.damaged, pairs.skipped_lines)
    return Reading(layout, len(keys), iter([chunk]))


def _read_pairs(blocks: Iterable[pa.StringArray]) -> Pairs:
    keys, values, skipped_lines = [], [], 0
    sizes: list[int] = []
    for block in blocks:
        objects = block.filter(found(block, r"^\s*\{"))
        skipped_lines += len(block) - len(objects)
        rows = list(map(_cells, objects.to_pylist()))
        keys.append(pa.array([k for row in rows for k in row], pa.string()).dictionary_encode())
        values.append(pa.array([v for row in rows for v in row.values()], pa.large_string()))
        sizes += map(len, rows)
    return Pairs(
        pa.chunked_array(keys).combine_chunks(),
        pa.concat_arrays(values),
        np.repeat(np.arange(len(sizes)), sizes),
        np.equal(sizes, 0),
        skipped_lines,
    )


def _cells(line: str) -> dict[str, str]:
    """Nothing for a line that is no object."""
    try:
        row = _decode(line)
        cells = dict(_flattened(row, "", 1)) if isinstance(row, dict) else {}
        if _SURROGATE_ESCAPE.search(line):
            # Half of a surrogate pair is no text.
            "".join([*cells, *cells.values()]).encode()
    except (ValueError, RecursionError):
        return {}
    return cells


def _flattened(row: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, str]]:
    for key, value in row.items():
        if type(value) is _Literal or (type(value) is str and not _PASSES_FOR_JSON(value)):
            yield prefix + key, value
        elif value and isinstance(value, dict) and depth < _MAX_DEPTH:
            yield from _flattened(value, prefix + key + PATH_SEPARATOR, depth + 1)
        else:
            yield prefix + key, _as_json(value)


def _as_json(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_as_json, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{_as_json(k)}:{_as_json(v)}" for k, v in value.items()) + "}"
    return value if type(value) is _Literal else json.dumps(value, ensure_ascii=False)
