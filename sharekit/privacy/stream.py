"""Randomness for noise and batch sampling: ChaCha20, keyed by the operating system."""

import math
import secrets

import numpy as np
from numpy.typing import NDArray

# ChaCha20's block counter covers 256 GiB; a new key is drawn long before that.
_BYTES_PER_KEY = 1 << 32


class SecureStream:
    def __init__(self, *, _key: bytes | None = None) -> None:
        self._rekey(_key or secrets.token_bytes(32))

    def uniform(self, count: int) -> NDArray[np.float64]:
        """Uniform on the open interval (0, 1), symmetric about one half."""
        top_bits: NDArray[np.int64] = (self._words(count) >> np.uint64(12)).view("<i8")
        return (top_bits + 0.5) * 2.0**-52

    def normal(self, count: int) -> NDArray[np.float64]:
        from scipy.special import ndtri

        noise: NDArray[np.float64] = ndtri(self.uniform(count))
        return noise

    def below(self, bounds: NDArray[np.int64]) -> NDArray[np.int64]:
        """For each positive bound, an exactly uniform integer from zero up to but excluding it."""
        limits = bounds.astype(np.uint64)
        words = self._words(len(limits))
        remainders = words % limits
        drawn: NDArray[np.int64] = remainders.view(np.int64)
        # A word in the last, incomplete run of `limit` values would favour small remainders.
        biased = np.flatnonzero(words - remainders > -limits)
        if len(biased):
            drawn[biased] = self.below(bounds[biased])
        return drawn

    def poisson_sample(self, population: int, rate: float) -> NDArray[np.int64]:
        """Ascending indices, each included independently with probability `rate`.

        The gaps between such indices are geometric, so the cost follows the sample's size.
        """
        if rate >= 1:
            return np.arange(population)
        block = math.ceil(population * rate) + 16
        picks = [np.array([-1])]
        while picks[-1][-1] < population:
            gaps = np.minimum(np.log(self.uniform(block)) / math.log1p(-rate), population)
            picks.append(picks[-1][-1] + np.cumsum(gaps.astype(np.int64) + 1))
        indices = np.concatenate(picks)[1:]
        return indices[indices < population]

    def _words(self, count: int) -> NDArray[np.uint64]:
        if self._bytes_drawn > _BYTES_PER_KEY:
            self._rekey(self._cipher.update(bytes(32)))
        self._bytes_drawn += 8 * count
        return np.frombuffer(self._cipher.update(bytes(8 * count)), dtype="<u8")

    def _rekey(self, key: bytes) -> None:
        # Commands that draw no noise name this class too, and need neither library.
        from cryptography.hazmat.primitives.ciphers import Cipher, algorithms

        self._cipher = Cipher(algorithms.ChaCha20(key, bytes(16)), mode=None).encryptor()
        self._bytes_drawn = 0
