"""What happens to each kind of field, as tables that the kernels apply."""

from dataclasses import dataclass

import numpy as np

from sharekit.ingest.capture import headers
from sharekit.ingest.capture.headers import Role
from sharekit.ingest.capture.octets import Bytes, Integers

# Lists of places in a stripped batch that later stages visit. The first seven hold one position
# an entry; the others hold rows, whose columns `strip` describes.
(
    IPV4_SITES,
    IPV6_SITES,
    MAC_SITES,
    INVERTED_SITES,
    ID_SITES,
    HOPS_SITES,
    IPV4_HEADERS,
    CHECKSUMS,
    GROUP_MACS,
    SOLICITATIONS,
    TRANSPORTS,
    ECHOES,
    SCAN_IDS,
) = range(13)
LISTS = 13

# Not zero, because MPLS labels below 16 and VLAN 0 have meanings of their own.
CONSTANT_CIRCUIT = 16

# A header's mask is its bits to keep, then its bits to set.
MASK_BYTES = headers.LARGEST_LAYOUT
_MOST_SITES = 4


@dataclass(frozen=True)
class Policy:
    keep_payload: bool = False
    strict: bool = False
    # VLAN, tunnel and interface ids tie hosts to their subnets, even as pseudonyms.
    constant_circuits: bool = False

    def masks(self) -> Bytes:
        """For each header, the bits copied from the input, then the bits set to one."""
        masks = np.zeros((len(headers.LAYOUTS), 2, 8 * MASK_BYTES), np.uint8)
        for layout, (copied, constant) in zip(headers.LAYOUTS, masks, strict=True):
            for _, first, bits, role in layout.fields:
                if role is Role.CIRCUIT and self.constant_circuits:
                    constant[first + bits - CONSTANT_CIRCUIT.bit_length()] = 1
                elif role is Role.FILLED:
                    constant[first : first + bits] = 1
                elif role not in self._blanked:
                    copied[first : first + bits] = 1
        return np.packbits(masks)

    def sites(self) -> Integers:
        """For each header, rows of (list, start, stop), ended by a row whose list is -1."""
        sites = np.full((len(headers.LAYOUTS), _MOST_SITES + 1, 3), -1, np.int64)
        visits = self._visits
        for layout, rows in zip(headers.LAYOUTS, sites, strict=True):
            found = [
                (site_list, first // 8, (first + bits) // 8)
                for _, first, bits, role in layout.fields
                for site_list in visits.get(role, ())
            ]
            if found:
                rows[:_MOST_SITES][: len(found)] = found
        return sites

    @property
    def _blanked(self) -> tuple[Role, ...]:
        # An old checksum gives away the sum of the cut payload and of the real addresses.
        return (Role.OPAQUE, Role.CHECKSUM, *([Role.MARK] if self.strict else []))

    @property
    def _visits(self) -> dict[Role, tuple[int, ...]]:
        visits: dict[Role, tuple[int, ...]] = {
            Role.MAC: (MAC_SITES,),
            Role.IPV4: (IPV4_SITES,),
            Role.IPV6: (IPV6_SITES,),
            Role.INVERTED_IPV4: (IPV4_SITES, INVERTED_SITES),
        }
        if self.strict:
            visits[Role.ID], visits[Role.HOPS] = (ID_SITES,), (HOPS_SITES,)
        return visits
