"""A log as sessions of events, and as the windows that DeepLog reads."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sharekit.detect.networks import PADDING
from sharekit.detect.templates import masked, match
from sharekit.errors import UsageError

END, OTHER, FIRST_EVENT = 0, 1, 2
"""The codes of a session's end, of any event outside the vocabulary, and of the first within."""

HDFS_BLOCK = r"blk_-?\d+"


@dataclass(frozen=True)
class Sessions:
    events: NDArray[np.intp]
    """Places in `names`, one session after another."""
    names: Sequence[str]
    lengths: NDArray[np.intp]
    of_records: NDArray[np.intp]
    """Each input record's session."""
    is_stream: bool = False
    """Each event is a session of its own, but is predicted from the sessions before it."""
    details: pd.DataFrame | None = None
    """For each line of a raw log, its template and its session's key."""

    def owners(self) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def windows(
        self, codes: NDArray[np.int16], size: int
    ) -> tuple[NDArray[np.int16], NDArray[np.intp], NDArray[np.intp]]:
        """Distinct rows of `size` events and the next, each prediction's row, and each session's
        first prediction. `codes` stand for `events`.

        Every event is predicted, and so is the end, so that a short session has a score too.
        """
        lengths = np.array([len(codes)]) if self.is_stream else self.lengths + 1
        if not self.is_stream:
            codes = np.insert(codes, np.cumsum(self.lengths), END)
        firsts = np.cumsum(lengths) - lengths
        places = np.arange(len(codes)) - np.repeat(firsts, lengths)

        def earlier(steps: int, at: Any) -> NDArray[np.int16]:
            found = np.where(places[at] >= steps, np.roll(codes, steps)[at], PADDING)
            return found.astype(np.int16)

        # Windows are numbered one event at a time, which needs neither sorting nor their copies.
        numbers, base = np.zeros(len(codes), np.int64), int(codes.max()) + 2
        for steps in range(size + 1):
            if numbers.max() >= 2**62 // base:
                numbers = pd.factorize(numbers)[0]
            numbers = numbers * base + earlier(steps, slice(None)) + 1
        numbers, distinct = pd.factorize(numbers)
        examples = np.empty(len(distinct), np.intp)
        examples[numbers] = np.arange(len(numbers))
        rows = np.stack([earlier(steps, examples) for steps in range(size, -1, -1)], axis=1)
        return rows, numbers, np.arange(len(codes)) if self.is_stream else firsts


def of_sequences(records: Sequence[Any]) -> Sessions:
    """Each record is a list of events, or a text with spaces between them."""
    keys = [r if isinstance(r, str) else tuple(map(str, r)) for r in records]
    codes, distinct = pd.factorize(pd.Series(keys, dtype=object))
    split = [key.split() if isinstance(key, str) else key for key in distinct]
    events, names = pd.factorize(np.array(list(itertools.chain.from_iterable(split)), object))
    lengths = np.array(list(map(len, split)), np.intp)
    starts, sizes = (np.cumsum(lengths) - lengths)[codes], lengths[codes]
    places = np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    return Sessions(events[places], list(names), sizes, np.arange(len(keys)))


def of_raw_lines(
    lines: Sequence[str],
    masks: tuple[NDArray[np.int32], list[str]] | None,
    templates: Sequence[str],
    keys: Sequence[str] | None,
) -> Sessions:
    """Lines with the same key belong together; one with an empty key stands alone."""
    codes, distinct = masks or masked(lines)
    events, names = pd.factorize(np.array(match(distinct, templates), object))
    events = events[codes]
    details = pd.DataFrame({"template": names[events]})
    if keys is None:
        alone = np.arange(len(lines))
        return Sessions(events, list(names), np.ones_like(alone), alone, True, details)
    details.insert(0, "session", list(keys))
    owners = pd.factorize(np.array([key or place for place, key in enumerate(keys)], object))[0]
    order = np.argsort(owners, kind="stable")
    return Sessions(events[order], list(names), np.bincount(owners), owners, False, details)


def usual_session(lines: Sequence[str]) -> str | None:
    """HDFS's block id, if most lines have one."""
    keys = session_keys(lines[:: len(lines) // 1_000 + 1], HDFS_BLOCK)
    return HDFS_BLOCK if 2 * sum(map(bool, keys)) > len(keys) else None


def session_keys(lines: Sequence[str], session: str) -> list[str]:
    """The pattern's first group if it has one, else its whole match."""
    try:
        has_group = re.compile(session).groups > 0
        # Arrow's engine takes linear time whatever the pattern, which a model file may supply.
        texts = pa.array(lines, pa.large_string())
        if not has_group:
            # Ten times as fast, but it takes no group without a name.
            matches = pc.extract_regex(texts, f"(?s)(?P<key>{session})")
            return list(matches.flatten()[0].fill_null("").to_pylist())
        found = pc.replace_substring_regex(
            texts, f"(?s)^.*?({session}).*$", r"\2", max_replacements=1
        )
        return list(pc.if_else(pc.match_substring_regex(texts, session), found, "").to_pylist())
    except (re.error, pa.ArrowInvalid) as error:
        raise UsageError(
            f"the session pattern {session!r} is not valid ({error}); "
            "give a regular expression such as 'request=(\\w+)'"
        ) from error
