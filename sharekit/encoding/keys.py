"""The keys of JSON lines, and their order, learned under ε: no header names them."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from scipy import sparse

from sharekit.cluster.parts import Parts, Site
from sharekit.encoding.rows import first_parts, whole_rows
from sharekit.encoding.units import MAX_VOTING_ROWS, RowPart, by_unit, keep_part
from sharekit.ingest import patterns
from sharekit.ingest.formats.json_lines import Objects, all_keys, heading_of, places_in
from sharekit.ingest.formats.reading import TextChunk
from sharekit.ingest.layout import MismatchError
from sharekit.ingest.schema import name_key
from sharekit.privacy.counts import noisy_histograms
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.partitions import Holdings, noisy_partitions
from sharekit.privacy.records import MISSING, Chunk

STEP = "keys"
ORDER_STEP = "order of keys"

_MAX_KEYS_IN_ROW = 512
_CLEAR_STDS = 4.5
# Narrower than a domain in a cell, since keys such as bytes.in and dns.info have dots too.
_DOMAIN = r"(?i:\w\.(?:com|net|org|edu|gov|mil|io|lan|corp|arpa)(?:$|\x1f)|\w\.co\.\w\w\b)"
_TELLING = rf"{patterns.ANY_ADDRESS}|{patterns.ACCOUNT}|{_DOMAIN}|\d{{8}}|.{{200}}"
_SHAPE, _UNIT = "shape", "unit"


def learn_keys(
    ledger: Ledger, blocks: Iterable[Objects], unit: str | None, site: Site
) -> list[str]:
    """Keys that many units have. One that holds an address, a domain or an account never counts."""
    names = [_SHAPE] if unit is None else [_SHAPE, _UNIT]
    texts, site = first_parts(names, _shapes(blocks, unit), site)
    parts = Parts([keep_part(site.shelf, whole_rows(text)) for text in texts], site)
    if unit is not None:
        parts = by_unit(parts, _UNIT)
    chosen = noisy_partitions(
        ledger,
        STEP,
        parts.map(_holdings),
        max_items=_MAX_KEYS_IN_ROW,
        max_rows=1 if unit is None else MAX_VOTING_ROWS,
    )
    found = chosen.items["key"].to_pylist()
    if not found:
        raise MismatchError(
            f"too few {'rows' if unit is None else f'values of {unit}'} for this privacy budget, "
            "as no key stands out of the noise; give more rows or a larger epsilon"
        )
    records = parts.map(partial(_places, found))
    votes = noisy_histograms(
        ledger, ORDER_STEP, records, [len(found)] * len(found), [1.0] * len(found)
    )

    def rank(index: int) -> tuple[int, float]:
        """A key's place in the fullest rows. Of two in one place, the optional one is first."""
        counts = votes[index].counts
        clear = counts >= min(_CLEAR_STDS * votes[index].noise_std + 2, counts.max())
        return int(np.flatnonzero(clear)[-1]), chosen.weights[index]

    return [found[index] for index in sorted(range(len(found)), key=rank)]


def _shapes(blocks: Iterable[Objects], unit: str | None) -> Iterator[TextChunk]:
    """A unit goes by the key spelled just so: a choice of similar keys would depend on the rows."""
    alike: set[str] = set()
    for block in blocks:
        columns = [block.shapes]
        if unit is not None:
            keys = [key for key in all_keys([block]) if name_key(heading_of(key)) == name_key(unit)]
            alike.update(map(heading_of, keys))
            columns.append(block.column(unit, *(key for key in keys if heading_of(key) == unit)))
        yield TextChunk(columns, block.damaged)
    if alike and unit not in alike:
        raise MismatchError(f"it has no key {unit!r}; give --unit {min(alike)!r}, as it is spelled")


def _keys_by_shape(part: RowPart) -> list[list[str]]:
    return [list(places_in(shape)) for shape in part.text.columns[_SHAPE].texts.to_pylist()]


def _holdings(part: RowPart) -> Holdings:
    shapes = pa.array(_keys_by_shape(part), pa.list_(pa.string()))
    keys = shapes.values.dictionary_encode()
    names, indices = keys.dictionary, keys.indices.to_numpy()
    allowed = ~patterns.found(names, _TELLING)
    held = sparse.csr_array(
        (allowed[indices].astype(float), indices, shapes.offsets.to_numpy()),
        shape=(len(shapes), len(names)),
    )
    return Holdings(pa.table({"key": names}), held[part.indices(_SHAPE)], part.units)


def _places(found: list[str], part: RowPart) -> Chunk:
    """Rows × the keys found: the place of each among those of them that the row has."""
    columns, shapes = {key: index for index, key in enumerate(found)}, _keys_by_shape(part)
    places = np.full((len(shapes), len(found)), MISSING, np.int16)
    for own, keys in zip(places, shapes, strict=True):
        present = [columns[key] for key in keys if key in columns]
        own[present] = np.arange(len(present))
    return Chunk(places[part.indices(_SHAPE)], part.units)
