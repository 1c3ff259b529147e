"""Prefix-preserving encryption of addresses (Xu, Fan, Ammar and Moon, 2002), a batch at a time."""

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from sharekit.ingest.hosts.addresses import Addresses

BLOCK_BYTES = 16
_BLOCKS_PER_CALL = 1 << 15  # Keeps the work in the processor's cache.

# Row i has the first i bits of a block set.
_FIRST_BITS = np.packbits(np.tri(129, 128, -1, np.uint8), axis=1)
_BIT = _FIRST_BITS[1:] ^ _FIRST_BITS[:-1]


class BlockCipher:
    """AES as a pseudorandom function of single blocks."""

    def __init__(self, key: bytes) -> None:
        self._encryptor = Cipher(algorithms.AES(key), modes.ECB()).encryptor()

    def encrypt(self, blocks: Addresses) -> Addresses:
        """Encrypt each run of 16 bytes."""
        out = np.empty(blocks.size + BLOCK_BYTES - 1, np.uint8)
        self._encryptor.update_into(np.ascontiguousarray(blocks).reshape(-1).data, out.data)
        return out[: blocks.size].reshape(blocks.shape)


class PrefixCipher:
    """Flips each bit of an address by the top bit of AES(the bits before it, padding).

    Two addresses that share exactly n leading bits therefore still do afterwards. Bits before
    `first_bit` are left as they are, but still decide the flips.
    """

    def __init__(self, cipher: BlockCipher, padding: Addresses) -> None:
        self._cipher = cipher
        self._masks = _FIRST_BITS[:-1].view(np.uint64)
        self._padding = (padding & ~_FIRST_BITS[:-1]).view(np.uint64)

    @classmethod
    def cryptopan(cls, key: bytes) -> "PrefixCipher":
        """Standard Crypto-PAn: the key's first half encrypts its second half into the padding."""
        cipher = BlockCipher(key[:BLOCK_BYTES])
        return cls(cipher, cipher.encrypt(np.frombuffer(key[BLOCK_BYTES:], np.uint8)))

    @classmethod
    def with_independent_flips(cls, key: bytes) -> "PrefixCipher":
        """Pads with a one and then zeros, so that no two bits are flipped by the same block.

        Standard padding repeats a block whenever an address bit equals the padding's bit.
        """
        return cls(BlockCipher(key[:BLOCK_BYTES]), _BIT)

    def forward(self, addresses: Addresses, first_bit: int = 0) -> Addresses:
        count, bits = len(addresses), 8 * addresses.shape[1]
        flips = np.zeros((count, bits), np.uint8)
        step = _BLOCKS_PER_CALL // bits
        for start in range(0, count, step):
            rows = slice(start, start + step)
            flips[rows, first_bit:] = self._flips(addresses[rows], first_bit, bits)
        return addresses ^ np.packbits(flips, axis=1)

    def reverse(self, pseudonyms: Addresses, first_bit: int = 0) -> Addresses:
        addresses = pseudonyms.copy()
        for start in range(0, len(addresses), _BLOCKS_PER_CALL):
            rows = addresses[start : start + _BLOCKS_PER_CALL]
            for bit in range(first_bit, 8 * addresses.shape[1]):
                rows[:, bit // 8] ^= self._flips(rows, bit, bit + 1)[:, 0] << (7 - bit % 8)
        return addresses

    def _flips(self, addresses: Addresses, first_bit: int, stop_bit: int) -> Addresses:
        wide = np.zeros((len(addresses), BLOCK_BYTES), np.uint8)
        wide[:, : addresses.shape[1]] = addresses
        blocks = np.tile(wide.view(np.uint64), (1, stop_bit - first_bit))
        blocks &= self._masks[first_bit:stop_bit].reshape(-1)
        blocks |= self._padding[first_bit:stop_bit].reshape(-1)
        return self._cipher.encrypt(blocks.view(np.uint8))[:, ::BLOCK_BYTES] >> np.uint8(7)
