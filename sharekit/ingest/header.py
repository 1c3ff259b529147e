"""Whether a line is a header. A header is public, so a data row must never pass for one."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from sharekit.ingest import patterns
from sharekit.ingest.headings import is_familiar
from sharekit.ingest.patterns import Mask
from sharekit.ingest.premises import Columns, Premise, Rows, cells_like, columns_of
from sharekit.ingest.schema import Schema, bare, name_key

# Numbers, dates and addresses, also with the suffix that pandas gives a repeated name.
DATUM = (
    rf"[^a-zA-Z]*\d[^a-zA-Z]*|{patterns.NUMBER}|{patterns.HEX}|{patterns.INFINITY}"
    rf"|\d+[-/.]\d+[-/.]\d+[ T].*|.*(?:{patterns.IPV4}|{patterns.IPV6}|{patterns.MAC}).*"
    r"|(?i:true|false)"
)
_NUMBERED = re.compile(r"\s*([A-Za-z]+[ _]?)(\d{1,4})\s*").fullmatch
_MAX_HEADING_LENGTH = 200
# From this share of rows that repeat its cells, a line of words is itself a row.
_ECHO_SHARE = 0.02
_ASK = "whether its first line is a header; pass --header or --no-header"


@dataclass(frozen=True)
class Expectation:
    """All that is known of a table's columns before it is opened."""

    schemas: Sequence[Schema]
    """The schemas that may be recognised."""
    given: Schema | None = None
    """The one that the caller named, which needs no recognising."""
    label: str | None = None
    named: tuple[str, ...] = ()
    """Headings that the caller's options name, besides the label."""
    header: bool | None = None
    guess_header: bool = False
    """Whether a doubtful line may count as the header, as where nothing is released."""


def is_datum(cell: str) -> bool:
    return len(cell) > _MAX_HEADING_LENGTH or bool(re.fullmatch(DATUM, bare(cell)))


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


def judge_header(
    cells: Sequence[str], sample: Callable[[], Rows], expected: Expectation, *, typed: bool = False
) -> tuple[bool | None, list[Premise]]:
    """None where it cannot be told. `typed` is for names that a format holds apart from the rows.

    The line alone decides where it can; what the other rows decide comes with premises.
    """
    if expected.header is not None:
        return expected.header, []
    if is_certain_header(cells, expected):
        return True, []
    if expected.given and 2 * sum(map(expected.given.has_category, cells)) > len(cells):
        return False, []
    named = {index: cell for index, cell in enumerate(cells) if cell.strip()}
    data = sum(map(is_datum, named.values()))
    if 2 * data >= len(named):
        return False, []
    if set(map(name_key, expected.named)) & set(map(name_key, named.values())):
        return True, []
    labels = [i for i, c in named.items() if name_key(c) == name_key(expected.label or "\0") != ""]
    is_vouched = bool(labels) or is_familiar_header(cells)
    if not is_vouched:
        is_varied = 2 * len({re.sub(r"\.\d+$", "", cell) for cell in named.values()}) > len(named)
        is_placed = any(re.fullmatch(r"column\d+", name_key(name)) for name in expected.named)
        if data or not is_varied or is_placed or any(map(is_blank, named.values())):
            return False, []
    is_vouched |= typed

    def echoes(columns: Columns) -> Mask:
        same = {
            index: np.asarray(pc.equal(columns[index].dictionary, cell)).take(
                columns[index].indices.to_numpy()
            )
            for index, cell in named.items()
        }
        enough = np.sum(list(same.values()), axis=0) >= (len(named) / 2 if is_vouched else 1)
        return np.asarray(np.any([enough, *(same[index] for index in labels)], axis=0))

    def supports(columns: Columns) -> Mask:
        """A row of numbers below words speaks for a header."""
        if is_vouched:
            return ~echoes(columns)
        numbers = np.sum([cells_like(columns[index], DATUM) for index in named], axis=0)
        is_whole = len(named) >= 0.9 * (len(cells) - 1)
        has_familiar = any(map(is_familiar, named.values()))
        return np.asarray(~echoes(columns) & (numbers + has_familiar >= 2) & is_whole)

    rows = [row for row in sample() if len(row) >= len(cells)]
    others = [row for row in rows if list(row[: len(cells)]) != list(cells)]
    # Joined files repeat their header now and then; a common row is repeated often.
    copies = len(rows) - len(others)
    columns = columns_of(rows if copies >= max(4, len(rows) / 5) else others, len(cells))
    echoed = echoes(columns).sum()
    is_echoed = echoed >= max(3, _ECHO_SHARE / 4 * len(rows))
    is_supported = 2 * supports(columns).sum() > len(columns[0]) or (is_vouched and not others)
    if is_supported and not (expected.guess_header and echoed >= max(3, _ECHO_SHARE * len(rows))):
        is_unique = Premise(lambda own: ~echoes(own), _ASK, 1 - _ECHO_SHARE, needs_proof=False)
        return True, [Premise(supports, _ASK), is_unique]
    if is_echoed:
        return False, [
            Premise(lambda own: ~supports(own), _ASK),
            Premise(echoes, _ASK, _ECHO_SHARE),
        ]
    return True if expected.guess_header else None, []
