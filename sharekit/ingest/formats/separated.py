"""Separated values, with or without a header and titles above it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate, chain

import pyarrow as pa
import pyarrow.compute as pc

from sharekit.ingest.formats.reading import HEAD_LINES, Reading
from sharekit.ingest.formats.rows import Splitter
from sharekit.ingest.header import (
    Expectation,
    is_certain_header,
    is_datum,
    is_familiar_header,
    is_numbering,
    judge_header,
)
from sharekit.ingest.layout import Delimiter, Layout, MismatchError
from sharekit.ingest.matching import check_width
from sharekit.ingest.premises import Rows, sampled_lines
from sharekit.ingest.schema import name_key
from sharekit.ingest.shapes import usual_widths

# The comma comes last, since it may be the decimal mark.
_DELIMITERS: tuple[Delimiter, ...] = (";", "\t", "|", ",")
# The longest field that the csv module takes.
_LONGEST_FIELD = csv.field_size_limit()
# Less than any premise asks for.
_MAJORITY = 0.6
# In a file this short, titles can outnumber the rows.
_FEW_LINES = 20


def read_separated(
    first: pa.StringArray,
    rest: Iterator[pa.StringArray],
    again: Iterator[pa.StringArray],
    expected: Expectation,
) -> Reading:
    """`again` is all the lines once more. It is read only if the first does not settle all."""
    first = _with_whole_header(first)
    head = [line[:_LONGEST_FIELD] for line in first[:HEAD_LINES].to_pylist()]
    check_width(min(len(_trimmed(_split(line, _delimiter_of(line)))) for line in head[:9]))

    @cache
    def lines() -> list[str]:
        return [line[:_LONGEST_FIELD] for line in sampled_lines(again)]

    @cache
    def rows() -> Rows:
        return [_split(line, delimiter) for line in lines()]

    index, delimiter = _first_full_line(head, lines, expected)
    cells = _trimmed(_split(head[index], delimiter))
    check_width(len(cells))
    is_header, premises = judge_header(cells, rows, expected)
    if is_header is None:
        raise MismatchError(
            "its first line could be a header or a row, and a header is made public; "
            "pass --header or --no-header, or a --label that the line names"
        )
    headings = tuple(cells) if is_header else None
    width = len(headings) if headings else _usual_width(rows(), expected)
    blocks: Iterator[pa.StringArray] = chain([first[index + 1 :] if is_header else first], rest)
    header = head[index] if is_header else None
    if delimiter == " ":
        blocks = (pc.replace_substring_regex(pc.utf8_trim(b, " "), "  +", " ") for b in blocks)
        header = header and re.sub("  +", " ", header.strip(" "))
    chunks = Splitter(delimiter, width, header=header, has_remarks=width > 2).chunks(blocks)
    layout = Layout(format="csv", delimiter=delimiter, headings=headings)
    is_nameless = headings is None or is_numbering([cell for cell in cells if cell.strip()])
    return Reading(layout, width, chunks, rows() if is_nameless else (), premises=premises)


def _with_whole_header(first: pa.StringArray) -> pa.StringArray:
    """Headings with quoted line breaks, as spreadsheets wrap them, become one line."""
    head = first[:HEAD_LINES].to_pylist()
    is_open = [count % 2 for count in accumulate(line.count('"') for line in head)]
    start = is_open.index(1) if 1 in is_open else len(head)
    if 0 not in is_open[start:]:
        return first
    end = is_open.index(0, start) + 1
    line = "\n".join(head[start:end])
    if len(line) > _LONGEST_FIELD:
        return first
    delimiter = _delimiter_of(line)
    cells = _split(line, delimiter)
    # Two stray quotes must not make rows a part of the header.
    if line.count(delimiter) >= len(cells) or any(map(is_datum, cells)):
        return first
    return pa.concat_arrays([first[:start], pa.array([line]), first[end:]])


def _split(line: str, delimiter: str) -> list[str]:
    is_spaced = delimiter == " "
    lines = io.StringIO(line.strip(" ") if is_spaced else line)
    return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=is_spaced), [])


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


def _first_full_line(
    head: list[str], sample: Callable[[], list[str]], expected: Expectation
) -> tuple[int, Delimiter]:
    """The line after any titles, and the separator. A clear header settles both by itself."""
    most, wanted = 0, set(map(name_key, [*expected.named, *filter(None, [expected.label])]))
    for index, line in enumerate(head):
        delimiter = _delimiter_of(line)
        cells, filled = _split(line, delimiter), _filled(line, delimiter)
        # Titles fill few columns. After a data row, this is only a repeated header.
        if 2 * most <= filled > 1:
            is_clear = delimiter != " " and filled > 2 and is_familiar_header(cells)
            is_clear |= delimiter != " " and not index and bool(wanted & set(map(name_key, cells)))
            # Further down, it could be a row with a list of words in one cell.
            if (is_clear or is_certain_header(cells, expected)) and (
                not index or _is_usual(delimiter, len(_trimmed(cells)), sample())
            ):
                return index, delimiter
        most = max(most, filled * (delimiter != " "))

    delimiters = Counter(map(_delimiter_of, sample()))
    delimiter = max(sorted(delimiters), key=delimiters.__getitem__)
    if delimiter == " " and len(_split(head[0], " ")) == 1:
        return 0, ","
    is_mixed = delimiters[delimiter] < _MAJORITY * len(sample())
    if is_mixed and len(head) > 8 and {*delimiters} != {" ", ","}:
        raise MismatchError("its lines differ in their separator; give one table")
    usual = sorted(_filled(line, delimiter) for line in sample())[len(sample()) // 2]
    full = (i for i, line in enumerate(head) if 2 * _filled(line, delimiter) > usual)
    return next(full, 0), delimiter


def _is_usual(delimiter: str, width: int, lines: list[str]) -> bool:
    wide = sum(2 * (line.count(delimiter) + 1) > width for line in lines)
    return len(lines) < _FEW_LINES or 2 * wide > len(lines)


def _usual_width(rows: Rows, expected: Expectation) -> int:
    check_width(sorted(map(len, rows))[len(rows) // 2])
    (width, votes), *others = Counter(usual_widths(rows, expected).tolist()).most_common(2)
    if votes < _MAJORITY * len(rows):
        raise MismatchError(
            f"it has no header, and its lines fill {width} or {others[0][0]} columns; "
            "add a header that names the columns"
        )
    return int(width)
