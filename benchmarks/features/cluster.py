"""The jobs that take `--scheduler`, each beside itself without it."""

from benchmarks.features.captures import TRAFFIC_SIZES, VIEW_SIZES, anonymize, multiview, run_views
from benchmarks.features.synthesis import KDD_SIZES, synth
from benchmarks.inputs.captures import rotated_traffic
from benchmarks.inputs.tables import kdd_parquet
from benchmarks.jobs import Feature, Peer, job


def _on_cluster(name, title, make_job, sizes):
    alone = Peer("no cluster", lambda store, count: make_job(store, count).on_command_line())
    return Feature(f"cluster-{name}", title, make_job, **sizes, peers=[alone], on_cluster=True)


FEATURES = [
    _on_cluster(
        "anonymize",
        "`anonymize`, about 8 files",
        lambda store, flows: anonymize(store, rotated_traffic(store, flows), "out"),
        TRAFFIC_SIZES,
    ),
    _on_cluster(
        "flows",
        "`flows`, about 8 files",
        lambda store, flows: job("flows", rotated_traffic(store, flows), output="out.csv"),
        TRAFFIC_SIZES,
    ),
    _on_cluster(
        "multiview",
        "`multiview`, about 8 files",
        lambda store, flows: multiview(rotated_traffic(store, flows)),
        TRAFFIC_SIZES,
    ),
    _on_cluster("views", "`views --run cksum`", run_views, VIEW_SIZES),
    # Only the counting is spread, so training and sampling are left out as far as they can be.
    _on_cluster(
        "synth",
        "`synth --recipe classes --rows 1000`, 8 Parquet files",
        lambda store, rows: synth(kdd_parquet(store, rows), recipe="classes", rows=1_000),
        KDD_SIZES,
    ),
]
