"""Write logins.csv.gz and logins-hosts.txt: made-up hourly logins of 40 hosts over 12 days.

The hosts differ in level. Three surges are injected, each of four times a host's usual logins.
"""

import gzip
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

START, DAYS = datetime(2026, 3, 2), 12
HOSTS = [f"192.0.2.{number}" for number in range(1, 41)]
INJECTED = {("192.0.2.7", 9), ("192.0.2.23", 10), ("192.0.2.31", 11)}  # Days count from zero.

random = np.random.default_rng(1)
levels = 20 * random.lognormal(0, 0.4, len(HOSTS))
lines = ["time,host,count"]
for hour in range(24 * DAYS):
    for host, level in zip(HOSTS, levels, strict=True):
        mean = level * (4 if (host, hour // 24) in INJECTED else 1)
        logins = random.negative_binomial(20, 20 / (20 + mean))
        lines.append(f"{START + timedelta(hours=hour):%Y-%m-%dT%H:%M:%SZ},{host},{logins}")

folder = Path(__file__).parents[1]
(folder / "logins.csv.gz").write_bytes(gzip.compress("\n".join([*lines, ""]).encode(), mtime=0))
(folder / "logins-hosts.txt").write_text("\n".join([*HOSTS, ""]))
