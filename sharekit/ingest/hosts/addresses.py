"""Addresses as rows of bytes in network order, and the classes that decide how each is mapped."""

import enum
import functools
import ipaddress
import socket
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

# A family is known by its width in bytes.
IPV4, MAC, IPV6 = 4, 6, 16

Addresses = NDArray[np.uint8]
Selection = NDArray[np.bool_]
# Takes addresses of any one family, and returns as many.
AddressMap = Callable[[Addresses], Addresses]


class Class(enum.IntEnum):
    ORDINARY = 0
    FIXED = 1  # Means the same on every network, so it names nobody.
    MULTICAST = 2
    SOLICITED_NODE = 3
    LINK_LOCAL = 4


# A later entry overrides an earlier one.
NETWORKS = {
    IPV4: {
        Class.LINK_LOCAL: "169.254.0.0/16",
        Class.MULTICAST: "224.0.0.0/4",
        Class.FIXED: "0.0.0.0/32 127.0.0.0/8 255.255.255.255/32 224.0.0.0/23 239.255.255.250/32",
    },
    IPV6: {
        Class.LINK_LOCAL: "fe80::/10",
        Class.MULTICAST: "ff00::/8",
        Class.SOLICITED_NODE: "ff02::1:ff00:0/104",
        Class.FIXED: "::/127 ff02::/119 ff05::/119 ff02::1:0/125 ff05::1:0/125",
    },
}
# Zero, broadcast, the groups of IEEE 802.1 bridges, and Cisco's discovery and spanning tree.
_FIXED_MACS = {"000000000000": 48, "ffffffffffff": 48, "0180c2000000": 40, "01000ccccccc": 47}
# Mapped, compatible, NAT64, 6to4 and Teredo.
_EMBEDDING_IPV4 = "::ffff:0:0/96 ::/96 64:ff9b::/96 64:ff9b:1::/48 2002::/16 2001::/32"


def classify(addresses: Addresses) -> NDArray[np.uint8]:
    if addresses.shape[1] == MAC:
        classes = (addresses[:, 0] & 1) * np.uint8(Class.MULTICAST)
        for mac, bits in _FIXED_MACS.items():
            classes[_start_with(addresses, bytes.fromhex(mac), bits)] = Class.FIXED
        return classes
    classes = np.zeros(len(addresses), np.uint8)
    for address_class, networks in NETWORKS[addresses.shape[1]].items():
        classes[within(addresses, networks)] = address_class
    return classes


class AddressCounts(TypedDict):
    ipv4_addresses: int
    ipv6_addresses: int
    mac_addresses: int
    fixed_addresses: int  # Not among those above.


def count_addresses(found: Mapping[int, Addresses]) -> AddressCounts:
    """Takes the distinct addresses of all three families."""
    fixed = {width: int((classify(own) == Class.FIXED).sum()) for width, own in found.items()}
    return AddressCounts(
        ipv4_addresses=len(found[IPV4]) - fixed[IPV4],
        ipv6_addresses=len(found[IPV6]) - fixed[IPV6],
        mac_addresses=len(found[MAC]) - fixed[MAC],
        fixed_addresses=sum(fixed.values()),
    )


def embed_ipv4(addresses: Addresses) -> Selection:
    """Which addresses are IPv6 with an IPv4 address inside."""
    if addresses.shape[1] != IPV6:
        return np.zeros(len(addresses), np.bool_)
    isatap: Selection = (addresses[:, 8:12] & (0xFD, 0xFF, 0xFF, 0xFF) == (0, 0, 0x5E, 0xFE)).all(
        axis=1
    )
    return within(addresses, _EMBEDDING_IPV4) | isatap


def within(addresses: Addresses, networks: str) -> Selection:
    """Which addresses lie in any of the space-separated CIDR blocks."""
    found: Selection = _first_bytes(networks)[addresses[:, 0]]
    if found.any():
        blocks, some = _parse_networks(networks), addresses[found]
        found[found] = np.any([_start_with(some, start, bits) for start, bits in blocks], axis=0)
    return found


@functools.cache
def _first_bytes(networks: str) -> Selection:
    """Few addresses get past this test, which matters for files of a few packets."""
    found = np.zeros(256, np.bool_)
    for start, bits in _parse_networks(networks):
        found[start[0] : start[0] + (256 >> min(bits, 8))] = True
    return found


@functools.cache
def _parse_networks(networks: str) -> list[tuple[bytes, int]]:
    parsed = map(ipaddress.ip_network, networks.split())
    return [(network.network_address.packed, network.prefixlen) for network in parsed]


def _start_with(addresses: Addresses, start: bytes, bits: int) -> Selection:
    mask = prefix_mask(len(start), bits)
    found: Selection = addresses[:, 0] & mask[0] == start[0]
    if found.any():
        found[found] = (addresses[found] & mask == np.frombuffer(start, np.uint8)).all(axis=1)
    return found


@functools.cache
def prefix_mask(width: int, bits: int) -> Addresses:
    mask = np.packbits(np.arange(8 * width) < bits)
    mask.flags.writeable = False
    return mask


def sort_keys(addresses: Addresses) -> NDArray[Any]:
    """One value an address, which numpy orders and compares as the addresses themselves."""
    width = addresses.shape[1]
    rows = np.ascontiguousarray(addresses)
    return (
        rows.view(">u4")[:, 0].astype(np.uint32) if width == IPV4 else rows.view(f"S{width}")[:, 0]
    )


def distinct(addresses: Addresses) -> tuple[Addresses, NDArray[np.intp]]:
    """The distinct addresses in order of value, and where each given address is among them."""
    _, first, inverse = np.unique(sort_keys(addresses), return_index=True, return_inverse=True)
    return addresses[first], inverse


class Index:
    """Finds addresses in a list of distinct ones."""

    def __init__(self, addresses: Addresses) -> None:
        keys = sort_keys(addresses)
        self._order = np.argsort(keys)
        self._sorted = keys[self._order]

    def find(self, addresses: Addresses) -> tuple[NDArray[np.intp], Selection]:
        """The rows of the addresses that are in the list, and which ones those are."""
        keys = sort_keys(addresses)
        places = np.searchsorted(self._sorted, keys)
        found = places < len(self._sorted)
        found[found] = self._sorted[places[found]] == keys[found]
        return self._order[places[found]], found


def from_bytes(data: bytes, width: int) -> Addresses:
    return np.frombuffer(data, np.uint8).reshape(-1, width)


def from_text(texts: Iterable[str], width: int) -> Addresses:
    return from_bytes(b"".join(ipaddress.ip_address(text).packed for text in texts), width)


def to_text(address: Addresses) -> str:
    """One IP address, spelled as tshark and Zeek spell it."""
    family = socket.AF_INET if len(address) == IPV4 else socket.AF_INET6
    return socket.inet_ntop(family, address.tobytes())
