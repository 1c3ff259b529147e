"""One round of `outsource`, and its preview."""

from dataclasses import replace

from benchmarks.inputs.counts import START, WINDOW_S, day_of_counts
from benchmarks.inputs.store import kept, prepare
from benchmarks.jobs import Feature, job

SIZES = {"unit": "series", "small": 100, "usual": 10_000}


def _terms(store, series):
    hosts = day_of_counts(store, series) / "hosts.txt"
    return {"series": hosts, "start": START, "window": WINDOW_S, "epsilon": 1}


@kept()
def proposed(folder, store, series):
    prepare(
        folder,
        job("outsource init", "a.ledger", **_terms(store, series), output="terms.json"),
        job("outsource propose", "a.state", "terms.json", output="proposal.json"),
    )


@kept()
def released(folder, store, series):
    prepare(folder, _release(store, series))


def _release(store, series, data="day.csv"):
    before, day = proposed(store, series), day_of_counts(store, series) / data
    release = job("outsource release", "a.ledger", before / "proposal.json", day, output="out.json")
    return replace(release, copies=[before / "a.ledger"])


def _analyse(store, series):
    release = released(store, series) / "out.json"
    analyse = job("outsource analyse", "a.state", release, output="out.csv")
    return replace(analyse, copies=[proposed(store, series) / "a.state"])


def _preview(store, series):
    day = day_of_counts(store, series) / "day.csv"
    return job("outsource preview", day, **_terms(store, series), windows=8, output="out.png")


FEATURES = [
    Feature("outsource-release", "`release`, table", _release, **SIZES),
    Feature(
        "outsource-capture",
        "`release`, capture",
        lambda store, series: _release(store, series, "day.pcap"),
        **SIZES,
    ),
    Feature("outsource-analyse", "`analyse`", _analyse, **SIZES),
    Feature("outsource-preview", "`preview`, 3 rounds", _preview, **SIZES),
]
