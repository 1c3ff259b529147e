"""Count what kinds of cells a column has, where neither a schema nor its heading says."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from sharekit.anonymize.tables import rules
from sharekit.anonymize.tables.aliases import ALIAS
from sharekit.encoding.kinds import Parsed
from sharekit.encoding.times import epoch_seconds
from sharekit.ingest import patterns
from sharekit.ingest.hosts.addresses import MAC
from sharekit.ingest.hosts.cells import LEAST_ADDRESS, read_addresses
from sharekit.ingest.table import Table
from sharekit.progress import Progress

Tallies = dict[str, Counter[str]]

_RECENT_SECONDS = (6.3e8, 2.2e9)


def tally(table: Table, names: Sequence[str], progress: Progress) -> Tallies:
    tallies: Tallies = {name: Counter() for name in names}
    rows = 0
    for chunk in table.chunks:
        for name, cells in zip(table.schema.columns, chunk.columns, strict=True):
            if name in tallies:
                counts = np.bincount(cells.indices.to_numpy(), minlength=len(cells.dictionary))
                for kind, chosen in _kinds(cells.dictionary).items():
                    tallies[name][kind] += int(counts[chosen].sum())
        rows += len(chunk.damaged)
        progress("Reading columns", rows, None)
    return tallies


def _kinds(raw: pa.StringArray) -> dict[str, patterns.Mask]:
    parsed = Parsed(raw)
    texts, values = parsed.texts, parsed.numbers.values
    kinds = {kind: np.zeros(len(texts), bool) for kind in ("ip", "mac", "date", "word")}
    numbers, seconds = rules.are_numbers(texts), epoch_seconds(values)
    if (others := ~numbers & ~parsed.blank).any():
        kinds["ip"] = patterns.matches(texts, ALIAS.pattern)
        for cells in read_addresses(texts, integers=False):
            kinds["mac" if cells.addresses.shape[1] == MAC else "ip"] |= cells.chosen
        others &= ~kinds["ip"] & ~kinds["mac"]
        kinds["date"][others] = rules.are_dates(texts.filter(others))
        kinds["word"][others] = rules.are_public_words(texts.filter(others))
    large = numbers & np.isfinite(values) & (abs(values) >= LEAST_ADDRESS)
    return kinds | {
        "filled": ~parsed.blank,
        "number": numbers,
        "nonzero": numbers & (abs(values) > 1),
        "large": large,
        "whole": large & (values == np.round(values)),
        "recent": large & (seconds > _RECENT_SECONDS[0]) & (seconds < _RECENT_SECONDS[1]),
    }
