"""`evaluate` and `audit`."""

import sys

from benchmarks.features.captures import TRACE_SIZES, anonymize, trace
from benchmarks.features.synthesis import EPSILON, KDD_SIZES
from benchmarks.inputs.store import kept, prepare
from benchmarks.inputs.tables import kdd_like
from benchmarks.jobs import SIZES, Feature, Peer, Program, job


@kept()
def split(folder, store, rows):
    """As the scorer wants it. Another draw stands for the release: a faultless one."""
    folder.mkdir()
    (folder / "holdout.csv").symlink_to(kdd_like(store, rows // 4, 1))
    (folder / "release.csv").symlink_to(kdd_like(store, rows, 2))


@kept()
def anonymized(folder, store, packets):
    prepare(folder, anonymize(store, trace(store, packets)))


def _evaluate_table(store, rows):
    release, holdout = (split(store, rows) / name for name in ("release.csv", "holdout.csv"))
    return job("evaluate", kdd_like(store, rows), release, holdout=holdout, output="out.html")


def _scorer(store, rows):
    folder, scorer = split(store, rows), store.public("../tools/score_nsl_kdd.py")
    return Program([sys.executable, scorer, "score", folder, folder / "release.csv"])


def _captures(store, packets):
    return trace(store, packets), anonymized(store, packets) / "out.pcap"


def _checker(store, packets):
    checker = store.public("../tools/check_release.py")
    return Program([sys.executable, checker, *_captures(store, packets)])


FEATURES = [
    Feature(
        "evaluate-table",
        "`evaluate`, with a holdout",
        _evaluate_table,
        **KDD_SIZES,
        peers=[Peer("scorer", _scorer, ["usual"])],
    ),
    Feature(
        "evaluate-capture",
        "`evaluate`, capture",
        lambda store, packets: job("evaluate", *_captures(store, packets), output="out.html"),
        **TRACE_SIZES,
        peers=[Peer("tshark script", _checker, SIZES[:1])],
    ),
    Feature(
        "audit",
        "`audit`",
        lambda store, rows: job("audit", kdd_like(store, rows), epsilon=EPSILON),
        **KDD_SIZES,
    ),
]
