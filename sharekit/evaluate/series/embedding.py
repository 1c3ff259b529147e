"""Series as rows, so that the classifiers and the attacks on tables work on them."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharekit.evaluate.series.sequences import Sequences
from sharekit.evaluate.tables.rows import Rows

# About this many of a series' first values are kept, over all columns.
_OPENING_VALUES = 36
_COUNTED_VALUES = 32


def as_rows(sequences: Sequences, real: Sequences) -> Rows:
    """Length, first and last records, means and counts. A series with an attack is an attack."""
    records, firsts, lengths = sequences.records, sequences.firsts, sequences.lengths
    columns = records.columns
    opening = min(max(_OPENING_VALUES // len(columns.names), 2), int(real.lengths.max()))
    categories = sum(vocabulary is not None for vocabulary in columns.vocabularies)
    features: dict[str, tuple[tuple[str, ...] | None, NDArray[Any]]] = {"length": (None, lengths)}
    for name, vocabulary, values in zip(
        columns.names, columns.vocabularies, records.values, strict=True
    ):
        for position in range(opening):
            at = values[firsts + np.minimum(position, lengths - 1)]
            features[f"{name} at {position + 1}"] = (
                vocabulary,
                np.where(position < lengths, at, np.nan),
            )
        features[f"last {name}"] = vocabulary, values[firsts + lengths - 1]
        if vocabulary is None:
            totals = np.add.reduceat(np.nan_to_num(values).astype(float), firsts)
            features[f"mean {name}"] = None, totals / lengths
            continue
        for code, value in enumerate(vocabulary[: _COUNTED_VALUES // categories]):
            counts = np.add.reduceat((values == code).astype(np.int64), firsts)
            features[f"count of {name} {value}"] = None, counts
    is_attack = np.append(columns.is_attack, False)[records.families]
    places = np.where(is_attack, np.arange(len(records)), len(records))
    attacks = np.minimum.reduceat(places, firsts)
    vocabularies, values = zip(*features.values(), strict=True)
    return Rows(
        replace(columns, names=tuple(features), vocabularies=vocabularies),
        np.array(values, np.float32),
        records.families[np.where(attacks < len(records), attacks, firsts)],
        records.times[firsts],
    )
