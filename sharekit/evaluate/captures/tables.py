"""Every check of an anonymized flow table, whose rows are the original's, in order."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sharekit.encoding.kinds import Parsed
from sharekit.errors import InputError
from sharekit.evaluate.captures import chance, findings
from sharekit.evaluate.captures.hosts import Bundle
from sharekit.evaluate.captures.replacements import Replacements
from sharekit.evaluate.captures.survivors import Survivors, survivors
from sharekit.evaluate.captures.wording import counted, listed
from sharekit.evaluate.report import Check, Evaluation
from sharekit.ingest import patterns
from sharekit.ingest.gathered import TextColumn
from sharekit.ingest.hosts.addresses import IPV4, IPV6, MAC, Addresses, Index, distinct
from sharekit.ingest.hosts.cells import echo_addresses, ipv4_numbers, read_addresses
from sharekit.ingest.patterns import Mask

Columns = Mapping[str, TextColumn]

_METHOD = (
    "Every released row was laid beside its original. Address cells were compared with what they "
    "replaced, and all others were searched for the original's addresses, in text or as numbers."
)
_ADDRESS = re.compile(f"{patterns.MAC}|{patterns.IPV6}|(?<![0-9]){patterns.IPV4}(?![0-9])")
_NOTHING = rf"{patterns.BLANK}|---|-1|0(?:\.0*)?"
_MOST_PLACES = 256
_RELATED_SHARE = 0.9


@dataclass(frozen=True)
class Roles:
    """What the original's columns hold. Those not named are numbers, times or common words."""

    addresses: Collection[str]
    identifiers: Collection[str]
    """Payloads, names, ids, AS numbers and masks."""
    unknown: Collection[str]
    """Text of no known kind, and whole numbers that may be addresses."""
    stand_in: str
    """The pattern of what `anonymize` writes for an id or a name."""


def vet_table(
    real: Columns, released: Columns, roles: Roles, bundle: Bundle | None, inputs: Mapping[str, str]
) -> Evaluation:
    rows = _check_rows(real, released, inputs)
    same = {name: _same(real[name], released[name]) for name in real if name in released}
    others = [n for n in real if n not in {*roles.addresses, *roles.identifiers, *roles.unknown}]
    kept = [same[name].mean() if name in same else 0 for name in others]
    shared = [share for name, share in zip(others, kept, strict=True) if name in same]
    if not same or 2 * sum(share >= _RELATED_SHARE for share in shared) < len(shared):
        raise _unrelated(inputs, "its other columns hold other values")

    _check_order(real, released, roles, inputs)

    replacements = {width: Replacements(width) for width in (IPV4, MAC, IPV6)}
    for place, name in enumerate(roles.addresses):
        _pair(real[name], released.get(name), min(place, _MOST_PLACES - 1), replacements)
    found = survivors(replacements, [f"the column {name}" for name in roles.addresses])
    for name, column in released.items():
        _search(name, column, name in roles.addresses, replacements, found)

    def copied(names: Collection[str]) -> list[str]:
        telling = {n: _telling(real[n], n in roles.addresses) for n in names if n in same}
        return [n for n, cells in telling.items() if (cells[real[n].indices] & same[n]).any()]

    checks = [
        _check_identifiers(copied([*roles.identifiers, *roles.addresses])),
        _check_unknown([*copied(roles.unknown), *(name for name in released if name not in real)]),
    ]
    cells = {"Numbers, times and common words": (rows * len(kept), round(rows * sum(kept)))}
    return findings.assemble(
        replacements,
        found,
        bundle,
        inputs=inputs,
        method=_METHOD,
        checks=checks,
        kept=cells,
        figures={"rows": rows},
        echoes=list(_echoes(real, released, roles)),
    )


def _check_order(real: Columns, released: Columns, roles: Roles, inputs: Mapping[str, str]) -> None:
    """Swapped, a raw table would pass, as it holds nothing of its own release."""
    for name in (name for name in real if name in released):
        old, new = (t[name].texts.filter(_telling(t[name], False)) for t in (real, released))
        if not len(new):
            continue
        # Another anonymizer may turn the mark of a missing value into one constant word.
        is_filled = not len(old) and (len(new) > 1 or patterns.matches(new, "[0-9]{1,10}")[0])
        was_ours, is_ours = (patterns.matches(texts, roles.stand_in).any() for texts in (old, new))
        if (is_filled and name not in roles.addresses) or (was_ours and not is_ours):
            raise _unrelated(inputs, f"its column {name} tells more, so the two look swapped")


def _echoes(real: Columns, released: Columns, roles: Roles) -> Iterator[str]:
    addresses = [ipv4_numbers(real[name].texts)[real[name].indices] for name in roles.addresses]
    for name, column in released.items():
        if name not in roles.addresses:
            count = int(echo_addresses(column.texts, column.indices, addresses).sum())
            if chance.too_many(count, len(column.indices) * len(addresses) * 2 / 2**32):
                yield f"In {counted(count, 'row')} the column {name} spells a real address."


