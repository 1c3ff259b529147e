"""A day of hourly counts by host, for `outsource`."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.inputs.captures import pcap_header
from benchmarks.inputs.resampling import write_csv
from benchmarks.inputs.store import SEED, Store, kept

START, WINDOW_S, WINDOWS = 1_700_000_000, 3_600, 24
_FIRST_ADDRESS, _RAW_IP = 10 << 24, 101


@kept()
def day_of_counts(folder: Path, _: Store, series: int) -> None:
    """hosts.txt, and day.csv and day.pcap with a row or a packet for each host and hour."""
    random = np.random.default_rng(SEED)
    levels = 20 * random.lognormal(0, 0.7, series)
    counts = random.negative_binomial(20, 20 / (20 + levels), (WINDOWS, series))
    names = [f"10.{n >> 16}.{n >> 8 & 255}.{n & 255}" for n in range(series)]
    hosts = np.tile(np.arange(series), WINDOWS)
    times = START + WINDOW_S * np.repeat(np.arange(WINDOWS), series)
    times += random.integers(WINDOW_S, size=len(times))
    folder.mkdir()
    (folder / "hosts.txt").write_text("\n".join(names))
    rows = pa.table({"time": times, "host": pa.array(names).take(hosts), "count": counts.ravel()})
    write_csv(folder / "day.csv", [rows], header=True)
    # A record's header and a bare IPv4 header, in words.
    records = np.zeros((len(hosts), 9), "<u4")
    records[:, 0], records[:, 2:4], records[:, 4], records[:, 6] = times, 20, 0x14000045, 0x3B40
    records[:, 7] = (_FIRST_ADDRESS + hosts).astype("<u4").byteswap()
    (folder / "day.pcap").write_bytes(pcap_header(_RAW_IP) + records.tobytes())
