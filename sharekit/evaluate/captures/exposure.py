"""How many hosts' real networks follow from recognizing a few hosts by their traffic.

Someone who knows a host's real address and its pseudonym knows which bits were flipped, and applies
the same flips to the pseudonyms near it. The expected result has a closed form.
"""

from collections.abc import Sequence

import numpy as np

from sharekit.evaluate.captures.replacements import Pairs
from sharekit.ingest.hosts.addresses import IPV4, IPV6, prefix_mask, sort_keys

KNOWN_SHARES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
# The lengths of the prefixes whose exposure is reported, widest network first.
LEVELS = {IPV4: (8, 16, 24), IPV6: (32, 48, 64)}


def exposed_shares(
    hosts: Pairs, bits: int, group_bits: int, known_shares: Sequence[float] = KNOWN_SHARES
) -> list[float]:
    """The share of the other hosts whose first `bits` are learned, for each share of known hosts.

    Flips carry over only inside a group of `group_bits`, which is 0 if all prefixes are preserved.
    """
    # The flip of a prefix's last bit depends only on the bits before it.
    near = hosts.released & prefix_mask(hosts.width, max(bits - 1, group_bits))
    flips = (hosts.real ^ hosts.released) & prefix_mask(hosts.width, bits)
    sizes = np.unique(sort_keys(np.hstack([near, flips])), return_counts=True)[1]
    return [float(sizes @ (1 - (1 - known) ** (sizes - 1)) / len(hosts)) for known in known_shares]


def under_cryptopan(hosts: Pairs, bits: int) -> list[float]:
    """Every key gives the same figures, as it keeps the tree of prefixes."""
    return exposed_shares(Pairs(hosts.real, hosts.real), bits, 0)
