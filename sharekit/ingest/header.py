"""Whether a line is a header. A header is public, so a data row must never pass for one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sharekit.ingest import patterns
from sharekit.ingest.headings import is_familiar
from sharekit.ingest.schema import Schema, bare, name_key

Rows = Sequence[Sequence[str]]

# Numbers, dates and addresses, also with the suffix that pandas gives a repeated name.
_DATUM = re.compile(
    rf"[^a-zA-Z]*\d[^a-zA-Z]*|{patterns.NUMBER}|{patterns.HEX}|{patterns.INFINITY}"
    rf"|\d+[-/.]\d+[-/.]\d+[ T].*|.*(?:{patterns.IPV4}|{patterns.IPV6}|{patterns.MAC}).*"
    r"|(?i:true|false)"
)
_NUMBERED = re.compile(r"\s*([A-Za-z]+[ _]?)(\d{1,4})\s*").fullmatch
_MAX_HEADING_LENGTH = 200


@dataclass(frozen=True)
class Expectation:
    """All that is known of a table's columns before it is opened."""

    schemas: Sequence[Schema]
    """The schemas that may be recognised."""
    given: Schema | None = None
    """The one that the caller named, which needs no recognising."""
    label: str | None = None
    named: tuple[str, ...] = ()
    """Headings that the caller's options name."""
    header: bool | None = None
    guess_header: bool = False
    """Whether a doubtful line may count as the header, as where nothing is released."""


def is_datum(cell: str) -> bool:
    return len(cell) > _MAX_HEADING_LENGTH or bool(_DATUM.fullmatch(bare(cell)))


def is_blank(cell: str) -> bool:
    return bool(re.fullmatch(patterns.BLANK, bare(cell)))


def is_numbering(cells: Sequence[str]) -> bool:
    """The header that pandas (0, 1, 2, ...) or R (V1, V2, ...) gives a table without one."""
    names = [cell.strip() for cell in cells]
    # A short run of numbers could be a data row.
    return (len(names) > 8 and names == [str(n) for n in range(len(names))]) or (
        len(names) > 1 and names == [f"V{n + 1}" for n in range(len(names))]
    )


def is_certain_header(cells: Sequence[str], expected: Expectation) -> bool:
    """By the names of a schema, whatever the rows below hold."""
    named = [cell for cell in cells if cell.strip()]
    for schema in [expected.given] if expected.given else expected.schemas:
        columns = [schema.column_named(cell) for cell in named]
        certain = {
            column
            for column, cell in zip(columns, named, strict=True)
            if column and not schema.has_category(cell)
        }
        if len(certain) >= (1 if expected.given else 5) and (
            2 * len(certain) > len(named) or all(columns)
        ):
            return True
    return is_numbering(named)


def is_familiar_header(cells: Sequence[str]) -> bool:
    named = [cell for cell in cells if cell.strip()]
    if any(map(is_datum, named)):
        return False
    # Such as f1, f2, f3.
    numbered = {
        (found[1], int(found[2]) - i) for i, c in enumerate(named) if (found := _NUMBERED(c))
    }
    is_counted = len(numbered) == 1 and sum(map(bool, map(_NUMBERED, named))) > max(
        2, len(named) / 2
    )
    return is_counted or 2 * sum(map(is_familiar, named)) > len(named)


def judge_header(cells: Sequence[str], rows: Rows, expected: Expectation) -> bool | None:
    """None where it cannot be told. Each test of the rows has a margin of several."""
    if expected.header is not None:
        return expected.header
    if is_certain_header(cells, expected):
        return True
    if expected.given and 2 * sum(map(expected.given.has_category, cells)) > len(cells):
        return False
    rows = [row for row in rows if len(row) >= len(cells)]
    others = [row for row in rows if list(row[: len(cells)]) != list(cells)]
    # Joined files repeat their header now and then; a common row is repeated often.
    if len(rows) - len(others) >= max(3, len(rows) / 5):
        return False
    named = {index: cell for index, cell in enumerate(cells) if cell.strip()}
    recurring = {i for i, cell in named.items() if sum(row[i] == cell for row in others) >= 3}
    wanted = set(map(name_key, expected.named))
    data = sum(map(is_datum, named.values()))
    if 2 * len(recurring) < len(named) and 2 * data < len(named):
        is_wanted = (name_key(c) in wanted and i not in recurring for i, c in named.items())
        if any(is_wanted) or is_familiar_header(cells):
            return True
    is_varied = 2 * len({re.sub(r"\.\d+$", "", cell) for cell in named.values()}) > len(named)
    if data or recurring or not is_varied or any(map(is_blank, named.values())):
        return False
    # Words above columns of numbers.
    typed = sum(4 * sum(is_datum(row[i]) for row in others) >= 3 * len(others) > 0 for i in named)
    is_whole = len(named) >= 0.9 * (len(cells) - 1)
    if is_whole and typed + any(map(is_familiar, named.values())) >= 2:
        return True
    return True if expected.guess_header else None
