"""Keep pseudonyms once they are worked out: looking one up is several times faster."""

import numpy as np

from sharekit.ingest.hosts.addresses import IPV4, IPV6, MAC, Addresses, AddressMap
from sharekit.ingest.hosts.numbering import AddressTable


class Pseudonyms:
    """A growing array whose rows line up with an AddressTable's."""

    def __init__(self, width: int) -> None:
        self.rows = self._room = np.empty((0, width), np.uint8)

    def extend(self, new: Addresses) -> None:
        known, total = len(self.rows), len(self.rows) + len(new)
        if total > len(self._room):
            self._room = np.empty((2 * total, new.shape[1]), np.uint8)
            self._room[:known] = self.rows
        self._room[known:total] = new
        self.rows = self._room[:total]


class RememberedMap:
    """For the files of one job, which mostly have the same hosts."""

    def __init__(self, pseudonyms: AddressMap) -> None:
        self._pseudonyms = pseudonyms
        self._known = {w: (AddressTable(w), Pseudonyms(w)) for w in (IPV4, IPV6, MAC)}

    def __call__(self, addresses: Addresses) -> Addresses:
        table, known = self._known[addresses.shape[1]]
        numbers = table.add(addresses)
        if len(table) > len(known.rows):
            known.extend(self._pseudonyms(table.addresses[len(known.rows) :]))
        return known.rows.take(numbers, axis=0)
