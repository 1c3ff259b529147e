"""Columns of integers, with what each stands for: the stuff of every table made from packets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sharekit.ingest.capture.octets import Integers


@dataclass(frozen=True)
class Numbers:
    """Never negative, and counted in the last decimal place."""

    values: Integers
    decimals: int = 0


@dataclass(frozen=True)
class Names:
    values: Integers
    names: Sequence[str]


@dataclass(frozen=True)
class Addresses:
    """An IP version and two 64-bit halves. IPv4 uses the lower half alone."""

    versions: Integers
    upper: Integers
    lower: Integers


Column = Numbers | Names | Addresses
Block = Mapping[str, Column]

_PROTOCOLS = {
    1: "icmp",
    2: "igmp",
    6: "tcp",
    17: "udp",
    47: "gre",
    50: "esp",
    58: "icmpv6",
    89: "ospf",
    132: "sctp",
}
PROTOCOL_NAMES = tuple(_PROTOCOLS.get(number, f"ip{number}") for number in range(256))


def microseconds(nanoseconds: Integers) -> Numbers:
    """Seconds to six places, which is all that a float can hold of today's date."""
    return Numbers(nanoseconds // 1_000, 6)
