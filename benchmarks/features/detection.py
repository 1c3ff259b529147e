"""`detect`."""

import sys
from functools import partial

from benchmarks.features.synthesis import KDD_SIZES, WIDE_SIZES
from benchmarks.inputs.logs import BLOCK_ID, raw_log, sessions
from benchmarks.inputs.tables import FLOW_LABEL, kdd_like, wide_flows
from benchmarks.jobs import Feature, Peer, Program, job

detect = partial(job, "detect", output="out.csv")


def _forest(store, rows):
    script = [sys.executable, "-m", "benchmarks.peers.isolation_forest"]
    return Program([*script, kdd_like(store, rows), "out.csv"], "out.csv")


FEATURES = [
    Feature(
        "detect-outliers",
        "`detect outliers`, like NSL-KDD",
        lambda store, rows: detect("outliers", kdd_like(store, rows)),
        **KDD_SIZES,
        peers=[Peer("IsolationForest", _forest)],
    ),
    Feature(
        "detect-backdoor",
        "`detect backdoor`, 80 columns",
        lambda store, rows: detect("backdoor", wide_flows(store, rows), label=FLOW_LABEL),
        **WIDE_SIZES,
    ),
    Feature(
        "detect-logs",
        "`detect logs`, events",
        lambda store, count: detect("logs", sessions(store, count)),
        "sessions",
        small=1_000,
        usual=10_000,
    ),
    Feature(
        "detect-raw-logs",
        "`detect logs`, raw text",
        lambda store, lines: detect("logs", raw_log(store, lines), session=BLOCK_ID),
        "lines",
        small=None,
        usual=20_000,
    ),
]
