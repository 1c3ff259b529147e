"""Addresses as a table's cells spell them."""

import re
import socket
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sharekit.ingest import patterns
from sharekit.ingest.hosts.addresses import (
    IPV4,
    IPV6,
    MAC,
    Addresses,
    Selection,
    from_bytes,
    sort_keys,
    to_text,
)

# Smaller whole numbers lie in 0.0.0.0/8, and are common as counts.
LEAST_ADDRESS = 1 << 24
_PORT = r":[0-9]{1,5}"
_OCTETS = pa.array(map(str, range(256)))
_IPV6 = re.compile(rf"\[([0-9a-fA-F:.]+)\]((?:{_PORT})?)|([0-9a-fA-F:.]+)")


@dataclass(frozen=True)
class AddressCells:
    """The cells that spell an address in one way."""

    chosen: Selection
    addresses: Addresses
    are_integers: bool = False
    ports: pa.StringArray | None = None
    """What follows each address: a colon and a port, or nothing."""

    def spell(self, addresses: Addresses) -> pa.StringArray:
        """Other addresses, in these cells' way."""
        width = addresses.shape[1]
        if self.are_integers:
            return pa.array(sort_keys(addresses)).cast(pa.string())
        if width == MAC:
            return pa.array([row.tobytes().hex(":") for row in addresses], pa.string())
        if width == IPV4:
            octets = (_OCTETS.take(column) for column in addresses.T)
            texts = pc.binary_join_element_wise(*octets, ".")
        else:
            texts = pa.array(list(map(to_text, addresses)), pa.string())
            bracketed = pc.binary_join_element_wise("[", texts, "]", "")
            texts = pc.if_else(pc.equal(self.ports, ""), texts, bracketed)
        return texts if self.ports is None else pc.binary_join_element_wise(texts, self.ports, "")


def read_addresses(texts: pa.StringArray, *, integers: bool) -> Iterator[AddressCells]:
    """Takes texts without padding. With `integers`, one of 32 bits is an IPv4 address."""
    dotted = patterns.matches(texts, f"{patterns.IPV4}(?:{_PORT})?")
    if dotted.any():
        some = texts.filter(dotted)
        ports = None
        if pc.match_substring(some, ":").true_count:
            ports = pc.replace_substring_regex(some, "^[^:]*", "")
            some = pc.replace_substring_regex(some, ":.*", "")
        octets = pc.split_pattern(some, ".").flatten().cast(pa.uint8()).to_numpy()
        yield AddressCells(dotted, octets.reshape(-1, IPV4), ports=ports)
    if dotted.all():
        return
    if integers and (whole := patterns.matches(texts, r"[0-9]{1,10}(?:\.0+)?")).any():
        values = texts.filter(whole).cast(pa.float64()).to_numpy()
        whole[whole] = fit = values < 2**32
        rows = from_bytes(values[fit].astype(">u4").tobytes(), IPV4)
        yield AddressCells(whole, rows, are_integers=True)
    if (macs := patterns.matches(texts, patterns.MAC)).any():
        digits = pc.replace_substring_regex(texts.filter(macs), "[:.-]", "").to_pylist()
        yield AddressCells(macs, from_bytes(bytes.fromhex("".join(digits)), MAC))
    colons = patterns.found(texts, ":.*:") & ~macs
    found = list(map(_read_ipv6, texts.filter(colons).to_pylist()))
    colons[colons] = [bool(address) for address, _ in found]
    if colons.any():
        ports = pa.array([port for address, port in found if address], pa.string())
        rows = from_bytes(b"".join(address for address, _ in found), IPV6)
        yield AddressCells(colons, rows, ports=ports)


def ipv4_numbers(texts: pa.StringArray) -> NDArray[np.int64]:
    """Each cell's IPv4 address as a number, or 0."""
    numbers = np.zeros(len(texts), np.int64)
    for cells in read_addresses(patterns.stripped(texts), integers=True):
        if cells.addresses.shape[1] == IPV4:
            numbers[cells.chosen] = sort_keys(cells.addresses)
    return numbers


def echo_addresses(
    texts: pa.StringArray, rows: NDArray[np.integer], addresses: Iterable[NDArray[np.int64]]
) -> Selection:
    """The rows whose whole number is one of that row's `addresses`, or the next.

    Mirai numbers a probe with its target's address, and the reply adds one to that.
    """
    echoes = np.zeros(len(rows), bool)
    whole = pc.binary_length(texts).to_numpy() >= len(str(LEAST_ADDRESS))
    if whole.any():
        whole[whole] = patterns.matches(texts.filter(whole), r" *[0-9]{8,10}(?:\.0+)? *")
    if whole.any():
        numbers = np.zeros(len(texts), np.int64)
        numbers[whole] = pc.utf8_trim(texts.filter(whole), " ").cast(pa.float64()).to_numpy()
        for address in addresses:
            echoes |= (address >= LEAST_ADDRESS) & ((numbers[rows] - address) >> 1 == 0)
    return echoes


def _read_ipv6(text: str) -> tuple[bytes, str]:
    with suppress(OSError):
        if match := _IPV6.fullmatch(text):
            return socket.inet_pton(socket.AF_INET6, match[1] or match[3]), match[2] or ""
    return b"", ""
