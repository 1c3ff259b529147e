"""Logs of any length from the HDFS samples."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.inputs.store import SEED, Store, kept

BLOCK_ID = r"blk_-?\d+"
_ABNORMAL_SHARE, _SWAPPED_SHARE, _LINES_PER_BLOCK = 0.03, 0.2, 20


@kept(".txt")
def sessions(path: Path, store: Store, count: int) -> None:
    """A line of events for each. In a fifth, two events trade places, so that new ones occur."""
    random = np.random.default_rng(SEED)
    normal = _lines(store.public("hdfs/hdfs_normal_sample7000"))
    abnormal = _lines(store.public("hdfs/hdfs_test_abnormal"))
    with path.open("w") as file:
        for kind, which, swap, place in random.random((count, 4)).tolist():
            pool = abnormal if kind < _ABNORMAL_SHARE else normal
            events = pool[int(which * len(pool))].split()
            if swap < _SWAPPED_SHARE:
                at = int(place * len(events))
                events[at : at + 2] = reversed(events[at : at + 2])
            print(*events, file=file)


@kept(".log")
def raw_log(path: Path, store: Store, lines: int) -> None:
    """Lines drawn at random, each with its own time, about a block for every 20."""
    random = np.random.default_rng(SEED)
    messages = [line.split(" ", 3)[3] for line in _lines(store.public("hdfs/HDFS_2k.log"))]
    parts = [re.split(BLOCK_ID, message) for message in messages]
    blocks = random.choice(random.integers(2**62, size=lines // _LINES_PER_BLOCK), lines)
    with path.open("w") as file:
        for line, which in enumerate(random.integers(len(parts), size=lines).tolist()):
            minutes, seconds = divmod(line * 86_400 // lines, 60)
            stamp = f"081109 {minutes // 60:02}{minutes % 60:02}{seconds:02} {line % 30_011}"
            print(stamp, f"blk_{blocks[line]}".join(parts[which]), file=file)


def _lines(path: Path) -> list[str]:
    with pa.input_stream(path) as file:
        return file.read().decode().splitlines()
