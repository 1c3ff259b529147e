"""Tables: two public ones resampled, and a simulated Zeek log."""

import tomllib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from benchmarks import ROOT
from benchmarks.inputs.resampling import BLOCK_ROWS, read_text, resampled, write_csv
from benchmarks.inputs.store import SEED, Store, kept

KDD_SCHEMA = ROOT / "schemas" / "nsl-kdd.toml"
KDD_TRAIN_ROWS = 125_973
FLOW_LABEL = "Label"
_PARTS, _ROWS_PER_CLIENT = 8, 20


@kept(".csv")
def kdd_like(path: Path, store: Store, rows: int, draw: int = 0) -> None:
    """From KDDTest+. Each `draw` is independent of the others."""
    source = read_text(store.public("nsl-kdd/KDDTest+.txt"), header=False)
    write_csv(path, resampled(source, rows, SEED + draw), header=False)


@kept(".csv")
def kdd_train(path: Path, store: Store, rows: int) -> None:
    """KDDTrain+ itself at its own length, and otherwise resampled."""
    source = read_text(store.public("nsl-kdd/KDDTrain+.txt"), header=False)
    write_csv(
        path, [source] if rows == len(source) else resampled(source, rows, SEED), header=False
    )


@kept()
def kdd_parquet(folder: Path, store: Store, rows: int) -> None:
    names = list(tomllib.loads(KDD_SCHEMA.read_text())["columns"])
    table = csv.read_csv(kdd_like(store, rows), csv.ReadOptions(column_names=names))
    folder.mkdir()
    length = -(-rows // _PARTS)
    for part in range(_PARTS):
        parquet.write_table(table.slice(part * length, length), folder / f"part-{part}.parquet")


@kept(".csv")
def wide_flows(path: Path, store: Store, rows: int) -> None:
    """80 columns from CIC-IDS2017's web attacks, renamed so that no schema applies."""
    source = read_text(store.public("flows/cicids2017_webattacks_balanced.csv"), header=True)
    # This copy has mere serial numbers in them.
    source = source.drop_columns(["Flow ID", "Source IP", "Destination IP", "Timestamp"])
    names = [f"feature_{number}" for number in range(1, source.num_columns)]
    write_csv(path, resampled(source.rename_columns([*names, FLOW_LABEL]), rows, SEED), header=True)


@kept(".csv")
def conn_log(path: Path, _: Store, rows: int) -> None:
    """17 of Zeek's columns, with a client for every 20 rows and as many servers."""
    write_csv(path, _connections(rows, np.random.default_rng(SEED)), header=True)


def _connections(rows: int, random: np.random.Generator) -> Iterator[pa.Table]:
    octets = random.integers(1, 127, (4, 2 * rows // _ROWS_PER_CLIENT))
    hosts = pc.binary_join_element_wise(*(pa.array(row).cast(pa.string()) for row in octets), ".")
    for first in range(0, rows, BLOCK_ROWS):
        count = min(BLOCK_ROWS, rows - first)
        packets = random.geometric(0.1, (2, count))
        sizes = packets * random.integers(40, 1500, (2, count))
        clients, servers = random.integers(len(hosts) // 2, size=(2, count))
        columns = {
            "ts": _seconds(1_700_000_000 + (first + np.arange(count) + random.random(count)) / 100),
            "uid": np.char.mod("C%016x", random.integers(2**63, size=count)),
            "id.orig_h": hosts.take(clients),
            "id.orig_p": random.integers(32768, 61000, count),
            "id.resp_h": hosts.take(len(hosts) // 2 + servers),
            "id.resp_p": random.choice([53, 80, 443], count),
            "proto": random.choice(["tcp", "udp"], count),
            "service": random.choice(["dns", "http", "ssl", "-"], count),
            "duration": _seconds(random.exponential(2, count)),
            "orig_bytes": sizes[0] - 40 * packets[0],
            "resp_bytes": sizes[1] - 40 * packets[1],
            "conn_state": random.choice(["SF", "S0", "REJ"], count),
            "history": random.choice(["ShADadfF", "S", "Dd"], count),
            "orig_pkts": packets[0],
            "orig_ip_bytes": sizes[0],
            "resp_pkts": packets[1],
            "resp_ip_bytes": sizes[1],
        }
        yield pa.table(columns)


def _seconds(values: np.ndarray) -> pa.Array:
    return pa.array(values).cast(pa.decimal128(20, 6))
