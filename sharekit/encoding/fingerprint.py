"""Telling that two tables are the same data, so that their runs add up. For the owner only."""

import hashlib
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from sharekit.cluster.tables import text_hashes
from sharekit.encoding.units import RowPart
from sharekit.ingest.columns import Identifier
from sharekit.ingest.schema import Schema, name_key


def row_hash_sum(schema: Schema, part: RowPart) -> int:
    """Of the features alone. A sum depends neither on the rows' order nor on their parts."""
    names = [
        name
        for name, column in schema.columns.items()
        if not (name == schema.label or column.reveals_label or column.optional)
        and not isinstance(column, Identifier)
    ]
    hashes = np.zeros(len(part.units), np.uint64)
    for name in sorted(names or schema.columns, key=name_key):
        parsed = part.parsed[name]
        own = pd.util.hash_array(parsed.numbers.values + 0.0)
        if (is_word := np.isnan(parsed.numbers.values)).any():
            words = pc.if_else(parsed.blank, "", parsed.texts).filter(is_word)
            own[is_word] = text_hashes(pc.utf8_lower(words))
        hashes = hashes * np.uint64(1_000_003) + own[part.indices(name)]
    # Hashed again, or cells could change rows unnoticed.
    return int(pd.util.hash_array(hashes).sum())


def content_hash(sums: Iterable[int]) -> str:
    return hashlib.sha256((sum(sums) % 2**64).to_bytes(8)).hexdigest()
