"""Raw log lines to templates, by the Drain algorithm. Templates are stored as plain text."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

WILDCARD = "<*>"
MAX_TEMPLATES = 20_000
_MAX_MINED_LINES, _MAX_WORDS = 20_000, 60
_NUMBER = "#"
_MASKS = (
    (r"\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +(\w{3} +\d|\d+ \w{3})", r"\2"),
    (r"\b(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +\d", "0"),
    (r"[\w./@+-]*\d[\w./:@+-]*", _NUMBER),
    (r"\s+", " "),
    (rf"{_NUMBER}([ ,]+{_NUMBER})+", _NUMBER),
    (rf"^[ \[\]{_NUMBER}]+| $", ""),
)
# Drain never merges lines that differ in their first `depth - 3` words: usually the level or the
# host, the program, and the message's first word.
_DEPTH, _SIMILARITY = 6, 0.6


def masked(lines: Sequence[str]) -> tuple[NDArray[np.int32], list[str]]:
    """Codes into the distinct lines, once times and all words with digits are masked."""
    texts = pa.array(lines, pa.large_string())
    # Runs of digits go first and cheaply, which leaves few distinct lines for the slower rules.
    coarse = pc.replace_substring_regex(texts, r"\d+", "0").dictionary_encode()
    texts = coarse.dictionary
    for pattern, replacement in _MASKS:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    fine = texts.dictionary_encode()
    return fine.indices.take(coarse.indices).to_numpy(), fine.dictionary.to_pylist()


def mine(codes: NDArray[np.int32], distinct: Sequence[str]) -> tuple[str, ...]:
    from drain3.drain import Drain

    drain = Drain(depth=_DEPTH, sim_th=_SIMILARITY, max_clusters=2_000, param_str=WILDCARD)
    for code in np.argsort(-np.bincount(codes), kind="stable")[:_MAX_MINED_LINES]:
        drain.add_log_message(" ".join(_words(distinct[code])))
    return tuple(sorted({cluster.get_template() for cluster in drain.clusters}))


def match(distinct: Sequence[str], templates: Sequence[str]) -> list[str]:
    """Each masked line's most exact template. A line that has none is its own."""
    by_length: dict[int, dict[tuple[int, ...], dict[tuple[str, ...], str]]] = defaultdict(dict)
    for template in sorted(templates, key=lambda text: text.count(WILDCARD)):
        words = template.split()
        fixed = tuple(place for place, word in enumerate(words) if word != WILDCARD)
        by_length[len(words)].setdefault(fixed, {})[tuple(words[i] for i in fixed)] = template

    def template_of(words: list[str]) -> str:
        for fixed, known in by_length[len(words)].items():
            if (key := tuple(words[place] for place in fixed)) in known:
                return known[key]
        return " ".join(words)

    return [template_of(_words(line)) for line in distinct]


def _words(line: str) -> list[str]:
    return line.split()[:_MAX_WORDS]
