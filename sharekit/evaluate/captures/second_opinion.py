"""Read a sample with scapy, which shares no code with the dissector that wrote the release."""

import importlib
import ipaddress
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from sharekit.evaluate.captures.replacements import telling
from sharekit.evaluate.captures.residue import distinctive
from sharekit.evaluate.captures.sample import Frame
from sharekit.ingest.hosts.addresses import MAC, from_bytes

_PROTOCOLS = {
    "layers": "l2 inet inet6 dot11 ppp ipsec sctp vxlan l2tp dns llmnr dhcp dhcp6 netbios ntp",
    "contrib": "mpls gtp geneve erspan",
}
_NAME_FIELDS = ("qname", "rrname")


@dataclass
class Opinion:
    packets: int = 0
    real_addresses: set[bytes] = field(default_factory=set)
    real_names: set[bytes] = field(default_factory=set)
    surviving_addresses: set[bytes] = field(default_factory=set)
    surviving_names: set[bytes] = field(default_factory=set)


def second_opinion(pairs: Sequence[tuple[Frame, Frame]]) -> Opinion:
    """What scapy finds in an original packet, and finds again in its release."""
    opinion = Opinion()
    with _quiet():
        for package, modules in _PROTOCOLS.items():
            for module in modules.split():
                importlib.import_module(f"scapy.{package}.{module}")
        for real, released in pairs:
            old, new = _read(*real), _read(*released)
            if old is None or new is None:
                continue
            opinion.packets += 1
            opinion.real_addresses |= old[0]
            opinion.real_names |= old[1]
            opinion.surviving_addresses |= {
                address
                for address in old[0]
                if address in new[0] or _stays_in_place(address, real[1], released[1])
            }
            opinion.surviving_names |= old[1] & new[1]
    return opinion


def _stays_in_place(address: bytes, real: bytes, released: bytes) -> bool:
    at = released.find(address)
    stays = at >= 0 and real.startswith(address, at)
    return stays and bool(distinctive(from_bytes(address, len(address)))[0])


def _read(link_type: int, data: bytes) -> tuple[set[bytes], set[bytes]] | None:
    """A frame's addresses and names, or None if scapy cannot read it."""
    from scapy.config import conf

    if not data:
        return set(), set()
    try:
        values = list(_values(conf.l2types.num2layer[link_type](data)))
    except Exception:  # scapy's layers raise whatever a cut or damaged packet makes them.
        return None
    names = {value for name, value in values if name in _NAME_FIELDS and isinstance(value, bytes)}
    texts = {value for _, value in values if isinstance(value, str)}
    # A field that the packet's end cuts off can show a default, which is not in the packet.
    addresses = {address for address in map(_packed, texts) if address and address in data}
    return {a for a in addresses if telling(from_bytes(a, len(a)))[0]}, names - {b"", b"."}


def _values(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _values(item, name)
    elif hasattr(value, "iterpayloads"):
        for layer in value.iterpayloads():
            for field_name, item in layer.fields.items():
                yield from _values(item, field_name)
    elif "mask" not in name:
        yield name, value


def _packed(text: str) -> bytes | None:
    try:
        if len(text) == 3 * MAC - 1 and text[2::3] == ":::::":
            return bytes.fromhex(text.replace(":", ""))
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    is_netmask = address.version == 4 and address.packed[0] in (0, 255)
    return None if is_netmask else address.packed


@contextmanager
def _quiet() -> Iterator[None]:
    disabled = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(disabled)
