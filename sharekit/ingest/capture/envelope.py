"""What a capture says besides its packets. Only the link type and the clock are read or written."""

import struct
from dataclasses import dataclass

from sharekit.ingest.capture import expect
from sharekit.ingest.capture.records import INTERFACE_BLOCK, SECTION_BLOCK, SNAP_LENGTH

# Clock resolutions, coded as pcapng does: a negative power of 10, or of 2 if the top bit is set.
MICROSECONDS, NANOSECONDS = 6, 9
PCAP_MAGICS = {MICROSECONDS: 0xA1B2C3D4, NANOSECONDS: 0xA1B23C4D}
BYTE_ORDER_MAGIC = 0x1A2B3C4D
_END_OF_OPTIONS, _RESOLUTION_OPTION, _OFFSET_OPTION = 0, 9, 14

_UNREAD_LINK_NAMES = {
    6: "Token Ring",
    8: "SLIP",
    9: "PPP",
    10: "FDDI",
    50: "PPP in HDLC",
    51: "PPPoE",
    104: "Cisco HDLC",
    107: "Frame Relay",
    117: "pflog",
    119: "Prism",
    187: "Bluetooth HCI",
    189: "USB",
    192: "PPI",
    195: "IEEE 802.15.4",
    197: "ERF",
    201: "Bluetooth HCI",
    220: "USB",
    227: "SocketCAN",
    239: "NFLOG",
    249: "USBPcap",
    252: "exported PDUs",
    253: "netlink",
    258: "PKTAP",
}


@dataclass(frozen=True)
class Interface:
    link_type: int
    resolution: int = MICROSECONDS
    offset_s: int = 0

    @property
    def ticks_per_second(self) -> int:
        return int((2 if self.resolution & 0x80 else 10) ** (self.resolution & 0x7F))

    @property
    def first_header(self) -> int:
        """What the dissector should expect at the start of this interface's packets."""
        return expect.LINK_TYPES.get(self.link_type, expect.UNKNOWN)

    @property
    def link_name(self) -> str:
        name = _UNREAD_LINK_NAMES.get(self.link_type)
        return f"{self.link_type} ({name})" if name else str(self.link_type)


def parse_interface(body: bytes, order: str) -> tuple[Interface, int]:
    """The interface and snap length in a pcapng block's body. Raises struct.error if damaged."""
    link_type, _, snap_length = struct.unpack_from(order + "HHI", body)
    resolution, offset_s, at = MICROSECONDS, 0, 8
    while at + 4 <= len(body):
        code, size = struct.unpack_from(order + "HH", body, at)
        if code == _END_OF_OPTIONS:
            break
        if (code, size) == (_RESOLUTION_OPTION, 1):
            (resolution,) = struct.unpack_from("B", body, at + 4)
        elif (code, size) == (_OFFSET_OPTION, 8):
            (offset_s,) = struct.unpack_from(order + "q", body, at + 4)
        at += 4 + size + -size % 4
    return Interface(link_type, resolution, offset_s), snap_length


def is_own(head: bytes) -> bool:
    """Whether a capture's first 64 bytes are as this module writes them."""
    snap_length, section = struct.pack("<I", SNAP_LENGTH), section_block()
    if head.startswith(section):
        interface = head[len(section) :]
        return not interface or interface[12:16] == snap_length
    return head[:20] in (pcap_header(Interface(0, clock))[:20] for clock in PCAP_MAGICS)


def pcap_header(interface: Interface) -> bytes:
    magic = PCAP_MAGICS[interface.resolution]
    return struct.pack("<IHHiIII", magic, 2, 4, 0, 0, SNAP_LENGTH, interface.link_type)


def section_block() -> bytes:
    return _block(SECTION_BLOCK, struct.pack("<IHHq", BYTE_ORDER_MAGIC, 1, 0, -1))


def interface_block(interface: Interface) -> bytes:
    body = struct.pack("<HHI", interface.link_type, 0, SNAP_LENGTH)
    body += struct.pack("<HHB3x", _RESOLUTION_OPTION, 1, interface.resolution)
    if interface.offset_s:
        body += struct.pack("<HHq", _OFFSET_OPTION, 8, interface.offset_s)
    return _block(INTERFACE_BLOCK, body + struct.pack("<HH", _END_OF_OPTIONS, 0))


def _block(block_type: int, body: bytes) -> bytes:
    size = struct.pack("<I", len(body) + 12)
    return struct.pack("<I", block_type) + size + body + size
