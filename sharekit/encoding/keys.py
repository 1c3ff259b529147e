"""The keys of JSON lines, and their order, learned under ε: no header names them."""

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from sharekit.encoding.domain import Ints
from sharekit.encoding.rows import MAX_VOTING_ROWS, unit_numbers
from sharekit.ingest import patterns
from sharekit.ingest.formats.json_lines import PATH_SEPARATOR, Pairs
from sharekit.ingest.layout import MismatchError
from sharekit.ingest.schema import name_key
from sharekit.privacy.counts import noisy_histograms
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.partitions import noisy_partitions
from sharekit.privacy.records import MISSING, Chunk, Records

STEP = "keys"
ORDER_STEP = "order of keys"

_MAX_KEYS_IN_ROW = 512
_CLEAR_STDS = 4.5
# Narrower than a domain in a cell, since keys such as bytes.in and dns.info have dots too.
_DOMAIN = r"(?i:\w\.(?:com|net|org|edu|gov|mil|io|lan|corp|arpa)(?:$|\x1f)|\w\.co\.\w\w\b)"
_TELLING = rf"{patterns.ANY_ADDRESS}|{patterns.ACCOUNT}|{_DOMAIN}|\d{{8}}|.{{200}}"


def learn_keys(ledger: Ledger, pairs: Pairs, unit: str | None) -> list[str]:
    """Keys that many units have. One that holds an address, a domain or an account never counts."""
    names, keys = pairs.keys.dictionary, pairs.keys.indices.to_numpy()
    units = np.arange(len(pairs.damaged)) if unit is None else _units(pairs, unit)
    order = np.flatnonzero(~pairs.damaged)
    order = order[np.argsort(units[order], kind="stable")]
    allowed = ~patterns.found(names, _TELLING)
    held = sparse.csr_array(
        (allowed[keys].astype(float), (pairs.rows, keys)), shape=(len(units), len(names))
    )
    chosen = noisy_partitions(
        ledger,
        STEP,
        held[order],
        units[order],
        max_items=_MAX_KEYS_IN_ROW,
        max_rows=1 if unit is None else MAX_VOTING_ROWS,
    )
    found = sorted(
        zip(names.take(chosen.items).to_pylist(), chosen.items, chosen.weights, strict=True)
    )
    if not found:
        raise MismatchError(
            f"too few {'rows' if unit is None else f'values of {unit}'} for this privacy budget, "
            "as no key stands out of the noise; give more rows or a larger epsilon"
        )

    columns = np.full(len(names), MISSING)
    columns[[item for _, item, _ in found]] = np.arange(len(found))
    kept = columns[keys] != MISSING
    rows = pairs.rows[kept]
    places = np.full((len(units), len(found)), MISSING, np.int16)
    places[rows, columns[keys[kept]]] = np.arange(len(rows)) - np.searchsorted(rows, rows)
    records = Records([Chunk(places[order], units[order])])
    votes = noisy_histograms(
        ledger, ORDER_STEP, records, [len(found)] * len(found), [1.0] * len(found)
    )

    def rank(index: int) -> tuple[int, float]:
        """A key's place in the fullest rows. Of two in one place, the optional one is first."""
        counts = votes[index].counts
        clear = counts >= min(_CLEAR_STDS * votes[index].noise_std + 2, counts.max())
        return int(np.flatnonzero(clear)[-1]), found[index][2]

    return [found[index][0] for index in sorted(range(len(found)), key=rank)]


def _units(pairs: Pairs, unit: str) -> Ints:
    """By the key that is spelled just so: a choice among similar keys would depend on the rows."""
    dotted = pc.replace_substring(pairs.keys.dictionary, PATH_SEPARATOR, ".")
    own = np.flatnonzero(np.asarray(pc.equal(dotted, unit))[pairs.keys.indices.to_numpy()])
    if not len(own) and (near := [k for k in dotted.to_pylist() if name_key(k) == name_key(unit)]):
        raise MismatchError(f"it has no key {unit!r}; give --unit {near[0]!r}, as it is spelled")
    places = np.full(len(pairs.damaged), len(pairs.values))
    places[pairs.rows[own]] = own
    values = pairs.values.take(np.minimum(places, len(pairs.values) - 1))
    return unit_numbers(pc.if_else(places < len(pairs.values), values, "").cast("string"))
