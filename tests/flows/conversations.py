"""Packets and bytes for each direction of each TCP and UDP 5-tuple, by tshark and by `flows`."""

import re
from collections import defaultdict
from ipaddress import ip_address

import numpy as np

# With reassembly, tshark counts a fragmented datagram as its last fragment alone.
OPTIONS = ["-q", "-o", "ip.defragment:FALSE", "-o", "ipv6.defragment:FALSE"]
OPTIONS += ["-z", "conv,tcp", "-z", "conv,udp"]
_SIZE = r" +(\d+) +(\d+) (bytes|kB|MB)"
_LINE = re.compile(rf"(\S+):(\d+) +<-> (\S+):(\d+){_SIZE}{_SIZE}")
_UNITS = {"bytes": 1, "kB": 1_000, "MB": 1_000_000}


def by_tshark(text):
    """Packets, and the least and most bytes: tshark rounds sizes of 10 kB or more down."""
    found, protocol = defaultdict(lambda: np.zeros(3, int)), None
    for line in text.splitlines():
        if line.endswith(" Conversations"):
            protocol = line.split()[0].lower()
        elif match := _LINE.match(line):
            a, b = ((ip_address(match[n]), int(match[n + 1])) for n in (1, 3))
            for ends, n in (((b, a), 5), ((a, b), 8)):
                size, unit = int(match[n + 1]), _UNITS[match[n + 2]]
                if packets := int(match[n]):
                    found[protocol, *ends] += packets, size * unit, (size + 1) * unit - 1
    return dict(found)


def by_flows(table):
    found = defaultdict(lambda: np.zeros(2, int))
    for row in table[table["protocol"].isin(["tcp", "udp"])].itertuples():
        a, b = (ip_address(row.src_addr), row.src_port), (ip_address(row.dst_addr), row.dst_port)
        if row.src_packets:
            found[row.protocol, a, b] += row.src_packets, row.src_bytes
        if row.dst_packets:
            found[row.protocol, b, a] += row.dst_packets, row.dst_bytes
    return dict(found)


def agree(theirs, ours):
    return ours is not None and ours[0] == theirs[0] and theirs[1] <= ours[1] <= theirs[2]
