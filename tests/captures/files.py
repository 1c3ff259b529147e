"""Capture files for tests, written with struct and read with scapy, never with sharekit."""

import ipaddress
import struct

from scapy.utils import RawPcapReader

from sharekit.anonymize.cryptopan import PrefixCipher
from sharekit.ingest.hosts.addresses import from_text, to_text

KEY = b"32 characters, as traceanon uses"


def pcap(frames, link=1, order="<", magic=0xA1B2C3D4, fraction=5, snap=None):
    content = [struct.pack(order + "IHHiIII", magic, 2, 4, 3600, 0, 65535, link)]
    for second, frame in enumerate(map(bytes, frames), 1_700_000_000):
        kept = frame[:snap]
        content += struct.pack(order + "IIII", second, fraction, len(kept), len(frame)), kept
    return b"".join(content)


def padded(data):
    return data + bytes(-len(data) % 4)


def block(kind, body, order="<"):
    size = struct.pack(order + "I", len(padded(body)) + 12)
    return struct.pack(order + "I", kind) + size + padded(body) + size


def option(code, value, order="<"):
    return struct.pack(order + "HH", code, len(value)) + padded(value)


def section(order="<", options=b""):
    return block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1) + options, order)


def interface(link, order="<", options=b"", snap=0):
    return block(1, struct.pack(order + "HHI", link, 0, snap) + options, order)


def packet_block(frame, number=0, ticks=1_700_000_000_000_005, order="<", options=b""):
    frame = bytes(frame)
    head = struct.pack(order + "5I", number, *divmod(ticks, 2**32), len(frame), len(frame))
    return block(6, head + padded(frame) + options, order)


def read_frames(path):
    with RawPcapReader(str(path)) as reader:
        return [frame for frame, _ in reader]


def packed(text):
    return ipaddress.ip_address(text).packed


def pseudonym(text, key=KEY):
    """Plain Crypto-PAn, which test_cryptopan.py holds to published vectors."""
    return to_text(PrefixCipher.cryptopan(key).forward(from_text([text], len(packed(text))))[0])
