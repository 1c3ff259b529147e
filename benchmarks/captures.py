"""Time the capture commands beside traceanon, whole process, taking turns.

    python benchmarks/captures.py [--rounds 5] [--skip-large] [--folder DIR]
    python benchmarks/captures.py --part evaluate|tables

It needs traceanon (Debian's libtrace-tools), GNU time, and 7 GB of room for simulated traces.
"""

import argparse
import os
import resource
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import sharekit

KEY = b"a benchmark key of 32 characters"
SNAP_LENGTH = 96
SHAREKIT = [sys.executable, "-m", "sharekit"]


def write_trace(path: Path, packets: int, addresses: int, seed: int) -> None:
    """Ethernet and IPv4: 60% TCP data with timestamps, 20% bare ACKs, 20% UDP.

    Hosts are spread over the whole unicast space and are all equally busy, which is the hardest
    case for an address table, and gives nearly every host a /24 group of its own.
    """
    random = np.random.default_rng(seed)
    hosts = (1 << 24) + random.choice(222 << 24, addresses, replace=False)
    hosts = np.where(hosts >> 24 == 127, hosts + (96 << 24), hosts).astype(">u4")
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, SNAP_LENGTH, 1))
        for first in range(0, packets, 200_000):
            file.write(_records(first, min(200_000, packets - first), hosts, random))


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


