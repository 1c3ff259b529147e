"""The map behind `anonymize`: Crypto-PAn for hosts, with special addresses kept meaningful."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sharekit.anonymize.cryptopan import BLOCK_BYTES, BlockCipher, PrefixCipher
from sharekit.anonymize.keys import derive
from sharekit.errors import InputError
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
from sharekit.ingest.hosts.numbering import AddressTable

# The leading bits that make an address a group: its range and, in IPv6, its flags and scope.
_GROUP_BITS = {
    IPV4: {Class.MULTICAST: 4},
    IPV6: {Class.MULTICAST: 16, Class.SOLICITED_NODE: 104},
}
_FEISTEL_ROUNDS = 10


class KeyedMap:
    """Real addresses to pseudonyms under one key. One instance serves all the files of a run."""

    def __init__(self, key: bytes) -> None:
        self.cryptopan = PrefixCipher.cryptopan(key)
        self._mac_cipher = BlockCipher(derive(key, "MAC addresses")[:BLOCK_BYTES])
        self._contested = {w: (AddressTable(w), AddressTable(w)) for w in (IPV4, IPV6)}

    def __call__(self, addresses: Addresses) -> Addresses:
        if addresses.shape[1] == MAC:
            return self.map_macs(addresses)
        pseudonyms = self.cryptopan.forward(addresses)
        special = ~are_hosts(addresses)
        if special.any():
            pseudonyms[special] = self.map_special(addresses[special])
        self._refuse_collisions(addresses, pseudonyms)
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

    def _refuse_collisions(self, addresses: Addresses, pseudonyms: Addresses) -> None:
        # Crypto-PAn sends some hosts into the special ranges, where they can meet an address that
        # belongs there. No other two addresses can share a pseudonym.
        contested = ~are_hosts(pseudonyms)
        real, released = self._contested[addresses.shape[1]]
        real.add(addresses[contested])
        released.add(pseudonyms[contested])
        if len(real) != len(released):
            raise InputError(
                "under this key a host's pseudonym would collide with a multicast, loopback or "
                "broadcast address in the input, and the two would merge; "
                "make another key with `sharekit keygen`"
            )


@dataclass(frozen=True)
class Ambiguity:
    """A pseudonym that either a host or a special address could have had."""

    pseudonym: str
    host: str
    special: str
    # The reading that the capture bears out, or None if the pseudonym was left in place.
    restored: str | None


class ReverseMap:
    """Pseudonyms back to real addresses. What it cannot settle, it leaves and lists.

    A pseudonym in the multicast range was a host if it sent packets, and a group if it was
    reached through a multicast MAC.
    """

    def __init__(
        self, key: bytes, senders: Mapping[int, Addresses], groups: Mapping[int, Addresses]
    ) -> None:
        self.ambiguities: list[Ambiguity] = []
        self._keyed = KeyedMap(key)
        self._evidence = {w: (Index(senders[w]), Index(groups[w])) for w in senders}

    def __call__(self, pseudonyms: Addresses) -> Addresses:
        if pseudonyms.shape[1] == MAC:
            return self._keyed.map_macs(pseudonyms, reverse=True)
        restored = self._keyed.cryptopan.reverse(pseudonyms)
        contested = ~are_hosts(pseudonyms)
        restored[contested] = self._settle(pseudonyms[contested], restored[contested])
        return restored

    def _settle(self, pseudonyms: Addresses, hosts: Addresses) -> Addresses:
        special = self._keyed.map_special(pseudonyms, reverse=True)
        sent = reached = np.zeros(len(pseudonyms), np.bool_)
        if evidence := self._evidence.get(pseudonyms.shape[1]):
            sent, reached = (index.find(pseudonyms)[1] for index in evidence)
        could_be_host = are_hosts(hosts)
        is_host = could_be_host & sent & ~reached & (classify(pseudonyms) != Class.FIXED)
        is_special = ~could_be_host | (reached & ~sent)
        restored = pseudonyms.copy()
        restored[is_host], restored[is_special] = hosts[is_host], special[is_special]
        for row in np.flatnonzero(could_be_host):
            reading = to_text(restored[row]) if is_host[row] or is_special[row] else None
            pseudonym, host, other = (to_text(rows[row]) for rows in (pseudonyms, hosts, special))
            self.ambiguities.append(Ambiguity(pseudonym, host, other, reading))
        return restored


def are_hosts(addresses: Addresses) -> Selection:
    """Which IP addresses get standard Crypto-PAn."""
    return np.isin(classify(addresses), (Class.ORDINARY, Class.LINK_LOCAL))


def _within_class(permute: AddressMap, addresses: Addresses) -> Addresses:
    """Repeat a permutation until each address is back in its class, which is still one-to-one."""
    mapped, classes = addresses.copy(), classify(addresses)
    astray = np.arange(len(addresses))
    while len(astray):
        mapped[astray] = permute(mapped[astray])
        astray = astray[classify(mapped[astray]) != classes[astray]]
    return mapped
