"""Which schema a table without a header has, by its width and the look of each row."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from sharekit.ingest import patterns
from sharekit.ingest.columns import Category, Column, Identifier, Number, Timestamp
from sharekit.ingest.header import DATUM, Expectation
from sharekit.ingest.patterns import Mask
from sharekit.ingest.premises import Columns, Premise, Rows, cells_like, columns_of
from sharekit.ingest.schema import Schema

Form = tuple[Schema, list[str]]
NO_FORM = -1


def usual_widths(rows: Rows, expected: Expectation) -> NDArray[np.int64]:
    """For each row, the width that it alone suggests: empty fields at its end may be no columns."""
    lengths = np.array(list(map(len, rows)))
    forms = [form for form in _forms(expected) if len(form[1]) <= np.median(lengths)]
    if not forms:
        return lengths
    widths = np.array([len(names) for _, names in forms])
    own = _fitting(columns_of(rows, int(np.median(lengths)) + 1), forms, expected, lengths)
    return np.where(own == NO_FORM, lengths, widths[own])


def choose_form(width: int, rows: Rows, expected: Expectation) -> tuple[Form | None, list[Premise]]:
    forms = [form for form in _forms(expected) if len(form[1]) <= width]
    whole = [index for index, (_, names) in enumerate(forms) if len(names) == width]
    if not whole or expected.named:
        return forms[whole[0]] if whole else None, []
    own = _fitting(columns_of(rows, width), forms, expected)
    if expected.given:
        return forms[whole[0]], []
    # A row whose last cells are empty also speaks for the wider form of its schema.
    schemas = np.array([*(schema.name for schema, _ in forms), ""])
    votes = {index: (schemas[own] == schemas[index]).sum() for index in whole}
    best = max(votes, key=votes.__getitem__)
    is_known = 2 * votes[best] > len(rows)

    def holds(columns: Columns) -> Mask:
        found = _fitting(columns[-width:], forms, expected)
        return np.asarray(found == best if is_known else ~np.isin(schemas[found], schemas[whole]))

    remedy = f"whether its columns are those of {schemas[best]}; pass that or none as --schema"
    return forms[best] if is_known else None, [Premise(holds, remedy)]


def _forms(expected: Expectation) -> list[Form]:
    """The narrowest first. A column that an option names settles the schema without any row."""
    forms = [
        (schema, names)
        for schema in ([expected.given] if expected.given else expected.schemas)
        for names in schema.headerless_forms()
        if expected.given or all(schema.column_named(name) in names for name in expected.named)
    ]
    return sorted(forms, key=lambda form: len(form[1]) * (-1 if expected.named else 1))


def _fitting(
    columns: Columns,
    forms: Sequence[Form],
    expected: Expectation,
    lengths: NDArray[np.int64] | None = None,
) -> NDArray[np.int64]:
    """For each row, the first form that it has the look of."""

    @cache
    def like(index: int, pattern: str) -> Mask:
        return cells_like(columns[index], pattern)

    def suits(schema: Schema, column: Column, index: int) -> Mask | bool:
        if isinstance(column, Category) and not column.is_open:
            known = list(map(schema.has_category, columns[index].dictionary.to_pylist()))
            return np.asarray(np.array(known, bool)[columns[index].indices.to_numpy()])
        if isinstance(column, Category):
            return ~like(index, DATUM)
        if isinstance(column, Identifier) and column.type == "address":
            # CIDDS writes public addresses as 10000_35 or EXT_SERVER.
            return like(index, rf".*(?:{patterns.IPV4}|{patterns.IPV6}).*|\d+_\d+|[A-Z]+_[A-Z]+")
        is_quantity = isinstance(column, Number | Timestamp)
        return like(index, f"{DATUM}|{patterns.BLANK}") if is_quantity else True

    found = np.full(len(columns[0]), NO_FORM)
    for number, (schema, names) in enumerate(forms):
        fits = (found == NO_FORM) & (lengths is None or lengths >= len(names))
        for index in reversed(range(len(columns))):
            if not fits.any():
                break
            if index >= len(names):
                fits &= like(index, "")
            elif not (expected.given or expected.named or names[index] == schema.label):
                column = schema.columns[names[index]]
                fits &= column.reveals_label or suits(schema, column, index)
        found[fits] = number
    return found