def run_process(command: list, folder: Path) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes."""
    # A direct child would report this process's own peak memory.
    timed = ["time", "-f", "%M", "-o", folder / "peak", *command]
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(list(map(str, timed)), check=True, capture_output=True)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return wall, cpu, int((folder / "peak").read_text()) / 1024


def run_call(function) -> tuple[float, float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    function()
    return time.perf_counter() - wall, time.process_time() - cpu, float("nan")


def compare(title: str, jobs: dict, rounds: int, folder: Path) -> None:
    """`jobs` maps a name to a command or a function, and to how many peer runs it replaces."""
    samples = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, (job, _) in jobs.items():
            (folder / "out").mkdir()
            samples[name].append(run_call(job) if callable(job) else run_process(job, folder))
            shutil.rmtree(folder / "out")
    medians = {name: [*map(statistics.median, zip(*s, strict=True))] for name, s in samples.items()}
    print(f"\n{title}, median of {rounds}\n")
    print(
        "| Job | Wall s | CPU s | Peak MB | Speed-up, wall | Speed-up, CPU |\n" + "|---" * 6 + "|"
    )
    for name, (wall, cpu, peak) in medians.items():
        peer_wall, peer_cpu = (jobs[name][1] * value for value in medians["traceanon"][:2])
        memory = "" if np.isnan(peak) else f"{peak:.0f}"
        ratios = f"{peer_wall / wall:.2f}× | {peer_cpu / cpu:.2f}×"
        print(f"| {name} | {wall:.3f} | {cpu:.3f} | {memory} | {ratios} |", flush=True)


def jobs_for(trace: Path, key: Path, out: Path) -> dict:
    files = (f"pcapfile:{trace}", f"pcapfile:{out / 'peer.pcap'}")
    anonymize = [*SHAREKIT, "anonymize", trace, "--key", key, "-o", out]
    return {
        "traceanon": (["traceanon", "-s", "-d", "-c", KEY.decode(), *files], 1),
        "anonymize": (anonymize, 1),
        "anonymize, library": (lambda: sharekit.anonymize(trace, out, key=key), 1),
        "anonymize --strict": ([*anonymize, "--strict"], 1),
        "multiview": ([*SHAREKIT, "multiview", trace, "-o", out / "bundle"], 1),
        "multiview, library": (lambda: sharekit.multiview(trace, out / "bundle"), 1),
    }


def write_log(path: Path, rows: int, addresses: int, seed: int) -> None:
    """A Zeek conn.log as CSV."""
    import pandas as pd

    random = np.random.default_rng(seed)
    hosts = np.array([".".join(map(str, row)) for row in random.integers(1, 127, (addresses, 4))])
    for first in range(0, rows, 100_000):
        count = min(100_000, rows - first)
        packets = random.geometric(0.1, (2, count))
        sizes = packets * random.integers(40, 1500, (2, count))
        columns = {
            "ts": 1_700_000_000 + (first + np.arange(count)) / 1000,
            "uid": [f"C{number:017x}" for number in random.integers(0, 2**63, count)],
            "id.orig_h": random.choice(hosts[:1000], count),
            "id.orig_p": random.integers(32768, 61000, count),
            "id.resp_h": random.choice(hosts, count),
            "id.resp_p": random.choice([53, 80, 443], count),
            "proto": random.choice(["tcp", "udp"], count),
            "service": random.choice(["dns", "http", "ssl", "-"], count),
            "duration": random.exponential(2, count),
            "orig_bytes": sizes[0] - 40 * packets[0],
            "resp_bytes": sizes[1] - 40 * packets[1],
            "conn_state": random.choice(["SF", "S0", "REJ"], count),
            "history": random.choice(["ShADadfF", "S", "Dd"], count),
            "orig_pkts": packets[0],
            "orig_ip_bytes": sizes[0],
            "resp_pkts": packets[1],
            "resp_ip_bytes": sizes[1],
        }
        frame = pd.DataFrame(columns)
        frame.to_csv(
            path, mode="a" if first else "w", header=not first, index=False, float_format="%.6f"
        )


def report(size: str, jobs: dict, folder: Path) -> None:
    """Single runs, in order, of jobs that have no peer."""
    for name, arguments in jobs.items():
        wall, cpu, peak = run_process([*SHAREKIT, *arguments], folder)
        print(f"| {size} | {name} | {wall:.1f} | {cpu:.1f} | {peak:.0f} |", flush=True)


def time_evaluate(folder: Path, key: Path, options: argparse.Namespace) -> None:
    trace, release = folder / "trace.pcap", folder / "release.pcap"
    for packets in (100, 1_000_000, 10_000_000)[: 2 if options.skip_large else 3]:
        write_trace(trace, packets, min(packets, 100_000), options.seed)
        sharekit.anonymize(trace, release, key=key)
        if packets == 100:  # Compile, outside the timings.
            sharekit.evaluate(trace, release)
        arguments = ["evaluate", trace, release, "-o", folder / "report.html"]
        report(f"{packets:,} packets", {"evaluate": arguments}, folder)


def time_tables(folder: Path, key: Path, options: argparse.Namespace) -> None:
    log = folder / "conn.csv"
    for rows in (100_000, 1_000_000)[: 1 if options.skip_large else 2]:
        write_log(log, rows, 100_000, options.seed)
        bundle = folder / f"bundle-{rows}"
        jobs = {
            "anonymize": ["anonymize", log, "--key", key, "-o", folder / "release.csv"],
            "multiview": ["multiview", log, "-o", bundle],
            "views --view 1": ["views", bundle, "--view", 1, "-o", folder / f"views-{rows}"],
        }
        report(f"{rows:,} rows", jobs, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--skip-large", action="store_true", help="skip the largest inputs")
    parser.add_argument("--folder", type=Path, help="where to put the temporary traces")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--part", choices=["evaluate", "tables"], help="time that instead")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder, os.environ["SHAREKIT_HOME"] = Path(name), name
        trace, key, out = folder / "trace.pcap", folder / "key", folder / "out"
        key.write_text(KEY.hex())
        if options.part:
            print("| Input | Job | Wall s | CPU s | Peak MB |\n" + "|---" * 5 + "|")
            {"evaluate": time_evaluate, "tables": time_tables}[options.part](folder, key, options)
            return
        sizes = [(100, 20, options.rounds), (2_000_000, 100_000, options.rounds)]
        if not options.skip_large:
            sizes += [(20_000_000, 100_000, 1), (20_000_000, 1_000_000, 1)]
        for packets, addresses, rounds in sizes:
            write_trace(trace, packets, addresses, options.seed)
            jobs = jobs_for(trace, key, out)
            if packets == 100:  # Compile, outside the timings.
                sharekit.anonymize(trace, folder / "warm.pcap", key=key, strict=True)
            if packets == 2_000_000:
                bundle = sharekit.multiview(trace, folder / "bundle", views=20).bundle
                jobs["views, all 20 (against 20 runs)"] = (
                    [*SHAREKIT, "views", bundle, "-o", out],
                    20,
                )
            compare(f"{packets:,} packets, {addresses:,} addresses", jobs, rounds, folder)


if __name__ == "__main__":
    main()
