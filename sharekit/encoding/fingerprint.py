"""Telling that two tables are the same data, so that their runs add up. For the owner only."""

import hashlib
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from sharekit.cluster.tables import Hashes, text_hashes
from sharekit.encoding.units import RowPart
from sharekit.ingest.columns import Identifier
from sharekit.ingest.schema import Schema
from sharekit.privacy.history import Fingerprint


def hash_sums(schema: Schema, part: RowPart) -> Hashes:
    """One for each column. A sum depends neither on the rows' order nor on their parts."""
    # Identifiers are slow to hash, and differ in a pseudonymized copy.
    names = [name for name, column in schema.columns.items() if not isinstance(column, Identifier)]
    sums = []
    for name in names or schema.columns:
        parsed = part.parsed[name]
        # Zero would hash to zero, and so not be counted.
        own = pd.util.hash_array(~(parsed.numbers.values + 0.0).view(np.uint64))
        if (is_word := np.isnan(parsed.numbers.values)).any():
            words = pc.if_else(parsed.blank, "", parsed.texts).filter(is_word)
            own[is_word] = text_hashes(pc.utf8_lower(words))
        sums.append(own @ part.text.columns[name].counts().astype(np.uint64))
    return np.array(sums, np.uint64)


def fingerprint(sums: Iterable[Hashes]) -> Fingerprint:
    totals = np.sum(list(sums), axis=0).tolist()
    return frozenset(hashlib.sha256(total.to_bytes(8)).hexdigest()[:16] for total in totals)
