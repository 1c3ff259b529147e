"""Timed frames for tests, built with struct and never with sharekit."""

import struct
from ipaddress import ip_address

CLIENT, SERVER = "10.0.0.9", "10.0.0.1"
EPOCH = 1_700_000_000


def ip(source, destination, protocol, body, fragment=0):
    ends = ip_address(source).packed + ip_address(destination).packed
    if ":" in source:
        head = struct.pack(">HIHBB", 0x86DD, 6 << 28, len(body), protocol, 64)
    else:
        head = struct.pack(">5HBBH", 0x800, 0x4500, 20 + len(body), 1, fragment, 64, protocol, 0)
    return bytes(12) + head + ends + body


def tcp(flags, size=0, *, back=False, seq=0, hosts=(CLIENT, SERVER), ports=(40_000, 80)):
    order = -1 if back else 1
    bits = sum(1 << "FSRPAU".index(flag) for flag in flags)
    header = struct.pack(">HHIIBBHI", *ports[::order], seq, 0, 0x50, bits, 1_000, 0)
    return ip(*hosts[::order], 6, header + bytes(size))


def udp(size=0, *, back=False, hosts=(CLIENT, SERVER), ports=(40_000, 53)):
    order = -1 if back else 1
    return ip(*hosts[::order], 17, struct.pack(">4H", *ports[::order], 8 + size, 0) + bytes(size))


def icmp(message, code=0, *, back=False, body=bytes(8)):
    return ip(*(CLIENT, SERVER)[:: -1 if back else 1], 1, bytes([message, code, *bytes(6)]) + body)


def dialogue(text):
    """'>S <SA' is a SYN and its answer, a tenth of a second apart."""
    return [(n / 10, tcp(word[1:], back=word[0] == "<")) for n, word in enumerate(text.split())]


def capture(path, timed):
    content = [struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65_535, 1)]
    for seconds, frame in timed:
        time = divmod(EPOCH * 10**6 + round(seconds * 10**6), 10**6)
        content += struct.pack("<4I", *time, len(frame), len(frame)), frame
    path.write_bytes(b"".join(content))
    return path
