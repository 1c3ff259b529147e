"""A made-up site: three hosts, eight one-second windows a round, and captures of their packets."""

import socket
import struct
from pathlib import Path

import numpy as np

from sharekit.outsource.events import Columns, count
from sharekit.outsource.series import SeriesList
from sharekit.outsource.sources import Sources
from sharekit.workflows.outsource_analyst import outsource_analyse, outsource_propose
from sharekit.workflows.outsource_owner import outsource_init, outsource_release

HOSTS = ["192.0.2.1", "192.0.2.2", "192.0.2.3"]
START = 1_700_000_000
TERMS = {"series": HOSTS, "start": START, "window": "1s", "windows": 8, "epsilon": 1, "rounds": 3}


def write_capture(path, counts):
    """`counts` is hosts by seconds."""
    parts = [struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65_535, 101)]
    for (host, second), packets in np.ndenumerate(counts):
        header = struct.pack("<IIII", START + second, 999_999, 20, 20)
        packet = bytes.fromhex("4500001400000000403b0000") + socket.inet_aton(HOSTS[host])
        parts.append((header + packet + socket.inet_aton("198.51.100.1")) * packets)
    Path(path).write_bytes(b"".join(parts))


def counted(data, names, span, max_count=10**9, **columns):
    events = Sources(data).events(SeriesList(names), Columns(**columns))
    return count(events, len(names), span, max_count)


def begin(**changes):
    write_capture("day.pcap", np.full((3, 24), 5))
    outsource_init("site.ledger", **TERMS | changes)
    outsource_propose("client.state", "site.terms.json")


def release(number, ledger="site.ledger", data="day.pcap", **options):
    report = outsource_release(ledger, f"client.proposal-{number:03}.json", data, **options)
    return report.files[0].read_bytes()


def play_round(number):
    released = release(number)
    outsource_analyse("client.state", f"site.release-{number:03}.json")
    return released
