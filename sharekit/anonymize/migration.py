"""Key migration: move each group of addresses to a random prefix, and encrypt its host bits.

This makes the real view, and is where multi-view's protection comes from.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import numpy as np

from sharekit.anonymize.cryptopan import PrefixCipher
from sharekit.anonymize.keys import derive
from sharekit.errors import UsageError
from sharekit.ingest.hosts.addresses import (
    IPV4,
    IPV6,
    Addresses,
    Class,
    Index,
    Selection,
    classify,
    distinct,
    embed_ipv4,
    from_bytes,
    from_text,
    prefix_mask,
    sort_keys,
)

FAMILY_NAMES = {IPV4: "IPv4", IPV6: "IPv6"}
PREFIX_OPTIONS = {IPV4: "--prefix", IPV6: "--prefix6"}
SHORTEST_PREFIX = 8

# The first bytes of new prefixes: no IPv4 /8 that holds a private or special range, and IPv6's
# locally assigned range.
_POOLS = {
    IPV4: np.setdiff1d(np.arange(1, 224), (10, 100, 127, 169, 172, 192, 198, 203)),
    IPV6: np.array([0xFD]),
}
_IN_POOL = {width: np.isin(np.arange(256), pool) for width, pool in _POOLS.items()}
# Where addresses that belong to no group are redrawn. IPv6 multicast keeps its flags and scope.
_LOOSE_RANGES = {
    (IPV4, Class.LINK_LOCAL): ("169.254.0.0", 16),
    (IPV4, Class.MULTICAST): ("224.0.0.0", 4),
    (IPV6, Class.LINK_LOCAL): ("fe80::", 64),
    (IPV6, Class.SOLICITED_NODE): ("ff02::1:ff00:0", 104),
}


def in_pool(addresses: Addresses) -> Selection:
    return _IN_POOL[addresses.shape[1]][addresses[:, 0]]


@dataclass(frozen=True, repr=False)
class Migration:
    """One family's way back from the real view. Row c - 1 of the prefixes has key index c."""

    key: bytes
    prefix_bits: int
    original_prefixes: Addresses
    new_prefixes: Addresses
    hosts: Addresses  # As the real view shows them.
    # Link-local and multicast addresses, which belong to no group.
    loose_originals: Addresses
    loose_pseudonyms: Addresses

    def restore(self, pseudonyms: Addresses) -> tuple[Addresses, Selection]:
        """The true addresses, and which of them the trace held. The others are left unchanged."""
        restored, _ = self.restore_in_groups(pseudonyms)
        _, known = self._hosts.find(pseudonyms)
        restored[~known] = pseudonyms[~known]
        rows, loose = self._loose.find(pseudonyms)
        restored[loose] = self.loose_originals[rows]
        return restored, known | loose | (classify(pseudonyms) == Class.FIXED)

    def restore_in_groups(self, pseudonyms: Addresses) -> tuple[Addresses, Selection]:
        """Map back whatever lies under a new prefix, such as the first address of a block."""
        mask = prefix_mask(pseudonyms.shape[1], self.prefix_bits)
        groups, known = self._prefixes.find(pseudonyms & mask)
        decrypted = host_cipher(self.key, len(mask)).reverse(pseudonyms[known], self.prefix_bits)
        restored = pseudonyms.copy()
        restored[known] = self.original_prefixes[groups] | decrypted & ~mask
        return restored, known

    @functools.cached_property
    def _prefixes(self) -> Index:
        return Index(self.new_prefixes)

    @functools.cached_property
    def _hosts(self) -> Index:
        return Index(self.hosts)

    @functools.cached_property
    def _loose(self) -> Index:
        return Index(self.loose_pseudonyms)


def host_cipher(key: bytes, width: int) -> PrefixCipher:
    """Encrypts host bits under their new prefix.

    The prefix is part of every AES block and no two groups share one, so each group gets an
    independent map, as from a key of its own, while one AES call serves them all.
    """
    return PrefixCipher.with_independent_flips(derive(key, f"{FAMILY_NAMES[width]} host bits"))


def migrate(
    addresses: Addresses, prefix_bits: int, key: bytes, random: Random
) -> tuple[Migration, Addresses]:
    """The migration of one family's distinct addresses, and each one's place in the real view."""
    width, classes = addresses.shape[1], classify(addresses)
    mask, ordinary = prefix_mask(width, prefix_bits), classes == Class.ORDINARY
    hosts = addresses[ordinary]
    # Addresses that embed IPv4 would show how those IPv4 addresses relate, so each stands alone.
    groups, group_of = distinct(np.where(embed_ipv4(hosts)[:, None], hosts, hosts & mask))

    key_indices = np.argsort(np.frombuffer(random.randbytes(8 * len(groups)), "<u8"))
    original_prefixes = np.empty_like(groups)
    original_prefixes[key_indices] = groups & mask
    new_prefixes = _draw_prefixes(len(groups), width, prefix_bits, random)

    real_view = addresses.copy()
    moved = new_prefixes[key_indices[group_of]] | hosts & ~mask
    real_view[ordinary] = host_cipher(key, width).forward(moved, prefix_bits)
    loose = ~ordinary & (classes != Class.FIXED)
    real_view[loose] = _redraw(addresses[loose], random)
    tables = (original_prefixes, new_prefixes, real_view[ordinary])
    return Migration(key, prefix_bits, *tables, addresses[loose], real_view[loose]), real_view


def _draw_prefixes(count: int, width: int, prefix_bits: int, random: Random) -> Addresses:
    pool = _POOLS[width]
    room = len(pool) << (prefix_bits - SHORTEST_PREFIX)
    if count > room:
        raise UsageError(
            f"the trace has {count:,} {FAMILY_NAMES[width]} groups, but only {room:,} prefixes "
            f"of {prefix_bits} bits are free to give them; raise {PREFIX_OPTIONS[width]}"
        )
    start, varied = np.zeros(width, np.uint8), prefix_mask(width, prefix_bits).copy()
    if len(pool) == 1:
        start[0], varied[0] = pool[0], 0
    return _draw(count, start, varied, in_pool, random)


def _redraw(addresses: Addresses, random: Random) -> Addresses:
    width, classes = addresses.shape[1], classify(addresses)
    drawn = addresses.copy()
    scopes = addresses[:, 1] * ((classes == Class.MULTICAST) & (width == IPV6))
    for address_class, scope in sorted(set(zip(classes.tolist(), scopes.tolist(), strict=True))):
        text, bits = _LOOSE_RANGES.get((width, address_class), (f"ff{scope:02x}::", 16))
        chosen = (classes == address_class) & (scopes == scope)
        start, varied = from_text([text], width)[0], ~prefix_mask(width, bits)
        stays = functools.partial(_has_class, address_class)
        drawn[chosen] = _draw(int(chosen.sum()), start, varied, stays, random)
    return drawn


def _has_class(wanted: int, addresses: Addresses) -> Selection:
    return np.equal(classify(addresses), wanted)


def _draw(
    count: int,
    start: Addresses,
    varied: Addresses,
    allowed: Callable[[Addresses], Selection],
    random: Random,
) -> Addresses:
    """A uniform sample without replacement, in random order: the first distinct allowed draws."""
    width = len(start)
    drawn = np.empty((0, width), np.uint8)
    while len(drawn) < count:
        candidates = start | from_bytes(random.randbytes((2 * count + 64) * width), width) & varied
        drawn = np.concatenate([drawn, candidates[allowed(candidates)]])
        _, first = np.unique(sort_keys(drawn), return_index=True)
        drawn = drawn[np.sort(first)]
    return drawn[:count]
