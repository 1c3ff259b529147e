"""The public shuffles that turn one seed trace into N views. Owner and analyst both run this."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sharekit.anonymize.migration import in_pool
from sharekit.errors import InputError
from sharekit.ingest.hosts.addresses import (
    IPV4,
    IPV6,
    MAC,
    Addresses,
    Class,
    Index,
    classify,
    distinct,
    prefix_mask,
)

FAMILIES = (IPV4, IPV6)
SEED_BYTES = 32
MAX_VIEWS = 1000
_LABEL = b"sharekit views 1"
_LEAST_GROUPS_IN_STRATUM = 4
# Locally administered, so it claims no vendor. Nor do its third to fifth bytes, or Wireshark would
# take a pseudowire's control word for the start of a frame.
_CONSTANT_MAC = np.array([2, 0, 2, 0, 0, 0], np.uint8)

Numbers = NDArray[np.intp]


@dataclass(frozen=True)
class Settings:
    """Everything public about the views. None of it depends on which view is real."""

    scheme: int
    views: int
    prefix_bits: Mapping[int, int]
    seed: bytes


class Slots:
    """What trades places in one family: prefixes in Scheme I, and addresses in Scheme II.

    Every view has the same slots and strata, so they can be read off any of them.
    """

    def __init__(self, addresses: Addresses, scheme: int, prefix_bits: int) -> None:
        width = addresses.shape[1]
        self._addresses, self._pooled = addresses, in_pool(addresses)
        hosts, group_mask = addresses[self._pooled], prefix_mask(width, prefix_bits)
        self._mask = group_mask if scheme == 1 else prefix_mask(width, 8 * width)
        self.values, self._slot_of = distinct(hosts & self._mask)
        group_of = self._slot_of if scheme == 1 else distinct(hosts & group_mask)[1]
        self.group_sizes = np.bincount(group_of)
        self.group_strata = np.zeros_like(self.group_sizes)
        self.strata = np.zeros(len(self.values), np.intp)
        if scheme == 2:
            self.group_strata = _strata_by_size(self.group_sizes)
            self.strata[self._slot_of] = self.group_strata[group_of]

    def permutation(self, tags: NDArray[np.uint64]) -> Numbers:
        """In each stratum, the j-th slot goes to the one with the j-th smallest tag."""
        targets = np.empty(len(tags), np.intp)
        targets[np.argsort(self.strata, kind="stable")] = np.lexsort((tags, self.strata))
        return targets

    def move(self, permutation: Numbers) -> Addresses:
        moved = self._addresses.copy()
        moved[self._pooled] &= ~self._mask
        moved[self._pooled] |= self.values[permutation[self._slot_of]]
        return moved


def _strata_by_size(sizes: Numbers) -> Numbers:
    size_classes = np.frexp(sizes - 1)[1]  # The ceiling of log2, without rounding errors.
    strata = np.zeros_like(sizes)
    stratum = members = 0
    for size_class in np.unique(size_classes)[::-1]:
        chosen = size_classes == size_class
        strata[chosen] = stratum
        members += int(chosen.sum())
        if members >= _LEAST_GROUPS_IN_STRATUM:
            stratum, members = stratum + 1, 0
    return np.minimum(strata, max(stratum - 1, 0))


class Shuffles:
    """The shuffles over the distinct addresses of one view, or of the seed."""

    def __init__(self, addresses: Mapping[int, Addresses], settings: Settings) -> None:
        self._seed = settings.seed
        self.slots = {
            width: Slots(addresses[width], settings.scheme, settings.prefix_bits[width])
            for width in FAMILIES
        }

    @property
    def slot_count(self) -> int:
        return sum(len(slots.values) for slots in self.slots.values())

    def permutations(self, view: int) -> dict[int, Numbers]:
        # Library shuffles change between versions; SHAKE-256 does not.
        stream = hashlib.shake_256(_LABEL + self._seed + view.to_bytes(4))
        tags = np.frombuffer(stream.digest(8 * self.slot_count), ">u8").astype(np.uint64)
        by_family = np.split(tags, [len(self.slots[IPV4].values)])
        return {w: self.slots[w].permutation(t) for w, t in zip(FAMILIES, by_family, strict=True)}

    def view(self, view: int) -> dict[int, Addresses]:
        """Given the seed's addresses, what each becomes in a view."""
        return {w: self.slots[w].move(p) for w, p in self.permutations(view).items()}

    def seed(self, real_view: int) -> dict[int, Addresses]:
        """Given the real view's addresses, what each must be in the seed."""
        return {
            w: self.slots[w].move(np.argsort(p)) for w, p in self.permutations(real_view).items()
        }


class ViewMap:
    """An address map that looks up a survey's addresses, and makes MACs constant."""

    def __init__(
        self, surveyed: Mapping[int, Index], targets: Mapping[int, Addresses], source: object
    ) -> None:
        self._surveyed, self._targets, self._source = surveyed, targets, source
        self._met = {width: np.zeros(len(own), np.bool_) for width, own in targets.items()}

    def __call__(self, addresses: Addresses) -> Addresses:
        width = addresses.shape[1]
        if width == MAC:
            constant = _CONSTANT_MAC | addresses & np.array([1, 0, 0, 0, 0, 0], np.uint8)
            return np.where((classify(addresses) == Class.FIXED)[:, None], addresses, constant)
        rows, found = self._surveyed[width].find(addresses)
        if not found.all():
            raise self._changed()
        self._met[width][rows] = True
        return self._targets[width][rows]

    def check_all_met(self) -> None:
        """A missing address would change the slots, and with them every view."""
        if not all(met.all() for met in self._met.values()):
            raise self._changed()

    def _changed(self) -> InputError:
        return InputError(
            f"{self._source} changed while it was being read; try again once it is complete"
        )
