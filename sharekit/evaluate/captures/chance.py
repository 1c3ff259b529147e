"""Tell addresses that were left out from those that a key happened to map onto themselves.

Standard Crypto-PAn does that to one IPv4 address in 15,000, and tends to do it to neighbours
together. Nobody without the original can tell which they are, so they are no leak.
"""

import math

import numpy as np

from sharekit.evaluate.captures.replacements import Pairs, shared_bits
from sharekit.ingest.hosts.addresses import IPV4, IPV6, Class, Index

# What a key would do less often than this is not put down to the key.
RAREST = 1e-7

# The leading bits that an address keeps in order to stay in its class.
_CLASS_BITS = {
    IPV4: {Class.LINK_LOCAL: 16, Class.MULTICAST: 4},
    IPV6: {Class.LINK_LOCAL: 64, Class.MULTICAST: 16, Class.SOLICITED_NODE: 104},
}
NETWORK_BYTES = {IPV4: 3, IPV6: 8}


def left_unchanged(pairs: Pairs) -> bool:
    """Whether one family has unchanged addresses that chance does not explain."""
    for address_class, bits in _CLASS_BITS[pairs.width].items():
        if _log_chance(pairs.of_class(address_class), bits, like_cryptopan=True) < math.log(RAREST):
            return True
    hosts = pairs.of_class(Class.ORDINARY)
    if not hosts.unchanged.any():
        return False
    if hosts.unchanged.all() or not hosts.alone[hosts.unchanged].all():
        return True
    if not hosts.keeps_prefixes and hosts[~hosts.unchanged].keeps_prefixes:
        return True  # The map that moved the others cannot have left these.
    return _log_chance(hosts, 0, like_cryptopan=hosts.keeps_prefixes) < math.log(RAREST)


def only_shuffled(pairs: Pairs) -> bool:
    """Whether hosts mostly got each other's real addresses."""
    hosts = pairs.of_class(Class.ORDINARY)
    # A prefix-preserving map that fixes a full subnet's prefix does so too, by chance.
    return not hosts.keeps_prefixes and 2 * Index(hosts.real).find(hosts.released)[1].sum() > len(
        hosts
    )


def networks(pairs: Pairs) -> Pairs:
    """The pairs of the hosts' /24 networks, or /64 in IPv6."""
    hosts, size = pairs.of_class(Class.ORDINARY), NETWORK_BYTES[pairs.width]
    return Pairs.of(hosts.real[:, :size], hosts.released[:, :size])


def networks_left_unchanged(networks: Pairs) -> bool:
    return _log_chance(networks, 0, like_cryptopan=True) < math.log(RAREST)


def _log_chance(pairs: Pairs, first_bit: int, *, like_cryptopan: bool) -> float:
    """A bound on the chance that a random key leaves such a set of addresses unchanged.

    Each distinct prefix of theirs has a coin that says whether the next bit flips. Crypto-PAn
    reuses the last coin where the prefix's last bit equals that of its secret padding.
    """
    fixed = pairs.real[pairs.unchanged]
    if not len(fixed):
        return 0.0
    shared = np.concatenate([[-1], shared_bits(fixed)])
    log_chance = 0.0
    for length in range(first_bit, 8 * pairs.width):
        prefixes = fixed[shared < length]
        if like_cryptopan and length > first_bit:
            byte, bit = divmod(length - 1, 8)
            ones = int((prefixes[:, byte] >> (7 - bit) & 1).sum())
            log_chance += np.logaddexp2(-ones, ones - len(prefixes)) - 1
        else:
            log_chance -= len(prefixes)
    # Any other set of as many addresses, or of as many runs of neighbours, would have counted too.
    ends = int(np.diff(pairs.unchanged, prepend=False, append=False).sum())
    sets = min(_log_choices(len(pairs), len(fixed)), _log_choices(len(pairs) + 1, ends))
    return log_chance * math.log(2) + sets


def _log_choices(count: int, chosen: int) -> float:
    return math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(count - chosen + 1)


def too_many(found: int, expected: float, rarest: float = RAREST) -> bool:
    """Whether independent coincidences would reach `found` too rarely (Chernoff's bound)."""
    if found <= expected:
        return False
    return not expected or found * (1 + math.log(expected / found)) - expected < math.log(rarest)
