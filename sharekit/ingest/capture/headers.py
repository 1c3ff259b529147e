"""Every header that the dissector knows, field by field.

A field is written `name:bits`, or `name:bits:role` unless it is plain. Each constant is an index
into LAYOUTS. Whatever a header holds beyond its listed fields is opaque.
"""

import enum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Role(enum.Enum):
    """What a field says about who was on the network."""

    PLAIN = "plain"
    OPAQUE = "opaque"  # Reserved, secret or not understood.
    CHECKSUM = "checksum"
    MAC = "mac"
    IPV4 = "ipv4"
    IPV6 = "ipv6"
    INVERTED_IPV4 = "inverted4"  # Teredo stores an address with every bit flipped.
    CIRCUIT = "circuit"  # Names a VLAN, tunnel, session or interface.
    ID = "id"  # Sixteen bits that match packets to each other.
    MARK = "mark"  # A counter or label that its sender could recognize.
    HOPS = "hops"
    FILLED = "filled"  # Replaced by ones.


class Field(NamedTuple):
    name: str
    first_bit: int
    bits: int
    role: Role


class Layout(NamedTuple):
    protocol: str
    fields: tuple[Field, ...]
    size: int


LAYOUTS: list[Layout] = []


def _declare(protocol: str, *lines: str) -> int:
    fields, position = [], 0
    for text in " ".join(lines).split():
        name, bits, role = [*text.split(":"), "plain"][:3]
        fields.append(Field(name, position, int(bits), Role(role)))
        position += int(bits)
    LAYOUTS.append(Layout(protocol, tuple(fields), position // 8))
    return len(LAYOUTS) - 1


NONE = _declare("")

ETHERNET = _declare("Ethernet", "destination:48:mac source:48:mac type:16")
LOOPBACK = _declare("loopback", "family:32")
LOOPBACK_TYPED = _declare("loopback", "pad:16:opaque type:16")
SLL = _declare("SLL", "direction:16 device:16 length:16 source:48:mac pad:16:opaque type:16")
SLL_NO_MAC = _declare("SLL", "direction:16 device:16 length:16 source:64:opaque type:16")
_SLL2 = "type:16 reserved:16:opaque interface:32:circuit device:16 direction:8 length:8"
SLL2 = _declare("SLL2", _SLL2, "source:48:mac pad:16:opaque")
SLL2_NO_MAC = _declare("SLL2", _SLL2, "source:64:opaque")
RADIOTAP = _declare("radiotap", "version:8 pad:8:opaque length:16 present:32:opaque")
_WLAN = "control:16 duration:16 address1:48:mac"
_WLAN_THREE = f"{_WLAN} address2:48:mac address3:48:mac sequence:16:mark"
WLAN_ONE_ADDRESS = _declare("802.11", _WLAN)
WLAN_TWO_ADDRESSES = _declare("802.11", _WLAN, "address2:48:mac")
WLAN = _declare("802.11", _WLAN_THREE)
WLAN_QOS = _declare("802.11", _WLAN_THREE, "qos:16")
WLAN_BRIDGED = _declare("802.11", _WLAN_THREE, "address4:48:mac")
WLAN_BRIDGED_QOS = _declare("802.11", _WLAN_THREE, "address4:48:mac qos:16")
_MESH = "flags:8 ttl:8:hops sequence:32:mark"
# MESH + n is the mesh control field with n further addresses.
MESH = _declare("802.11", _MESH)
_declare("802.11", _MESH, "address4:48:mac")
_declare("802.11", _MESH, "address5:48:mac address6:48:mac")
LLC = _declare("LLC", "destination:8 source:8 control:8")
SNAP = _declare("LLC", "destination:8 source:8 control:8 organization:24 type:16")
VLAN = _declare("VLAN", "priority:4 id:12:circuit type:16")
MPLS = _declare("MPLS", "label:20:circuit class:3 bottom:1 ttl:8:hops")
PSEUDOWIRE = _declare("MPLS", "control:32:opaque")
# A frame straight after an MPLS label or GTP-U. Wireshark takes it for Ethernet only if both MACs
# name a vendor and the first starts with 0. No pseudonym does, so both become 00:00:00:ff:ff:ff.
BARE_ETHERNET = _declare(
    "Ethernet",
    "vendor:7:opaque group:1 vendor:16:opaque destination:24:filled",
    "vendor:24:opaque source:24:filled type:16",
)
PPPOE = _declare("PPPoE", "version:8 code:8 session:16:circuit length:16")
PPP = _declare("PPP", "protocol:16")
PPP_SHORT = _declare("PPP", "protocol:8")
PPP_FRAMING = _declare("PPP", "address:8 control:8")
_ARP = "hardware:16 protocol:16 hardware_size:8 protocol_size:8 operation:16"
ARP = _declare("ARP", _ARP, "sha:48:mac spa:32:ipv4 tha:48:mac tpa:32:ipv4")
ARP_OTHER = _declare("ARP", _ARP)

IPV4 = _declare(
    "IPv4",
    "version:4 words:4 service:8 length:16 id:16:id fragment:16 ttl:8:hops protocol:8",
    "checksum:16:checksum source:32:ipv4 destination:32:ipv4",
)
IPV6 = _declare(
    "IPv6",
    "version:4 class:8 flow:20:mark length:16 next:8 limit:8:hops",
    "source:128:ipv6 destination:128:ipv6",
)
IPV6_OPTIONS = _declare("IPv6", "next:8 length:8")
IPV6_JUMBO = _declare("IPv6", "next:8 length:8 option:16 payload_length:32")
IPV6_FRAGMENT = _declare("IPv6", "next:8 reserved:8:opaque offset:16 high:16:id low:16:id")
_ROUTING = "next:8 length:8 type:8 left:8"
# The addresses that follow these two are listed by `network.route_length`.
IPV6_ROUTE = _declare("IPv6", _ROUTING, "reserved:32:opaque")
IPV6_SEGMENTS = _declare("IPv6", _ROUTING, "last:8 flags:8:opaque tag:16:opaque")
IPV6_ROUTE_OTHER = _declare("IPv6", _ROUTING)
AH = _declare("AH", "next:8 length:8 reserved:16:opaque spi:32:circuit sequence:32:mark")
ESP = _declare("ESP", "spi:32:circuit sequence:32:mark")

TCP = _declare(
    "TCP",
    "source:16 destination:16 sequence:32 acknowledgment:32 offset:8 flags:8 window:16",
    "checksum:16:checksum urgent:16",
)
UDP = _declare("UDP", "source:16 destination:16 length:16 checksum:16:checksum")
UDP_LITE = _declare("UDP-Lite", "source:16 destination:16 coverage:16 checksum:16:checksum")
SCTP = _declare("SCTP", "source:16 destination:16 tag:32:mark checksum:32:checksum")

_MESSAGE = "type:8 code:8 checksum:16:checksum"
IGMP = _declare("IGMP", _MESSAGE, "group:32:ipv4")
IGMP_OTHER = _declare("IGMP", _MESSAGE, "reserved:16:opaque records:16")
ICMP_ECHO = _declare("ICMP", _MESSAGE, "id:16:id sequence:16:id")
ICMP_REDIRECT = _declare("ICMP", _MESSAGE, "gateway:32:ipv4")
ICMP_TOO_BIG = _declare("ICMP", _MESSAGE, "unused:16:opaque mtu:16")
ICMP_POINTER = _declare("ICMP", _MESSAGE, "pointer:8 unused:24:opaque")
ICMP_OTHER = _declare("ICMP", _MESSAGE, "rest:32:opaque")
ICMPV6_ECHO = _declare("ICMPv6", _MESSAGE, "id:16:id sequence:16:id")
ICMPV6_NUMBER = _declare("ICMPv6", _MESSAGE, "mtu_or_pointer:32")
ICMPV6_LISTENER = _declare("ICMPv6", _MESSAGE, "delay:16 reserved:16:opaque group:128:ipv6")
ICMPV6_ROUTER = _declare("ICMPv6", _MESSAGE, "limit:8 flags:8 lifetime:16 reachable:32 timer:32")
ICMPV6_NEIGHBOUR = _declare("ICMPv6", _MESSAGE, "flags:3 reserved:29:opaque target:128:ipv6")
ICMPV6_REDIRECT = _declare(
    "ICMPv6", _MESSAGE, "reserved:32:opaque target:128:ipv6 destination:128:ipv6"
)
ICMPV6_OTHER = _declare("ICMPv6", _MESSAGE, "rest:32:opaque")
ND_MAC = _declare("ICMPv6", "type:8 length:8 address:48:mac")
ND_MTU = _declare("ICMPv6", "type:8 length:8 reserved:16:opaque mtu:32")
ND_OTHER = _declare("ICMPv6", "type:8 length:8")

# GRE + n is the header whose checksum, key and sequence flags spell n in binary.
GRE, *_ = (
    _declare("GRE", "flags:16 type:16", checksum, key, sequence)
    for checksum in ("", "checksum:16:checksum reserved:16:opaque")
    for key in ("", "key:32:circuit")
    for sequence in ("", "sequence:32:mark")
)
GRE_PPTP = _declare("GRE", "flags:16 type:16 length:16 call:16:circuit")
_ERSPAN = "version:4 vlan:12:circuit class:6 session:10:circuit"
ERSPAN_II = _declare("ERSPAN", _ERSPAN, "reserved:12:opaque port:20:circuit")
ERSPAN_III = _declare(
    "ERSPAN", _ERSPAN, "time:32:opaque group:16:opaque frame:6 engine:6:circuit flags:4"
)
VXLAN = _declare("VXLAN", "flags:8 policy:24:opaque network:24:circuit reserved:8:opaque")
VXLAN_GPE = _declare(
    "VXLAN", "flags:8 reserved:16:opaque next:8 network:24:circuit reserved:8:opaque"
)
GENEVE = _declare("Geneve", "length:8 flags:8 type:16 network:24:circuit reserved:8:opaque")
_GTP = "flags:8 type:8 length:16 tunnel:32:circuit"
GTP = _declare("GTP-U", _GTP)
GTP_NUMBERED = _declare("GTP-U", _GTP, "sequence:16:mark npdu:8:mark")
GTP_NEXT = _declare("GTP-U", "next:8")
GTP_EXTENSION = _declare("GTP-U", "length:8")
L2TP = _declare("L2TP", "flags:16 tunnel:16:circuit session:16:circuit")
L2TP_SIZED = _declare("L2TP", "flags:16 length:16 tunnel:16:circuit session:16:circuit")
TEREDO_AUTHENTICATION = _declare("Teredo", "type:16 id_length:8 value_length:8")
TEREDO_ORIGIN = _declare("Teredo", "type:16 port:16:mark address:32:inverted4")

LARGEST_LAYOUT = max(layout.size for layout in LAYOUTS)
SIZES = np.array([layout.size for layout in LAYOUTS])


def _whole_fields() -> NDArray[np.uint8]:
    table = np.zeros((len(LAYOUTS), LARGEST_LAYOUT + 1), np.uint8)
    for header, layout in enumerate(LAYOUTS):
        for field in layout.fields:
            end, odd_bits = divmod(field.first_bit + field.bits, 8)
            if not odd_bits:
                table[header, end:] = end
    return table


# WHOLE_FIELDS[header, n]: how many of a header's first n bytes make up whole fields.
WHOLE_FIELDS = _whole_fields()
