"""Cells as the exact values that their columns' types give them. For the owner only."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sharekit.encoding.cells import numbers_of
from sharekit.encoding.kinds import Parsed
from sharekit.encoding.numbers import POINT
from sharekit.encoding.times import epoch_seconds, seconds_of
from sharekit.ingest.columns import Category, Number, Timestamp
from sharekit.ingest.gathered import TextTable
from sharekit.ingest.schema import Schema, category_key, value_key

_USUAL_BLANKS = pa.array(["", "-", "?"])


def values_of(
    text: TextTable,
    schema: Schema,
    thousands: tuple[int, ...],
    delimiter: str,
    like: pd.DataFrame | None,
) -> pd.DataFrame:
    """Categories are spelled as in `like`. A damaged row has no values."""
    values: dict[str, Any] = {}
    for name, column in schema.columns.items():
        cells = text.columns[name]
        own, rows = Parsed(cells.texts), cells.indices
        if isinstance(column, Number | Timestamp) and POINT not in thousands and delimiter != ";":
            plain = _plain_numbers(cells.texts)
            if plain is not None:
                values[name] = (plain if isinstance(column, Number) else epoch_seconds(plain))[rows]
                continue
        if isinstance(column, Number):
            values[name] = numbers_of(own, column, thousands, delimiter)[rows]
        elif isinstance(column, Timestamp):
            values[name] = seconds_of(own.dates, own.numbers.read(thousands), column)[rows]
        elif isinstance(column, Category):
            known = list(like[name].cat.categories) if like is not None and name in like else []
            values[name] = _categories(schema, name, own, cells.counts(), known).take(rows)
        else:
            values[name] = _categorical(pc.if_else(own.blank, None, own.texts)).take(rows)
    frame = pd.DataFrame(values, copy=False)
    if text.damaged.any():
        frame.loc[text.damaged] = np.nan
    return frame


def _plain_numbers(texts: pa.StringArray) -> NDArray[np.float64] | None:
    """Ten times as fast as the full rules, and the same where the point is the decimal mark."""
    try:
        numbers = pc.if_else(pc.is_in(texts, _USUAL_BLANKS), None, texts).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return np.asarray(numbers.to_numpy(zero_copy_only=False))


def _categorical(texts: pa.StringArray) -> "pd.Categorical[Any]":
    encoded = texts.dictionary_encode()
    codes = encoded.indices.fill_null(-1).to_numpy()
    return pd.Categorical.from_codes(codes, pd.Index(encoded.dictionary.to_pandas()))


def _categories(
    schema: Schema, name: str, parsed: Parsed, counts: NDArray[np.int64], known: Iterable[str]
) -> "pd.Categorical[Any]":
    """Spellings of one value become the other table's, the schema's, or else the commonest."""
    column = schema.columns[name]
    assert isinstance(column, Category)
    texts = parsed.texts.to_pylist()
    keys = [category_key(column, text) for text in texts]
    spelled: dict[str, str | None] = {keys[i]: texts[i] for i in np.argsort(counts, kind="stable")}
    spelled |= {key: key for key in spelled if re.fullmatch(r"-?\d+", key)}
    spelled |= {keys[index]: None for index in np.flatnonzero(parsed.blank)}
    if name == schema.label:
        # Some sets leave the kind of attack blank for harmless traffic.
        blanks = {key for key in map(value_key, schema.harmless) if not spelled.get(key, True)}
        if len(spelled) > len(blanks) or known:
            spelled |= dict.fromkeys(blanks, "normal")
    spelled |= {category_key(column, v): v for v in (*schema.vocabulary(name), *known) if v}
    spelled |= {key: spelled.get("normal", "normal") for key in spelled if spelled[key] == "normal"}
    return pd.Categorical([spelled[key] for key in keys])
