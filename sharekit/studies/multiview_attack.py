"""The multi-view study's adversary.

He recognizes one host in each of some groups, and passes its real prefix on to the hosts near it.
Leakage is the share of the other addresses whose first octet, or whole prefix, he gets right.
"""

import math
from random import Random

import numpy as np
from numpy.typing import NDArray

from sharekit.anonymize.cryptopan import PrefixCipher
from sharekit.anonymize.keys import KEY_BYTES
from sharekit.anonymize.migration import migrate
from sharekit.anonymize.shuffles import SEED_BYTES, Settings, Shuffles
from sharekit.ingest.hosts.addresses import IPV4, IPV6, Addresses, sort_keys

METHODS = ("Crypto-PAn", "Scheme I", "Scheme II, blind", "Scheme II, view found")
MEASURES = ("first octet", "whole prefix")

# A cell is the percentage of groups with a known host, the prefix length and the number of views.
Cell = tuple[int, int, int]
Numbers = NDArray[np.int64]


def trial(hosts: Addresses, cells: list[Cell], random: Random) -> NDArray[np.float64]:
    """Leakage by cell, method and measure, under fresh keys and with fresh known hosts."""
    real = _numbers(hosts)
    plain = _numbers(PrefixCipher.cryptopan(random.randbytes(KEY_BYTES)).forward(hosts))
    order = np.array(random.sample(range(len(hosts)), len(hosts)))
    leakage = np.empty((len(cells), len(METHODS), len(MEASURES)))
    for bits in sorted({cell[1] for cell in cells}):
        most = max(views for _, length, views in cells if length == bits)
        one, two = _views(hosts, bits, 1, 2, random), _views(hosts, bits, 2, most, random)
        # One host of each group, the groups in random order.
        members = order[np.unique(real[order] >> 32 - bits, return_index=True)[1]]
        members = members[random.sample(range(len(members)), len(members))]
        for row, (percent, length, views) in enumerate(cells):
            if length == bits:
                known = members[: math.ceil(percent * len(members) / 100)]
                attacked = [_attack_view(real, view, known, bits) for view in two[:views]]
                leakage[row] = (
                    _attack_cryptopan(real, plain, known, bits),
                    _attack_view(real, one[-1], known, bits),
                    np.mean([shares for shares in attacked if shares is not None], axis=0),
                    attacked[0],
                )
    return leakage


def _numbers(addresses: Addresses) -> Numbers:
    return sort_keys(addresses).astype(np.int64)


def _views(hosts: Addresses, bits: int, scheme: int, count: int, random: Random) -> list[Numbers]:
    """Each host's pseudonym in the views of one bundle. The first is the real view."""
    settings = Settings(scheme, count, {IPV4: bits, IPV6: 64}, random.randbytes(SEED_BYTES))
    real_view = migrate(hosts, bits, random.randbytes(KEY_BYTES), random)[1]
    seed = Shuffles({IPV4: real_view, IPV6: np.empty((0, IPV6), np.uint8)}, settings).seed(1)
    shuffles = Shuffles(seed, settings)
    return [_numbers(shuffles.view(number)[IPV4]) for number in range(1, count + 1)]


def _attack_cryptopan(real: Numbers, seen: Numbers, known: Numbers, bits: int) -> list[float]:
    # Sharing all but a prefix's last bit with a known host is enough to learn that bit too.
    return [_share_right(real, seen, known, length - 1, length) for length in (8, bits)]


def _attack_view(real: Numbers, seen: Numbers, known: Numbers, bits: int) -> list[float] | None:
    """None if the view puts two known hosts in one group, which shows that it is a fake."""
    if len(np.unique(seen[known] >> 32 - bits)) < len(known):
        return None
    return [_share_right(real, seen, known, bits, length) for length in (8, bits)]


def _share_right(real: Numbers, seen: Numbers, known: Numbers, near: int, length: int) -> float:
    """Undo a known host's flips on those that share `near` bits with it; score `length` bits."""
    blocks = seen >> 32 - near
    known = known[np.argsort(blocks[known])]
    nearest = known[np.searchsorted(blocks[known], blocks).clip(max=len(known) - 1)]
    guess = seen ^ seen[nearest] ^ real[nearest]
    right = (blocks[nearest] == blocks) & ((guess ^ real) >> 32 - length == 0)
    return (int(right.sum()) - len(known)) / max(len(real) - len(known), 1)
