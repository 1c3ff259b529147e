"""Zeek's tab-separated logs, also joined end to end. Only a # that starts a line is a directive."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sharekit.ingest.formats.reading import HEAD_LINES, Reading, TextChunk
from sharekit.ingest.formats.rows import Splitter
from sharekit.ingest.layout import Layout, MismatchError
from sharekit.ingest.patterns import found

UNSET = "-"
# What IoT-23 puts before the labels that it appended to each line.
LABEL_SEPARATOR = "   "


def is_zeek(first: pa.StringArray) -> bool:
    return bool(first[0].as_py().startswith(("#separator ", "#fields\t")))


def read_zeek(first: pa.StringArray, rest: Iterator[pa.StringArray]) -> Reading:
    directives: dict[str, str] = {}
    for line in first[:HEAD_LINES].to_pylist():
        if line.startswith("#"):
            name, _, value = line.partition("\t")
            directives.setdefault(name, value)
    if not directives.get("#fields", "").strip():
        raise MismatchError("it is a Zeek log without a tab-separated #fields line; give it whole")
    fields, types = _split(directives["#fields"]), _split(directives.get("#types", ""))
    layout = Layout(
        format="zeek",
        delimiter="\t",
        headings=tuple(fields),
        spaced_tail=min(directives["#fields"].count(LABEL_SEPARATOR), 16),
    )
    return Reading(
        layout,
        len(fields),
        _chunks(chain([first], rest), directives["#fields"]),
        title=directives.get("#path", "table"),
        zeek_types=types if len(types) == len(fields) else (),
    )


def _split(line: str) -> list[str]:
    return line.strip().replace(LABEL_SEPARATOR, "\t").split("\t")


def _chunks(blocks: Iterable[pa.StringArray], first_fields: str) -> Iterator[TextChunk]:
    wanted, fields = _split(first_fields), first_fields
    for block in blocks:
        is_directive, starts = found(block, "^#"), np.flatnonzero(found(block, "^#fields\t"))
        for start, end in zip([-1, *starts], [*starts, len(block)], strict=True):
            if start >= 0:
                fields = block[start].as_py().removeprefix("#fields\t")
            lines = block[start + 1 : end].filter(~is_directive[start + 1 : end])
            if LABEL_SEPARATOR in fields:
                lines = pc.replace_substring(lines, LABEL_SEPARATOR, "\t")
            names = _split(fields)
            if extra := set(names) - set(wanted):
                raise MismatchError(
                    f"a later part of it has the field {min(extra)!r}, which the first has not; "
                    "give logs of one kind, with the widest first"
                )
            for chunk in Splitter("\t", len(names), quoting=False).chunks([lines]):
                yield chunk if names == wanted else _aligned(chunk, names, wanted)


def _aligned(chunk: TextChunk, names: list[str], wanted: list[str]) -> TextChunk:
    unset = pa.repeat(UNSET, len(chunk.damaged)).dictionary_encode()
    columns = dict(zip(names, chunk.columns, strict=True))
    return replace(chunk, columns=[columns.get(name, unset) for name in wanted])
