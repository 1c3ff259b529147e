"""What the reader concluded from the rows about a table's layout, and so must be borne out.

The reader follows the majority of a sample, which one row could tip. Synthesis therefore goes on
only if a noisy count of all rows shows a far larger majority, so that wherever one row could tip
the reader, the table is refused with or without that row (propose-test-release).
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pyarrow as pa

from sharekit.ingest.patterns import Mask, matches, stripped

Rows = Sequence[Sequence[str]]
Columns = Sequence[pa.DictionaryArray]

# So many miss a share of 2/3 by 1/15 with a chance of under 1e-9.
SAMPLE_ROWS = 2_000


@dataclass(frozen=True)
class Premise:
    holds: Callable[[Columns], Mask]
    """For each row, from its own cells alone."""
    remedy: str
    share: float = 2 / 3
    needs_proof: bool = True
    """Whether the share must be clearly reached, and not just not be clearly missed."""


def sampled_lines(blocks: Iterable[pa.StringArray]) -> list[str]:
    """A uniform sample, since the first lines may all be one host's."""
    rng = np.random.default_rng()
    lines, lots = pa.array([], pa.string()), np.empty(0)
    for block in blocks:
        lots = np.append(lots, rng.random(len(block)))
        kept = np.argsort(lots)[:SAMPLE_ROWS]
        lines, lots = pa.concat_arrays([lines, block]).take(kept), lots[kept]
    return list(lines.to_pylist())


def sampled_places(count: int) -> list[int]:
    return list(np.random.default_rng().choice(count, min(count, SAMPLE_ROWS), replace=False))


def columns_of(rows: Rows, width: int) -> Columns:
    """Short rows are filled up with empty cells, and long ones cut."""
    cells = zip_longest([""] * width, *(row[:width] for row in rows), fillvalue="")
    return [pa.array(own[1:], pa.string()).dictionary_encode() for own in cells]


def cells_like(column: pa.DictionaryArray, pattern: str) -> Mask:
    return np.asarray(matches(stripped(column.dictionary), pattern)[column.indices.to_numpy()])
