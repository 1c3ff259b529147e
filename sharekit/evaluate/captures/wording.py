"""Numbers and lists as the findings spell them."""

from collections.abc import Iterable

from sharekit.ingest.hosts.addresses import IPV4, IPV6, MAC, Addresses, to_text

FAMILIES = {IPV4: "IPv4", IPV6: "IPv6", MAC: "MAC"}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.995 <= share < 1:
        return "over 99%"
    return f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def spelled(address: Addresses) -> str:
    return address.tobytes().hex(":") if len(address) == MAC else to_text(address)
