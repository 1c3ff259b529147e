"""`--help`, `synth`, `sample` and `schema`."""

from functools import partial

from benchmarks.inputs.captures import mixed_traffic
from benchmarks.inputs.store import kept, prepare
from benchmarks.inputs.tables import (
    FLOW_LABEL,
    KDD_TRAIN_ROWS,
    conn_log,
    kdd_like,
    kdd_train,
    wide_flows,
)
from benchmarks.jobs import Feature, Peer, Program, job
from benchmarks.peers.programs import mst

EPSILON = 6.7
KDD_SIZES = {"unit": "rows", "small": 10_000, "usual": 100_000}
WIDE_SIZES = {"unit": "rows", "small": 5_000, "usual": 50_000}
MOST_ROWS = 10_000_000
synth = partial(job, "synth", epsilon=EPSILON, output="out.csv")


@kept()
def model(folder, store):
    prepare(folder, synth(kdd_like(store, KDD_SIZES["small"]), rows=1, save_model="kdd.model"))


def _mst(store, rows):
    return Program(mst(kdd_train(store, rows), EPSILON, "out.csv"), "out.csv")


FEATURES = [
    Feature("help", "`--help`", lambda *_: job("--help"), has_function=False),
    Feature(
        "synth-headline",
        "`synth`, KDDTrain+",
        lambda store, rows: synth(kdd_train(store, rows)),
        "rows",
        small=None,
        usual=KDD_TRAIN_ROWS,
        peers=[Peer("MST", _mst, ["usual"], is_slow=True)],
    ),
    Feature(
        "synth-kdd",
        "`synth`, like NSL-KDD",
        lambda store, rows: synth(kdd_like(store, rows)),
        **KDD_SIZES,
        largest=MOST_ROWS,
    ),
    Feature(
        "synth-flows",
        "`synth`, 80 columns, no schema",
        lambda store, rows: synth(wide_flows(store, rows), label=FLOW_LABEL),
        **WIDE_SIZES,
        largest=MOST_ROWS,
    ),
    Feature(
        "synth-series",
        "`synth --series`, Zeek log",
        lambda store, rows: synth(conn_log(store, rows), series="id.orig_h"),
        "rows",
        small=20_000,
        usual=100_000,
    ),
    Feature(
        "synth-capture",
        "`synth`, capture",
        lambda store, flows: synth(mixed_traffic(store, flows), output="out.pcap"),
        "flows",
        small=1_000,
        usual=10_000,
    ),
    Feature(
        "sample",
        "`sample`, like NSL-KDD",
        lambda store, rows: job("sample", model(store) / "kdd.model", rows=rows, output="out.csv"),
        **KDD_SIZES,
    ),
    Feature(
        "schema",
        "`schema`, 80 columns",
        lambda store, rows: job("schema", wide_flows(store, rows), output="out.toml"),
        **WIDE_SIZES,
    ),
]
