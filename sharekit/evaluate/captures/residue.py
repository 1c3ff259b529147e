"""Search what a release holds besides headers for real addresses, text and copied bytes."""

from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sharekit.evaluate.captures import chance
from sharekit.ingest.capture.octets import Bytes
from sharekit.ingest.hosts.addresses import Addresses, Index, Selection

SHORTEST_TEXT = 10
MOST_TEXTS = 1000
_LONGEST_TEXT = 60
_FILTER_BITS = 22
_PRINTABLE = np.array([chr(n).isalnum() or chr(n) in " ./_-:@" for n in range(128)] + [False] * 128)
# A safe release has no residue at all, so a match there needs less evidence than one in a header.
_RAREST = 1e-2


def distinctive(addresses: Addresses) -> Selection:
    """Leaves out the likes of 10.0.0.1, whose bytes turn up in any binary data."""
    found: Selection = ((addresses != 0) & (addresses != 0xFF)).sum(axis=1) >= 3
    return found


class ResidueSearch:
    def __init__(self, real: Mapping[int, Addresses]) -> None:
        self.size = self.copied = 0
        self.texts: dict[str, None] = {}
        self._sought = {width: found[distinctive(found)] for width, found in real.items()}
        self._indexes = {width: Index(found) for width, found in self._sought.items()}
        self._found = {width: np.zeros(len(found), bool) for width, found in self._sought.items()}
        # Marks the hashes of each address's last four bytes, with one bit for each family.
        self._filter = np.zeros(1 << _FILTER_BITS, np.uint8)
        for bit, found in enumerate(self._sought.values()):
            self._filter[_hashes(np.ascontiguousarray(found[:, -4:]).reshape(-1))[::4]] |= 1 << bit

    def search(self, residue: Bytes, source: Bytes) -> None:
        """`source` has the original's bytes from the same places."""
        filled = (residue != 0) & (residue != 0xFF)
        copied = filled & (residue == source)
        self.size += int(np.count_nonzero(filled))
        self.copied += int(np.count_nonzero(copied))
        marks = self._filter[_hashes(residue)]
        hits = np.flatnonzero(marks)
        for bit, (width, index) in enumerate(self._indexes.items()):
            starts = hits[marks[hits] >> bit & 1 == 1] + 4 - width
            if len(starts := starts[starts >= 0]):
                self._found[width][index.find(sliding_window_view(residue, width)[starts])[0]] = 1
        if len(self.texts) < MOST_TEXTS:
            self._find_texts(residue, (_PRINTABLE[residue] & copied).tobytes())

    def addresses(self, width: int) -> Addresses:
        """The real addresses found, unless that many bytes would match as many by chance."""
        sought = self._sought[width]
        found = sought[self._found[width]]
        expected = -len(sought) * np.expm1(-self.size / 256.0**width)
        return found if chance.too_many(len(found), expected, _RAREST) else found[:0]

    @property
    def text_may_be_chance(self) -> bool:
        expected = self.copied * float(_PRINTABLE.mean()) ** SHORTEST_TEXT
        return len(self.texts) < MOST_TEXTS and not chance.too_many(
            len(self.texts), expected, _RAREST
        )

    def _find_texts(self, residue: Bytes, is_text: bytes) -> None:
        stop = 0
        while len(self.texts) < MOST_TEXTS:
            if (start := is_text.find(b"\1" * SHORTEST_TEXT, stop)) < 0:
                return
            stop = is_text.find(b"\0", start) % (len(is_text) + 1)
            text = residue[start:stop][:_LONGEST_TEXT].tobytes().decode()
            if len(set(text)) > SHORTEST_TEXT // 2:
                self.texts[text] = None


def _hashes(data: Bytes) -> NDArray[np.uint32]:
    """Of the four bytes that start at each place."""
    words: NDArray[np.uint32] = np.ndarray(max(len(data) - 3, 0), "<u4", data.data, strides=(1,))
    return words * np.uint32(0x9E3779B1) >> np.uint32(32 - _FILTER_BITS)
