"""Time one round of `sharekit outsource`, whole process, at two sizes.

    python benchmarks/outsourcing.py [--series 10000 100000]

The owner reads a CSV with one row for each cell, or a capture with one packet for each. The analyst
is timed on its first round, and on a frozen one with a full past.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from sharekit.outsource.memory import Memory
from sharekit.outsource.rehearsal import rehearse

START, WINDOW, WINDOWS = 1_700_000_000, 3_600, 24
FIRST_ADDRESS = 10 << 24


def run(*arguments: object) -> tuple[float, float]:
    """CPU seconds and peak megabytes."""
    # A child's peak starts from its parent's, so a small process stands in between.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "r = resource.getrusage(resource.RUSAGE_CHILDREN); print(r[0] + r[1], r[2] / 1024)"
    )
    command = [sys.executable, "-c", measure, sys.executable, "-m", "sharekit", "outsource"]
    done = subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, megabytes = map(float, done.stdout.split())
    return seconds, megabytes


def write_capture(path: str, hosts: np.ndarray, times: np.ndarray) -> None:
    records = np.zeros((len(hosts), 9), "<u4")
    records[:, 0], records[:, 2:4], records[:, 4], records[:, 6] = times, 20, 0x14000045, 0x3B40
    records[:, 7] = (FIRST_ADDRESS + hosts).astype("<u4").byteswap()
    head = np.array([0xA1B2C3D4, 0x40002, 0, 0, 65_535, 101], "<u4")
    Path(path).write_bytes(head.tobytes() + records.tobytes())


def one_size(series: int) -> dict[str, tuple[float, float]]:
    random = np.random.default_rng(0)
    levels = 20 * random.lognormal(0, 0.7, (series, 1))
    counts = random.negative_binomial(20, 20 / (20 + levels), (series, WINDOWS))
    names = np.array([f"10.{n >> 16}.{n >> 8 & 255}.{n & 255}" for n in range(series)])
    hosts = np.tile(np.arange(series), WINDOWS)
    times = START + WINDOW * np.repeat(np.arange(WINDOWS), series)
    Path("hosts.txt").write_text("\n".join(names))
    rows = {"time": times, "host": names[hosts], "count": counts.T.ravel()}
    pd.DataFrame(rows).to_csv("day.csv", index=False)
    write_capture("day.pcap", hosts, times + WINDOW * WINDOWS)

    terms = ("--series", "hosts.txt", "--start", START, "--window", WINDOW, "--epsilon", 1)
    run("init", "a.ledger", *terms)
    run("propose", "a.state", "a.terms.json")
    found = {
        "release, CSV": run("release", "a.ledger", "a.proposal-001.json", "day.csv"),
        "analyse, learning": run("analyse", "a.state", "a.release-001.json"),
    }
    memory = Memory.load(Path("a.state"))
    memory.analyst.frozen = True
    rehearse(counts[None], memory.analyst)
    memory.analyst.past = memory.analyst.past[-1:] * 7
    memory.save(Path("a.state"))
    found["release, capture"] = run("release", "a.ledger", "a.proposal-002.json", "day.pcap")
    found["analyse, frozen"] = run("analyse", "a.state", "a.release-002.json")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--series", type=int, nargs="+", default=[10_000, 100_000])
    home = Path.cwd()
    # The first, small run compiles the packet loop if it is not cached.
    for timed, series in enumerate([10, *parser.parse_args().series]):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            os.environ["SHAREKIT_HOME"] = folder
            found = one_size(series)
            os.chdir(home)
        for step, (seconds, megabytes) in found.items() if timed else ():
            print(f"{series:>9,} series  {step:<18} {seconds:5.1f} CPU s  {megabytes:5.0f} MB")


if __name__ == "__main__":
    main()