def _check_rows(real: Columns, released: Columns, inputs: Mapping[str, str]) -> int:
    before, after = (len(next(iter(table.values())).indices) for table in (real, released))
    if before != after:
        raise _unrelated(inputs, f"it has {after:,} rows, and the original has {before:,}")
    if not before:
        raise InputError(f"{inputs['original']} holds no rows, so there is nothing to check")
    return before


def _unrelated(inputs: Mapping[str, str], why: str) -> InputError:
    return InputError(
        f"{inputs['release']} is not an anonymized copy of {inputs['original']}: {why}; give the "
        "original first, and then a release with the same rows in the same order"
    )


def _same(real: TextColumn, released: TextColumn) -> Mask:
    """The rows that hold the same text or, as another format may respell it, the same number."""
    old, new = Parsed(real.texts), Parsed(released.texts)
    both = pa.concat_arrays([pc.if_else(p.blank, "", p.texts) for p in (old, new)])
    codes = np.split(both.dictionary_encode().indices.to_numpy(), [len(real.texts)])
    same: Mask = codes[0][real.indices] == codes[1][released.indices]
    if not same.all():
        same |= old.numbers.values[real.indices] == new.numbers.values[released.indices]
    return same


def _telling(column: TextColumn, of_addresses: bool) -> Mask:
    """Which texts say something. Addresses themselves have a check of their own."""
    texts = patterns.stripped(column.texts)
    telling = ~patterns.matches(texts, _NOTHING)
    for cells in read_addresses(texts, integers=True) if of_addresses else ():
        telling &= ~cells.chosen
    return telling


def _addresses(column: TextColumn) -> dict[int, Addresses]:
    """For each family, every text's address, or zeros."""
    found = {width: np.zeros((len(column.texts), width), np.uint8) for width in (IPV4, MAC, IPV6)}
    for cells in read_addresses(patterns.stripped(column.texts), integers=True):
        found[cells.addresses.shape[1]][cells.chosen] = cells.addresses
    return found


def _pair(
    real: TextColumn, released: TextColumn | None, place: int, into: Mapping[int, Replacements]
) -> None:
    released = released or TextColumn(pa.array([""]), np.zeros_like(real.indices))
    pairs = np.unique(real.indices.astype(np.int64) * len(released.texts) + released.indices)
    old, new = np.divmod(pairs, len(released.texts))
    before, after = _addresses(real), _addresses(released)
    for width, family in into.items():
        entries = np.hstack(
            [before[width][old], after[width][new], np.full((len(old), 1), place, np.uint8)]
        )
        family.add(entries[entries[:, :width].any(axis=1)])


def _search(
    name: str,
    column: TextColumn,
    of_addresses: bool,
    replacements: Mapping[int, Replacements],
    found: Mapping[int, Survivors],
) -> None:
    texts = patterns.stripped(column.texts).filter(_telling(column, of_addresses))
    some = texts.filter(patterns.found(texts, patterns.ANY_ADDRESS)).to_pylist()
    spelled = pa.array([*{token for text in some for token in _ADDRESS.findall(text)}], pa.string())
    numbers = texts.filter(patterns.matches(texts, r"[0-9]{8,10}(?:\.0+)?"))
    for cells in read_addresses(pa.concat_arrays([spelled, numbers]), integers=True):
        if not len(cells.addresses):
            continue
        addresses, width = distinct(cells.addresses)[0], cells.addresses.shape[1]
        real = replacements[width].real
        hits = addresses[Index(real).find(addresses)[1]]
        # Counts and times crowd into narrow ranges, where they often meet an address or two.
        if not cells.are_integers or (
            2 * len(hits) > len(addresses)
            and chance.too_many(len(hits), len(addresses) * len(real) / 2**32)
        ):
            found[width].add(hits, f"the column {name}")


def _check_identifiers(names: list[str]) -> Check:
    question = "Are payloads, names, ids, AS numbers or masks left?"
    if names:
        finding = f"Real values are left in {listed(names)}, and can give the addresses away."
        return Check("identifiers", question, "fail", finding)
    return Check("identifiers", question, "pass", "No column of these kinds keeps a real value.")


def _check_unknown(names: list[str]) -> Check:
    question = "Is any column of an unknown kind left?"
    if names:
        finding = (
            f"What {counted(len(names), 'column')} may tell could not be judged: {listed(names)}. "
            "Read such columns, or describe them with --schema."
        )
        return Check("unknown_columns", question, "not tested", finding)
    return Check(
        "unknown_columns", question, "pass", "Every column that is left is of a known kind."
    )
