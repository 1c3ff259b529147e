"""The map behind `anonymize`: Crypto-PAn for hosts, with special addresses kept meaningful."""

import functools
from dataclasses import dataclass

import numpy as np

from sharekit.anonymize.cryptopan import BLOCK_BYTES, BlockCipher, PrefixCipher
from sharekit.anonymize.keys import derive
from sharekit.anonymize.lookalikes import Lookalikes, Record
from sharekit.ingest.hosts.addresses import (
    IPV4,
    IPV6,
    MAC,
    Addresses,
    AddressMap,
    Class,
    Index,
    Selection,
    classify,
    to_text,
)

# The leading bits that make an address a group: its range and, in IPv6, its flags and scope.
_GROUP_BITS = {
    IPV4: {Class.MULTICAST: 4},
    IPV6: {Class.MULTICAST: 16, Class.SOLICITED_NODE: 104},
}
_FEISTEL_ROUNDS = 10


class KeyedMap:
    """Real addresses to pseudonyms under one key."""

    def __init__(self, key: bytes) -> None:
        self.cryptopan = PrefixCipher.cryptopan(key)
        self._mac_cipher = BlockCipher(derive(key, "MAC addresses")[:BLOCK_BYTES])
        self.lookalikes = Record()

    def __call__(self, addresses: Addresses) -> Addresses:
        if addresses.shape[1] == MAC:
            return self.map_macs(addresses)
        pseudonyms = self.cryptopan.forward(addresses)
        special = ~are_hosts(addresses)
        if special.any():
            pseudonyms[special] = self.map_special(addresses[special])
        astray = ~special & ~are_hosts(pseudonyms)
        self.lookalikes.add({addresses.shape[1]: (pseudonyms[astray], pseudonyms[special])})
        return pseudonyms

    def map_special(self, addresses: Addresses, *, reverse: bool = False) -> Addresses:
        """Map multicast groups within their class, and leave fixed addresses alone."""
        mapped, classes = addresses.copy(), classify(addresses)
        cipher = self.cryptopan.reverse if reverse else self.cryptopan.forward
        for group_class, bits in _GROUP_BITS[addresses.shape[1]].items():
            chosen = classes == group_class
            step = functools.partial(cipher, first_bit=bits)
            mapped[chosen] = _within_class(step, addresses[chosen])
        return mapped

    def map_macs(self, macs: Addresses, *, reverse: bool = False) -> Addresses:
        """A keyed permutation that keeps the group bit, and nothing of the vendor."""
        mapped, chosen = macs.copy(), classify(macs) != Class.FIXED
        step = functools.partial(self._feistel, reverse=reverse)
        mapped[chosen] = _within_class(step, macs[chosen])
        return mapped

    def _feistel(self, macs: Addresses, *, reverse: bool) -> Addresses:
        halves = macs.reshape(-1, 2, MAC // 2).copy()
        blocks = np.zeros((len(macs), BLOCK_BYTES), np.uint8)
        for turn in sorted(range(_FEISTEL_ROUNDS), reverse=reverse):
            blocks[:, : MAC // 2], blocks[:, -1] = halves[:, turn % 2], turn
            halves[:, 1 - turn % 2] ^= self._mac_cipher.encrypt(blocks)[:, : MAC // 2]
        return halves.reshape(-1, MAC)


@dataclass(frozen=True)
class Ambiguity:
    """A pseudonym that either a host or a special address could have had."""

    pseudonym: str
    host: str
    special: str


class ReverseMap:
    """Pseudonyms back to real addresses. What the record does not settle, it leaves and lists."""

    def __init__(self, key: bytes, recorded: Lookalikes) -> None:
        self._ambiguities: dict[Ambiguity, None] = {}
        self._keyed = KeyedMap(key)
        self._recorded = {width: [*map(Index, kinds)] for width, kinds in recorded.items()}

    def __call__(self, pseudonyms: Addresses) -> Addresses:
        if pseudonyms.shape[1] == MAC:
            return self._keyed.map_macs(pseudonyms, reverse=True)
        restored = self._keyed.cryptopan.reverse(pseudonyms)
        contested = ~are_hosts(pseudonyms)
        restored[contested] = self._settle(pseudonyms[contested], restored[contested])
        return restored

    def take_ambiguities(self) -> tuple[Ambiguity, ...]:
        """Those met since the last call."""
        met, self._ambiguities = self._ambiguities, {}
        return tuple(met)

    def _settle(self, pseudonyms: Addresses, hosts: Addresses) -> Addresses:
        special = self._keyed.map_special(pseudonyms, reverse=True)
        was_host, was_special = (i.find(pseudonyms)[1] for i in self._recorded[hosts.shape[1]])
        # No host's pseudonym meets the 104 bits that start a solicited-node group.
        could_be_host = are_hosts(hosts) & (classify(pseudonyms) != Class.SOLICITED_NODE)
        is_host, is_special = was_host & ~was_special, ~could_be_host | (was_special & ~was_host)
        restored = pseudonyms.copy()
        restored[is_host], restored[is_special] = hosts[is_host], special[is_special]
        for row in np.flatnonzero(~is_host & ~is_special):
            readings = (to_text(rows[row]) for rows in (pseudonyms, hosts, special))
            self._ambiguities[Ambiguity(*readings)] = None
        return restored


def are_hosts(addresses: Addresses) -> Selection:
    """Which IP addresses get standard Crypto-PAn."""
    classes = classify(addresses)
    return np.equal(classes, Class.ORDINARY) | np.equal(classes, Class.LINK_LOCAL)


def _within_class(permute: AddressMap, addresses: Addresses) -> Addresses:
    """Repeat a permutation until each address is back in its class, which is still one-to-one."""
    mapped, classes = addresses.copy(), classify(addresses)
    astray = np.arange(len(addresses))
    while len(astray):
        mapped[astray] = permute(mapped[astray])
        astray = astray[classify(mapped[astray]) != classes[astray]]
    return mapped
