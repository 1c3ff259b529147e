"""A made-up flow table that no built-in schema knows."""

import csv
import io
import json
from datetime import datetime, timedelta

import numpy as np


def flow_rows(count, hosts=1_000):
    rng = np.random.default_rng(0)
    rows = []
    for index in range(count):
        is_scan, host = rng.random() < 0.4, index % hosts
        packets = 1 if is_scan else int(rng.integers(2, 60))
        start = datetime(2024, 3, 20) + timedelta(seconds=int(rng.integers(200_000)))
        duration = 0 if is_scan else int(rng.integers(1, 9_000)) / 100
        rows.append(
            {
                "start_time": f"{start:%Y-%m-%d %H:%M:%S}",
                "end_time": f"{start + timedelta(seconds=duration):%Y-%m-%d %H:%M:%S}",
                "src_ip": f"10.1.{host // 250}.{host % 250}",
                "peer_at": "203.0.113.7",
                "dst_port": 23 if is_scan else int(rng.choice([53, 443])),
                "proto": "tcp" if is_scan or rng.random() < 0.5 else "udp",
                "packets": packets,
                "bytes": packets * (1 if is_scan else int(rng.integers(1, 4))),
                "duration": duration,
                "window": int(rng.choice([-1, 8_192])),
                "label": "scan" if is_scan else "benign",
            }
        )
    return rows


def as_csv(rows):
    file = io.StringIO()
    csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    return file.getvalue().splitlines()


def as_json(rows):
    return list(map(json.dumps, rows))
