"""JSON lines. They have no header: the keys are in the rows, and as private as the rows are.

A cell is a value's JSON text, but a string is without quotes unless it would pass for such text.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from sharekit.ingest.formats.reading import HEAD_LINES, Reading, TextChunk
from sharekit.ingest.layout import Layout, MismatchError
from sharekit.ingest.matching import check_width
from sharekit.ingest.patterns import Mask, found
from sharekit.ingest.spool import Spool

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
class Objects:
    """Some rows, each with its own keys."""

    shapes: pa.DictionaryArray
    """Each row's keys in their order, as a JSON list."""
    values: pa.ListArray

    @cached_property
    def places(self) -> list[dict[str, int]]:
        """For each distinct shape, where its keys are."""
        return list(map(places_in, self.shapes.dictionary.to_pylist()))

    @property
    def damaged(self) -> Mask:
        return ~np.asarray(self.values.value_lengths(), bool)

    def column(self, *keys: str) -> pa.DictionaryArray:
        """Each row's value for the last of these keys that it has."""
        found = [max(own.get(key, -1) for key in keys) for own in self.places]
        places = np.array(found, np.int64)[self.shapes.indices.to_numpy()]
        at = pa.array(self.values.offsets.to_numpy()[:-1] + places, mask=places < 0)
        return self.values.values.take(at).fill_null("").dictionary_encode()


ChooseKeys = Callable[[Iterable[Objects]], Sequence[str]]


def places_in(shape: str) -> dict[str, int]:
    return {key: place for place, key in enumerate(json.loads(shape))}


def all_keys(blocks: Iterable[Objects]) -> list[str]:
    """Exact, so for the owner's side only."""
    return list({key: None for block in blocks for places in block.places for key in places})


def heading_of(key: str) -> str:
    return key.replace(PATH_SEPARATOR, ".")


def is_json(first: pa.StringArray) -> bool:
    head = [line.strip() for line in first[:HEAD_LINES].to_pylist()]
    if re.fullmatch(r"[\[{]|\[\s*\{.*", head[0]) and '":' in "".join(head[:3]):
        raise MismatchError("it is one JSON document; give one object a line, as `jq -c .[]` does")
    return 2 * sum(bool(re.match(r'\{\s*["}]', line)) for line in head) > len(head)


def read_json(blocks: Iterable[pa.StringArray], choose_keys: ChooseKeys) -> Reading:
    skipped_lines: list[int] = []

    def parsed(block: pa.StringArray) -> pa.Table:
        lines = block.filter(found(block, r"^\s*\{"))
        skipped_lines.append(len(block) - len(lines))
        return _shapes_and_values(lines)

    spool = Spool(map(parsed, blocks))

    def objects() -> Iterator[Objects]:
        return (Objects(*(own.combine_chunks() for own in table.columns)) for table in spool)

    keys = choose_keys(objects())
    if not keys:
        raise MismatchError("its objects have no keys; give a table with rows")
    check_width(len(keys))
    paths = tuple(tuple(key.split(PATH_SEPARATOR)) for key in keys)
    layout = Layout(format="json", headings=tuple(map(heading_of, keys)), key_paths=paths)
    chunks = (
        TextChunk(list(map(block.column, keys)), block.damaged, skipped)
        for block, skipped in zip(objects(), skipped_lines, strict=True)
    )
    return Reading(layout, len(keys), chunks)


def _shapes_and_values(lines: pa.StringArray) -> pa.Table:
    rows = list(map(_cells, lines.to_pylist()))
    numbers: dict[tuple[str, ...], int] = {}
    indices = [numbers.setdefault(tuple(row), len(numbers)) for row in rows]
    shapes = pa.DictionaryArray.from_arrays(
        pa.array(indices, pa.int32()), pa.array(list(map(json.dumps, numbers)), pa.string())
    )
    values = pa.array([list(row.values()) for row in rows], pa.list_(pa.string()))
    return pa.table({"shapes": shapes, "values": values})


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
