"""The checks on addresses, which serve captures and flow tables alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from sharekit.evaluate.captures import chance
from sharekit.evaluate.captures.replacements import Replacements
from sharekit.evaluate.captures.wording import FAMILIES, counted, listed, spelled
from sharekit.evaluate.report import Check
from sharekit.ingest.hosts.addresses import IPV4, IPV6, MAC, Addresses, Index, distinct

MOST_EXAMPLES = 5
# How often Crypto-PAn leaves the last 64 bits of an address as they were.
_SAME_INTERFACE_ID = 0.5 * 0.75**63


@dataclass
class Survivors:
    """The real addresses of one family that are in the release."""

    total: int
    leaked: Addresses
    by_chance: Addresses
    places: list[str] = field(default_factory=list)

    def add(self, addresses: Addresses, *places: str) -> None:
        if len(addresses):
            self.leaked = distinct(np.concatenate([self.leaked, addresses]))[0]
            self.places += places

    @property
    def examples(self) -> list[str]:
        return [spelled(address) for address in self.leaked[:MOST_EXAMPLES]]


def survivors(
    replacements: Mapping[int, Replacements], place_names: Sequence[str]
) -> dict[int, Survivors]:
    found = {}
    for width, family in replacements.items():
        pairs = family.pairs
        none, unchanged = pairs.real[:0], pairs.real[pairs.unchanged]
        left = len(unchanged) and (width == MAC or chance.left_unchanged(pairs))
        found[width] = Survivors(len(family.real), none, none if left else unchanged)
        if left:
            found[width].add(unchanged, *(place_names[n] for n in family.places_unchanged()))
        elif width != MAC and chance.only_shuffled(pairs):
            real = Index(family.real).find(pairs.released)[1]
            found[width].add(pairs.released[real], "other hosts' places")
    found[MAC].add(_macs_in_interface_ids(replacements[IPV6]), "the last half of IPv6 addresses")
    return found


def _macs_in_interface_ids(ipv6: Replacements) -> Addresses:
    """Hosts may build an address from their MAC, with ff:fe in its middle (RFC 4291, 2.5.1)."""
    pairs = ipv6.pairs[(ipv6.pairs.real[:, 11:13] == (0xFF, 0xFE)).all(axis=1)]
    kept = pairs.real[(pairs.real[:, 8:] == pairs.released[:, 8:]).all(axis=1)]
    macs: Addresses = kept[:, [8, 9, 10, 13, 14, 15]] ^ np.array([2, 0, 0, 0, 0, 0], np.uint8)
    return macs if chance.too_many(len(macs), len(pairs) * _SAME_INTERFACE_ID) else macs[:0]


def check_addresses(found: Mapping[int, Survivors], echoes: Sequence[str]) -> Check:
    """`echoes` are findings about other fields that were made from an address."""
    question = "Is any real IP address left?"
    families = [found[IPV4], found[IPV6]]
    faults = [_leak(found[w], FAMILIES[w]) for w in (IPV4, IPV6) if len(found[w].leaked)]
    faults += echoes
    if faults:
        return Check("addresses", question, "fail", " ".join(faults))
    total, lucky = sum(f.total for f in families), sum(len(f.by_chance) for f in families)
    finding = f"Checked {counted(total, 'address')}, and none was left in place."
    if lucky:
        finding = (
            f"Checked {counted(total, 'address')}. For {lucky:,} the pseudonym happens to equal "
            "the real address, as a random key allows; nobody can tell which without the original."
        )
    return Check("addresses", question, "pass", finding)


def check_macs(macs: Survivors) -> Check:
    question = "Is any real hardware (MAC) address left?"
    if len(macs.leaked):
        finding = f"{_leak(macs, 'MAC')} Each names one device and its maker."
        return Check("macs", question, "fail", finding)
    finding = f"Checked {counted(macs.total, 'MAC address')}, and none is left."
    return Check("macs", question, "pass", finding if macs.total else "The original has none.")


def check_networks(replacements: Mapping[int, Replacements]) -> Check:
    question = "Do the pseudonyms still show the real subnets?"
    faults, total = [], 0
    for width in (IPV4, IPV6):
        networks = chance.networks(replacements[width].pairs)
        count = len(distinct(networks.real)[0])
        total += count
        if chance.networks_left_unchanged(networks):
            faults.append(
                f"{networks.unchanged.sum():,} of {counted(count, f'{FAMILIES[width]} subnet')} "
                f"(/{8 * networks.width})"
            )
    if faults:
        finding = f"The real prefix is kept in {listed(faults)}, which shows whose they are."
        return Check("networks", question, "fail", finding)
    finding = f"Checked {counted(total, 'subnet')}; no more keep their prefix than chance explains."
    return Check("networks", question, "pass", finding)


def _leak(found: Survivors, family: str) -> str:
    return (
        f"The release holds {counted(len(found.leaked), f'real {family} address')}, such as "
        f"{found.examples[0]}, in {listed(dict.fromkeys(found.places))}."
    )
