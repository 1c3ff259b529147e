"""The parts of an evaluation that anonymized captures and flow tables have in common."""

from collections.abc import Mapping, Sequence
from typing import Any

from sharekit.evaluate.captures.hosts import Bundle, estimate_exposure, hosts_of, structure
from sharekit.evaluate.captures.replacements import Replacements
from sharekit.evaluate.captures.survivors import (
    MOST_EXAMPLES,
    Survivors,
    check_addresses,
    check_macs,
    check_networks,
)
from sharekit.evaluate.captures.wording import FAMILIES, listed, percent
from sharekit.evaluate.report import Bars, Check, Evaluation, Section, Table
from sharekit.ingest.hosts.addresses import MAC

# For each thing that analyses use, how often the original has it and how often it is kept.
Kept = Mapping[str, tuple[int, int]]

_LIMIT = (
    "A release that passes is pseudonymized, not anonymous and not differentially private: hosts "
    "can still be recognized by their traffic."
)


def assemble(
    replacements: Mapping[int, Replacements],
    found: Mapping[int, Survivors],
    bundle: Bundle | None,
    *,
    inputs: Mapping[str, str],
    method: str,
    checks: Sequence[Check],
    kept: Kept,
    figures: Mapping[str, Any],
    texts: Sequence[str] = (),
    echoes: Sequence[str] = (),
) -> Evaluation:
    """`checks` and `kept` follow those about addresses. `method` says what was searched."""
    addresses = [check_addresses(found, echoes), check_networks(replacements)]
    hosts = hosts_of(replacements)
    exposure = estimate_exposure(hosts, bundle, any(c.status == "fail" for c in addresses))
    counts = {**kept, **structure(hosts, bundle)}
    shares = {name: same / count for name, (count, same) in counts.items() if count}
    survived = {
        FAMILIES[width].lower(): {
            "in_original": family.total,
            "in_release": len(family.leaked),
            "equal_by_chance": len(family.by_chance),
        }
        for width, family in found.items()
    }

    return Evaluation(
        inputs=inputs,
        checks=[
            *addresses,
            check_macs(found[MAC]),
            *checks,
            *([_check_bundle(bundle)] if bundle else []),
        ],
        highlights=[_utility_in_brief(shares), exposure.highlight],
        figures={**figures, "addresses": survived, "kept": shares, "exposure": exposure.figures},
        sections=[_leaks(found, texts, method), _utility(shares, bundle), exposure.section],
        notes=[_LIMIT],
    )


def _check_bundle(bundle: Bundle) -> Check:
    question = "Does the bundle's folder hold anything else?"
    if bundle.owner_only_files:
        names = listed(bundle.owner_only_files[:MOST_EXAMPLES])
        finding = f"It holds a key, a secret or real data: {names}. Move that out before sending."
        return Check("bundle", question, "fail", finding)
    if bundle.other_files:
        names = listed(bundle.other_files[:MOST_EXAMPLES])
        finding = f"Not searched: {names}. The analyst needs only the seed and the manifest."
        return Check("bundle", question, "not tested", finding)
    return Check("bundle", question, "pass", "It holds only the seed and its manifest.")


def _leaks(found: Mapping[int, Survivors], texts: Sequence[str], method: str) -> Section:
    rows = [
        [FAMILIES[width], f"{f.total:,}", f"{len(f.leaked):,}", ", ".join(f.examples)]
        for width, f in found.items()
    ]
    headings = ["Kind", "In the original", "Left in the release", "Examples"]
    exhibits = [Table("Real addresses", headings, rows)]
    if texts:
        examples = [[text] for text in texts[: 2 * MOST_EXAMPLES]]
        exhibits.append(Table("Some of the text that is left", ["Text"], examples))
    special = (
        "Addresses that mean the same on every network are not counted: unspecified, loopback, "
        "broadcast and well-known multicast groups."
    )
    return Section("What is left of the original", [method, special], exhibits)


def _utility(shares: Mapping[str, float], bundle: Bundle | None) -> Section:
    paragraphs = [
        "An analysis gives the same answer on the release if it uses only what is kept in full. "
        "Neighbours are kept if their pseudonyms still share a network of that size."
    ]
    if bundle and bundle.scheme == 2:
        paragraphs.append("Neighbours were not measured: only the secret real view keeps them.")
    bars = Bars("Share kept", list(shares), {"This release": list(shares.values())})
    return Section("What an analyst can still use", paragraphs, [bars] if shares else [])


def _utility_in_brief(shares: Mapping[str, float]) -> str:
    def lowered(name: str) -> str:
        return name if name[1:2].isupper() else name[0].lower() + name[1:]

    whole = [lowered(name) for name, share in shares.items() if share == 1]
    partly = [f"{lowered(name)} ({percent(share)})" for name, share in shares.items() if share < 1]
    sentences = [
        f"{start}: {listed(names)}."
        for start, names in (("Kept in full", whole), ("Kept in part or not at all", partly))
        if names
    ]
    return " ".join(sentences) or "The release is empty."
