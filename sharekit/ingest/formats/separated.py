"""Separated values, with or without a header and titles above it."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from sharekit.ingest.formats.reading import HEAD_LINES, Reading
from sharekit.ingest.formats.rows import Splitter
from sharekit.ingest.header import (
    Expectation,
    is_certain_header,
    is_familiar_header,
    judge_header,
)
from sharekit.ingest.layout import Delimiter, Layout, MismatchError
from sharekit.ingest.matching import check_width
from sharekit.ingest.schema import name_key

# The comma comes last, since it may be the decimal mark.
_DELIMITERS: tuple[Delimiter, ...] = (";", "\t", "|", ",")
# The longest field that the csv module takes.
_LONGEST_FIELD = csv.field_size_limit()


def read_separated(
    first: pa.StringArray, rest: Iterator[pa.StringArray], expected: Expectation
) -> Reading:
    head = [line[:_LONGEST_FIELD] for line in first[:HEAD_LINES].to_pylist()]
    index, delimiter = _first_full_line(head, expected)
    cells, *rows = (_split(line, delimiter) for line in head[index:])
    check_width(len(_trimmed(cells)))
    is_header = judge_header(_trimmed(cells), rows, expected)
    if is_header is None:
        raise MismatchError(
            "its first line could be a header or a row, and a header is made public; "
            "pass --header or --no-header, or a --label that the line names"
        )
    headings = tuple(_trimmed(cells)) if is_header else None
    if headings is None:
        rows = [cells, *rows]
    width = len(headings) if headings else _usual_width(rows, expected)
    blocks: Iterator[pa.StringArray] = chain([first[index + 1 :] if is_header else first], rest)
    header = head[index] if is_header else None
    if delimiter == " ":
        blocks = (pc.replace_substring_regex(pc.utf8_trim(b, " "), "  +", " ") for b in blocks)
        header = header and re.sub("  +", " ", header.strip(" "))
    chunks = Splitter(delimiter, width, header=header, has_remarks=width > 2).chunks(blocks)
    return Reading(
        Layout(format="csv", delimiter=delimiter, headings=headings), width, chunks, rows
    )


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return next(csv.reader([line.strip(" ")], delimiter=" ", skipinitialspace=True))
    return next(csv.reader([line], delimiter=delimiter))


def _trimmed(cells: list[str]) -> list[str]:
    filled = [index for index, cell in enumerate(cells) if cell.strip()]
    return cells[: max(filled, default=0) + 1]


def _filled(line: str, delimiter: str) -> int:
    return sum(bool(cell.strip()) for cell in _split(line, delimiter))


def _delimiter_of(line: str) -> Delimiter:
    counts = {d: len(_split(line, d)) - 1 for d in _DELIMITERS if d in line}
    if not any(counts.values()):
        return " " if len(_split(line, " ")) > 2 else ","
    # Decimal commas can outnumber the separators, by one.
    return max(counts, key=lambda d: counts[d] - (d == "," and len(counts) > 1) or 0.5 * counts[d])


def _first_full_line(head: list[str], expected: Expectation) -> tuple[int, Delimiter]:
    """The line after any titles, and the separator. A clear header settles both by itself."""
    delimiters = list(map(_delimiter_of, head))
    most, wanted = 0, set(map(name_key, expected.named))
    for index, (line, delimiter) in enumerate(zip(head, delimiters, strict=True)):
        cells, filled = _split(line, delimiter), _filled(line, delimiter)
        is_clear = delimiter != " " and filled > 2 and is_familiar_header(cells)
        is_clear |= delimiter != " " and not index and bool(wanted & set(map(name_key, cells)))
        # Titles fill few columns. After a data row, this is only a repeated header.
        if 2 * most <= filled > 1 and (is_clear or is_certain_header(cells, expected)):
            return index, delimiter
        most = max(most, filled * (delimiter != " "))

    [(delimiter, votes)] = Counter(delimiters).most_common(1)
    if delimiter == " " and len(_split(head[0], " ")) == 1:
        return 0, ","
    if 4 * votes < 3 * len(head) and len(head) > 8 and {*delimiters} != {" ", ","}:
        raise MismatchError("its first lines differ in their separator; give one table")
    filled_counts = [_filled(line, delimiter) for line in head]
    usual = sorted(filled_counts)[len(head) // 2]
    return next(
        i for i, filled in enumerate(filled_counts) if 2 * filled > usual or not usual
    ), delimiter


def _usual_width(rows: list[list[str]], expected: Expectation) -> int:
    """That of three lines in four: a margin that no one row can overturn."""
    schemas = [*filter(None, [expected.given]), *expected.schemas]
    known = sorted({len(names) for schema in schemas for names in schema.headerless_forms()})

    def width_of(cells: list[str]) -> int:
        filled = len(_trimmed(cells))
        return next((width for width in known if filled <= width <= len(cells)), len(cells))

    (width, votes), *others = Counter(map(width_of, rows)).most_common(2)
    check_width(width)
    if 4 * votes < 3 * len(rows):
        raise MismatchError(
            f"it has no header, and its first lines fill {width} or {others[0][0]} columns; "
            "add a header that names the columns"
        )
    return width
