"""Drafted schemas: written as TOML for the owner to edit, and stripped before synthesis."""

import json
import re
from typing import Any

from sharekit.ingest.columns import Category, Column, retyped
from sharekit.ingest.headings import column_for
from sharekit.ingest.schema import Schema

_PREAMBLE = """\
# A draft for sharekit's --schema; docs/schemas.md explains every key.
#
# An entry with `public = false` came from the private rows, so this file is for the owner only.
# Synthesis ignores such an entry, and learns that column under epsilon instead. To spare that part
# of the budget, rewrite the entry from what the column means, and remove the mark.
"""


def without_drafted(schema: Schema) -> Schema | None:
    """The schema with nothing that came from private rows; None if that leaves nothing."""
    if not any(column.public for column in schema.columns.values()):
        return None

    def blank(name: str) -> Column:
        return Category(type="category") if name == schema.label else column_for(name)

    return schema.with_columns(
        {n: c if c.public else retyped(c, blank(n)) for n, c in schema.columns.items()}
    )


def as_toml(schema: Schema) -> str:
    document = schema.model_dump(exclude_defaults=True, exclude={"columns", "families"})
    lines = [f"{key} = {_value(value)}" for key, value in document.items()]
    if schema.families:
        lines += ["", "[families]", *(_entry(*family) for family in schema.families.items())]
    lines += ["", "[columns]"]
    for name, column in schema.columns.items():
        keys = {"type": column.type} | column.model_dump(exclude_defaults=True)
        lines.append(_entry(name, keys))
    return "\n".join([_PREAMBLE, *lines, ""])


def _entry(key: str, value: Any) -> str:
    return f"{key if re.fullmatch('[A-Za-z0-9_-]+', key) else _value(key)} = {_value(value)}"


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(_entry(*item) for item in value.items()) + " }"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, float) and value.is_integer():
        return f"{int(value):_}"
    # TOML's strings and numbers are JSON's, but for the delete character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
