"""One-way stand-ins for ids, alike under one key so that logs can still be joined."""

import hashlib
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sharekit.anonymize.cryptopan import BLOCK_BYTES, BlockCipher
from sharekit.anonymize.keys import derive
from sharekit.ingest.capture.octets import Bytes

_TOKEN_BYTES, _LONGEST_ID = 9, 64
_MEMBER = re.compile(r'[^,\[\]"]+')


class Tokens:
    def __init__(self, key: bytes) -> None:
        self._cipher = BlockCipher(derive(key, "record ids"))

    def __call__(self, texts: pa.StringArray) -> pa.StringArray:
        """A cell that is a list gets a token for each member."""
        tokens = self._tokens(texts)
        are_lists = np.asarray(pc.or_(*(pc.match_substring(texts, mark) for mark in ',"')))
        if not are_lists.any():
            return tokens
        lists = texts.filter(are_lists).to_pylist()
        members = pa.array(_MEMBER.findall(",".join(lists)), pa.string())
        each = iter(self._tokens(members).to_pylist())
        new = pa.array([_MEMBER.sub(lambda _: next(each), text) for text in lists], pa.string())
        return pc.replace_with_mask(tokens, are_lists, new)

    def _tokens(self, texts: pa.StringArray) -> pa.StringArray:
        digests = self._digests(texts.cast(pa.binary()))
        spelled = pa.py_buffer(digests[:, :_TOKEN_BYTES].tobytes().hex().encode())
        digits = pa.Array.from_buffers(pa.binary(2 * _TOKEN_BYTES), len(texts), [None, spelled])
        tokens = pc.binary_join_element_wise("x", digits.cast(pa.string()), "")
        are_numbers = pc.utf8_is_digit(texts)
        if not are_numbers.true_count:
            return tokens
        # A column of numbers stays one, exact even as floating point.
        numbers = pa.array(digests.view("<u8")[:, 0] % 10**15).cast(pa.string())
        return pc.if_else(are_numbers, numbers, tokens)

    def _digests(self, ids: pa.BinaryArray) -> Bytes:
        """AES-CBC-MAC of each id with its length in front, a whole column at a time."""
        lengths = pc.binary_length(ids).to_numpy()
        state = np.zeros((len(ids), BLOCK_BYTES), np.uint8)
        state.view("<u8")[:, 0] = lengths
        state = self._cipher.encrypt(state)
        if (long := lengths > _LONGEST_ID).any():  # One long cell must not slow all the others.
            hashes = [hashlib.sha256(own).digest() for own in ids.filter(long).to_pylist()]
            ids = pc.replace_with_mask(ids, long, pa.array(hashes, pa.binary()))
            lengths = pc.binary_length(ids).to_numpy()
        blocks = -(-int(lengths.max(initial=1)) // BLOCK_BYTES)
        padded = np.zeros((len(ids), blocks * BLOCK_BYTES), np.uint8)
        joined = pc.binary_join(pa.ListArray.from_arrays([0, len(ids)], ids), b"")[0].as_py()
        padded[np.arange(padded.shape[1]) < lengths[:, None]] = np.frombuffer(joined, np.uint8)
        for start in range(0, padded.shape[1], BLOCK_BYTES):
            following = self._cipher.encrypt(state ^ padded[:, start : start + BLOCK_BYTES])
            state = np.where((lengths > start)[:, None], following, state)
        return state
