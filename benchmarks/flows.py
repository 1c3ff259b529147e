"""Time `sharekit flows` beside nfpcapd, whole process, taking turns, on simulated captures.

    python benchmarks/flows.py [--rounds 3] [--folder DIR]

It needs nfpcapd (Debian's nfdump), GNU time, and 2 GB of room. nfpcapd only reads files here.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from captures import SHAREKIT, run_call, run_process, write_trace

import sharekit
from sharekit.ingest.traffic.series import read_series
from sharekit.ingest.traffic.simulate import simulate

MIXED_FLOWS = 84_000  # About 2,000,000 packets.
MIXED_SECONDS = 600


def compare(title: str, trace: Path, rounds: int, folder: Path) -> None:
    out = folder / "out"
    flows = [*SHAREKIT, "flows", trace, "-o"]
    jobs = {
        "nfpcapd": ["nfpcapd", "-r", trace, "-w", out],
        "flows, CSV": [*flows, out / "flows.csv"],
        "flows, CSV, library": lambda: sharekit.flows(trace, out / "flows.csv"),
        "flows, Parquet": [*flows, out / "flows.parquet"],
        "flows --features kdd, CSV": [*flows, out / "flows.csv", "--features", "kdd"],
    }
    samples = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            out.mkdir()
            samples[name].append(run_call(job) if callable(job) else run_process(job, folder))
            shutil.rmtree(out)
    medians = {name: [*map(statistics.median, zip(*s, strict=True))] for name, s in samples.items()}
    print(f"\n{title}, median of {rounds}\n")
    print("| Job | Wall s | CPU s | Peak MB | Speed-up, wall | Speed-up, CPU |")
    print("|---" * 6 + "|")
    peer_wall, peer_cpu, _ = medians["nfpcapd"]
    for name, (wall, cpu, peak) in medians.items():
        memory = "" if np.isnan(peak) else f"{peak:.0f}"
        ratios = f"{peer_wall / wall:.1f}× | {peer_cpu / cpu:.1f}×"
        print(f"| {name} | {wall:.2f} | {cpu:.2f} | {memory} | {ratios} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="where to put the temporary captures")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name)
        trace = folder / "simulated.pcap"
        simulate(20_000).write(trace)  # Compile, outside the timings.
        sharekit.flows(trace, features="kdd")
        read_series(trace, 64)

        start = time.process_time()
        packets = simulate(MIXED_FLOWS, seed=options.seed, duration_s=MIXED_SECONDS).write(trace)
        print(
            f"Simulating and writing {packets:,} packets: {time.process_time() - start:.1f} CPU s"
        )
        print(
            f"Reading them as series of 64: {run_call(lambda: read_series(trace, 64))[1]:.1f} CPU s"
        )
        compare(f"Mixed: {packets:,} packets, {MIXED_FLOWS:,} flows", trace, options.rounds, folder)

        write_trace(trace, 2_000_000, 100_000, options.seed)
        compare("Flood: 2,000,000 packets, each a new flow", trace, options.rounds, folder)

        longer = simulate(10 * MIXED_FLOWS, seed=options.seed, duration_s=10 * MIXED_SECONDS)
        title = f"Mixed, ten times as long: {longer.write(trace):,} packets"
        compare(title, trace, 1, folder)


if __name__ == "__main__":
    main()
