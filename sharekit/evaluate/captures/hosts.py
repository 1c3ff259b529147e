"""What the pseudonyms keep for an analyst, and what they give away to one who knows some hosts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sharekit.evaluate.captures import exposure
from sharekit.evaluate.captures.replacements import Pairs, Replacements, shared_bits
from sharekit.evaluate.captures.wording import FAMILIES, counted, percent
from sharekit.evaluate.report import Exhibit, Lines, Section, Table
from sharekit.ingest.hosts.addresses import IPV4, IPV6, Class

_QUOTED_SHARE = 0.01
_IN_TABLES = (0.01, 0.1)


@dataclass(frozen=True)
class Bundle:
    """What a multi-view bundle's manifest and folder say."""

    scheme: int
    views: int
    prefix_bits: Mapping[int, int]
    owner_only_files: tuple[str, ...] = ()
    other_files: tuple[str, ...] = ()


@dataclass(frozen=True)
class Exposure:
    section: Section
    highlight: str
    figures: dict[str, Any]


def hosts_of(replacements: Mapping[int, Replacements]) -> dict[int, Pairs]:
    """The pairs that an analyst has to work with, for each family that has any."""
    hosts = {w: replacements[w].pairs.of_class(Class.ORDINARY) for w in (IPV4, IPV6)}
    for width, pairs in hosts.items():
        # Addresses that an anonymizer overlooked must not make its map look stronger than it is.
        if pairs.unchanged.any() and not pairs.keeps_prefixes:
            moved = pairs[~pairs.unchanged]
            hosts[width] = moved if len(moved) and moved.keeps_prefixes else pairs
    return {width: pairs for width, pairs in hosts.items() if len(pairs)}


def structure(hosts: Mapping[int, Pairs], bundle: Bundle | None) -> dict[str, tuple[int, int]]:
    """For each relation among hosts, how many the original has and how many the release keeps."""
    pairs = hosts.values()
    counts = {"Hosts told apart": (sum(map(len, pairs)), sum(int(p.alone.sum()) for p in pairs))}
    if bundle and bundle.scheme == 2:  # Only its real view keeps subnets, and that is secret.
        return counts
    for width, family in hosts.items():
        before, after = shared_bits(family.real), shared_bits(family.released)
        for bits in reversed(exposure.LEVELS[width]):
            # Neighbours that a longer prefix joins would hide what became of the wider network.
            inner = min((b for b in exposure.LEVELS[width] if b > bits), default=8 * width + 1)
            related = (before >= bits) & (before < inner)
            kept = int(np.count_nonzero(after[related] >= bits))
            counts[f"Neighbours in one {FAMILIES[width]} /{bits}"] = int(related.sum()), kept
    return counts


def estimate_exposure(hosts: Mapping[int, Pairs], bundle: Bundle | None, leaks: bool) -> Exposure:
    exhibits: list[Exhibit] = []
    figures: dict[str, Any] = {"known_shares": list(exposure.KNOWN_SHARES)}
    highlight = "The release has no hosts whose networks could be worked out."
    for width, family in sorted(hosts.items(), key=lambda item: -len(item[1])):
        levels = exposure.LEVELS[width]
        group_bits = 0 if family.keeps_prefixes else levels[-1]
        seen = Pairs(family.real, family.real) if bundle and bundle.scheme == 2 else family
        if bundle:
            group_bits = bundle.prefix_bits[width]
        ours = {bits: exposure.exposed_shares(seen, bits, group_bits) for bits in levels}
        plain = {bits: exposure.under_cryptopan(family, bits) for bits in levels}
        name = FAMILIES[width]
        figures[name.lower()] = {
            f"/{bits}": {"release": ours[bits], "cryptopan": plain[bits]} for bits in levels
        }
        if not exhibits:
            highlight = _highlight(name, ours, plain)
            exhibits.append(_curves(name, levels[1], ours, plain))
        exhibits.append(_table(f"{counted(len(family), f'{name} host')}", ours, plain))
    paragraphs = [
        "A host can be recognized by its traffic: a mail server looks like one, and anyone can "
        "send packets into a network and look for them later. Its pseudonym then gives away the "
        "real network of the hosts near it. These figures are for hosts recognized at random, and "
        "count only what follows from addresses. Plain Crypto-PAn is the usual way to anonymize."
    ]
    if bundle:
        paragraphs.append(_of_bundle(bundle))
    if leaks:
        caveat = "The real addresses left in this release make the true exposure higher."
        highlight = f"{highlight} {caveat}"
        paragraphs.append(caveat)
    title = "What someone who recognizes a few hosts can work out"
    return Exposure(Section(title, paragraphs, exhibits), highlight, figures)


Shares = Mapping[int, list[float]]


def _highlight(family: str, ours: Shares, plain: Shares) -> str:
    at, (wide, _, narrow) = exposure.KNOWN_SHARES.index(_QUOTED_SHARE), ours
    theirs = f"{percent(plain[wide][at])} and {percent(plain[narrow][at])}"
    theirs = "the same" if np.allclose([*ours.values()], [*plain.values()]) else theirs
    return (
        f"Someone who recognizes {_QUOTED_SHARE:.0%} of the {family} hosts learns the real /{wide} "
        f"network of {percent(ours[wide][at])} of the others and the /{narrow} of "
        f"{percent(ours[narrow][at])} (plain Crypto-PAn: {theirs})."
    )


def _curves(family: str, bits: int, ours: Shares, plain: Shares) -> Lines:
    return Lines(
        f"{family} hosts whose real /{bits} network is worked out",
        "Hosts recognized",
        "Other hosts exposed",
        {
            "This release": (exposure.KNOWN_SHARES, ours[bits]),
            "Plain Crypto-PAn": (exposure.KNOWN_SHARES, plain[bits]),
        },
    )


def _table(hosts: str, ours: Shares, plain: Shares) -> Table:
    rows = [
        [f"/{bits}, with {known:.0%} recognized"]
        + [percent(shares[bits][exposure.KNOWN_SHARES.index(known)]) for shares in (ours, plain)]
        for known in _IN_TABLES
        for bits in ours
    ]
    return Table(f"Exposed among {hosts}", ["Network", "This release", "Plain Crypto-PAn"], rows)


def _of_bundle(bundle: Bundle) -> str:
    if bundle.scheme == 1:
        return (
            "The bundle's views differ only in random labels (view indistinguishability 0, which "
            "is perfect), so the figures hold for each of them, however many there are."
        )
    return (
        "Traffic usually shows which view of a Scheme II bundle is real, so the figures assume "
        "that the analyst has found it."
    )
