"""Measure why key migration does not iterate Crypto-PAn. It takes about a minute.

    python -m benchmarks.quality.iterated_cryptopan

In the iterated design, a group's prefix is zeroed and one key is applied c times to its hosts,
where c is the group's key index, from 1 to d.
"""

import hmac
import statistics
import time
from random import Random

import numpy as np

from sharekit.anonymize.cryptopan import BlockCipher, PrefixCipher
from sharekit.anonymize.migration import migrate
from sharekit.ingest.hosts.addresses import from_bytes, prefix_mask

KEYS = 100
LONGEST_ORBIT = 8192
GROUPS = {8: 100, 16: 1000, 24: 1000}


def orbit(cipher: PrefixCipher, bits: int, limit: int) -> list[bytes]:
    """The prefixes that key indices 1, 2, ... give, until they repeat."""
    mask, prefix, seen = prefix_mask(4, bits), np.zeros((1, 4), np.uint8), []
    while len(seen) < limit and (not seen or prefix.any()):
        prefix = cipher.forward(prefix) & mask
        seen.append(prefix.tobytes())
    return seen


def cycles(random: Random) -> None:
    print("| Prefix bits | Groups | Median distinct prefixes | Keys that merge groups |")
    print("|---|---|---|---|")
    for bits, groups in GROUPS.items():
        ciphers = (PrefixCipher.cryptopan(random.randbytes(32)) for _ in range(KEYS))
        lengths = [len(orbit(cipher, bits, LONGEST_ORBIT)) for cipher in ciphers]
        merging = sum(length < groups for length in lengths) / KEYS
        print(f"| {bits} | {groups:,} | {statistics.median(lengths):,.0f} | {merging:.0%} |")


def unwinding(random: Random, groups: int = 200) -> None:
    """Whoever holds the key reads each group's index off the orbit, and reverses that often."""
    recovered = 0
    for _ in range(KEYS):
        cipher = PrefixCipher.cryptopan(random.randbytes(32))
        real = from_bytes(random.randbytes(4 * groups), 4) & ~prefix_mask(4, 24)
        shown = real.copy()
        for step in range(groups):
            shown[step:] = cipher.forward(shown[step:])
        index_of = {prefix: c for c, prefix in enumerate(orbit(cipher, 24, groups), 1)}
        indices = np.array([index_of[row.tobytes()] for row in shown & prefix_mask(4, 24)])
        for step in range(groups):
            shown[indices > step] = cipher.reverse(shown[indices > step])
        recovered += int((shown == real).all(axis=1).sum())
    print(f"\nHost octets recovered by a holder of the key: {recovered / KEYS / groups:.1%}")


def padding(random: Random, keys: int = 20_000) -> None:
    for make in (PrefixCipher.cryptopan, PrefixCipher.with_independent_flips):
        hosts = (from_bytes(random.randbytes(4), 4) for _ in range(keys))
        same = sum((make(random.randbytes(32)).forward(h, 24) == h).all() for h in hosts)
        print(f"Host octets unchanged, {make.__name__}: {same / keys:.2%} (ideal: {1 / 256:.2%})")


def cost(random: Random, groups: int = 100_000) -> None:
    key, blocks = random.randbytes(32), np.zeros((8, 16), np.uint8)
    start = time.process_time()
    for index in range(groups):
        BlockCipher(hmac.digest(key, index.to_bytes(4), "sha256")[:16]).encrypt(blocks)
    middle = time.process_time()
    migrate(
        ((np.arange(groups) + 2**16) << 8).astype(">u4")[:, None].view(np.uint8), 24, key, random
    )
    print(f"{groups:,} groups, an AES key for each: {middle - start:.2f} CPU s")
    print(f"{groups:,} groups, the whole migration: {time.process_time() - middle:.2f} CPU s")


if __name__ == "__main__":
    for measure in (cycles, unwinding, padding, cost):
        measure(Random(0))
