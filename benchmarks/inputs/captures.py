"""Simulated captures."""

import struct
from pathlib import Path

import numpy as np

from benchmarks import meter
from benchmarks.inputs.store import SEED, Store, kept
from benchmarks.jobs import Program
from sharekit.ingest.traffic.simulate import simulate

SNAP_LENGTH = 96
_BLOCK = 200_000
_FLOWS_PER_S, _PACKETS_PER_FLOW, _FILES = 140, 24, 8


@kept(".pcap")
def mixed_traffic(path: Path, _: Store, flows: int) -> None:
    """Applications, scans and floods, in about 24 packets a flow. More flows last longer."""
    simulate(flows, seed=SEED, duration_s=flows / _FLOWS_PER_S).write(path)


def rotated_traffic(store: Store, flows: int) -> list[Path]:
    """The same, cut into about eight files."""
    return sorted(_rotated(store, flows).glob("*.pcap"))


@kept()
def _rotated(folder: Path, store: Store, flows: int) -> None:
    folder.mkdir()
    packets = flows * _PACKETS_PER_FLOW // _FILES
    words = ["editcap", "-F", "pcap", "-c", packets, mixed_traffic(store, flows), "part.pcap"]
    meter.run(Program(words, "."), folder)


@kept(".pcap")
def header_trace(path: Path, _: Store, packets: int, addresses: int) -> None:
    """Ethernet and IPv4: 60% TCP data with timestamps, 20% bare ACKs, 20% UDP.

    Hosts are spread over the whole unicast space and are all equally busy, which is the hardest
    case for an address table, gives nearly every host a /24 of its own, and every packet a flow.
    """
    random = np.random.default_rng(SEED)
    hosts = (1 << 24) + random.choice(222 << 24, addresses, replace=False)
    hosts = np.where(hosts >> 24 == 127, hosts + (96 << 24), hosts).astype(">u4")
    with path.open("wb") as file:
        file.write(pcap_header(link_type=1))
        for first in range(0, packets, _BLOCK):
            file.write(_records(first, min(_BLOCK, packets - first), hosts, random))


def pcap_header(link_type: int) -> bytes:
    return struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, SNAP_LENGTH, link_type)


def _records(first: int, count: int, hosts: np.ndarray, random: np.random.Generator) -> bytes:
    def put(at: int, values: np.ndarray, dtype: str) -> None:
        data = values.astype(dtype).view(np.uint8).reshape(count, -1)
        rows[:, at : at + data.shape[1]] = data

    rows = random.integers(0, 256, (count, 16 + SNAP_LENGTH), np.uint8)
    kind = random.choice(3, count, p=(0.6, 0.2, 0.2))
    wire, udp = np.where(kind == 1, 66, random.integers(100, 1515, count)), kind == 2
    captured, ticks = np.minimum(wire, SNAP_LENGTH), 10 * (first + np.arange(count))
    put(0, np.column_stack([1_700_000_000 + ticks // 10**6, ticks % 10**6, captured, wire]), "<u4")
    rows[:, 16:32] = list(bytes.fromhex("001b21aabb01 001b21aabb02 0800 4500"))
    put(32, wire - 14, ">u2")
    rows[:, 36:39] = 0x40, 0, 64
    rows[:, 39] = np.where(udp, 17, 6)
    put(42, hosts[random.integers(0, len(hosts), (count, 2))], ">u4")
    ports = random.integers(32768, 61000, count), np.where(udp, 53, 443)
    put(50, np.column_stack([*ports, wire - 34]), ">u2")
    rows[~udp, 62:64] = 0x80, 0x10
    rows[~udp, 70:74] = 1, 1, 8, 10
    return rows[np.arange(16 + SNAP_LENGTH) < 16 + captured[:, None]].tobytes()
