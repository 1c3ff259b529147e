"""Leakage against the adversary's knowledge, the prefix length and the number of views.

After Mohammady et al. (CCS 2018).
"""

import functools
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sharekit.anonymize.seeds import trace_of
from sharekit.anonymize.tables.options import TableOptions
from sharekit.cluster.workers import ThisProcess
from sharekit.errors import InputError
from sharekit.ingest.hosts.addresses import IPV4, Class, classify
from sharekit.progress import silent
from sharekit.studies.multiview_attack import MEASURES, METHODS, Cell, trial
from sharekit.studies.results import Results, Setting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TRACES = (
    "pcap/large/libtrace_fragtest.pcap",
    "pcap/large/ndpi_gnutella.pcap",
    "flows/argus_ctu-normal-7.binetflow",
    "flows/argus_test2-malicious.binetflow",
    "flows/zeek_tsv_conn_1hour.log",
    "flows/zeek_tsv_conn_24hours.log",
)
_TRIALS, _FULL_TRIALS = 20, 200
_USUAL: Cell = (10, 24, 20)
_PAPERS: Cell = (10, 24, 160)
_SWEEPS = {
    "Groups with a known host (%)": (10, 20, 30, 40, 50),
    "Prefix bits": (8, 16, 24, 28),
    "Views": (1, 5, 20, 40, 80, 160),
}


def run(setting: Setting) -> Results:
    paths = [setting.file(name) for name in TRACES]
    trials = _FULL_TRIALS if setting.full else _TRIALS
    parts = {path.name: functools.partial(_measure, path, trials) for path in paths}
    measured = setting.each("Traces", parts)
    by_trace = 100 * np.array([trace["leakage"] for trace in measured.values()])
    means = dict(zip(_cells(), by_trace.mean(axis=0), strict=True))

    sweeps = {}
    for axis, (name, values) in enumerate(_SWEEPS.items()):
        columns = pd.MultiIndex.from_product([MEASURES, METHODS])
        rows = [means[_varied(axis, value)].T.reshape(-1) for value in values]
        sweeps[name] = pd.DataFrame(rows, pd.Index(values, name=name), columns)
    # Indexed by trace, method and measure.
    papers = by_trace[:, _cells().index(_PAPERS)]
    ratios = 100 * papers.mean(axis=0)[1:] / papers.mean(axis=0)[0]
    beside = pd.DataFrame(ratios, METHODS[1:], MEASURES).assign(paper="under 1")
    tables = {
        f"Leakage in %, by {measure} and {name.lower()}": pd.DataFrame(table[measure])
        for name, table in sweeps.items()
        for measure in MEASURES
    }
    tables["Leakage as a % of Crypto-PAn's, with 10% known, 24 bits and 160 views"] = beside
    figures = {
        "trials": trials,
        "addresses": {name: trace["addresses"] for name, trace in measured.items()},
        "leakage_percent": [
            dict(zip(("known_percent", "prefix_bits", "views"), cell, strict=True))
            | {
                m: dict(zip(MEASURES, row, strict=True))
                for m, row in zip(METHODS, mean.tolist(), strict=True)
            }
            for cell, mean in means.items()
        ],
        "percent_of_cryptopan": beside.to_dict("index"),
    }
    notes = (
        f"Means over {len(paths)} traces and {trials} trials each. Unless varied, a host is known "
        "in {}% of the groups, groups have {} bits, and there are {} views.".format(*_USUAL),
        "A blind adversary picks at random among the views that keep his known hosts apart. "
        "Traffic usually shows which view of Scheme II is real.",
        "The paper's figure is from its abstract, for an ISP's traces. Our measure of leakage "
        "follows the author's slides, and may differ from the paper's.",
    )
    return Results(tables, figures, functools.partial(_draw, sweeps), notes)


def _varied(axis: int, value: int) -> Cell:
    known, bits, views = (value if n == axis else usual for n, usual in enumerate(_USUAL))
    return known, bits, views


def _cells() -> list[Cell]:
    return sorted({_varied(n, v) for n, values in enumerate(_SWEEPS.values()) for v in values})


def _measure(path: Path, trials: int) -> dict[str, Any]:
    found = trace_of([path], TableOptions(), False, ThisProcess(), silent).survey(path)[IPV4]
    hosts, random = found[classify(found) == Class.ORDINARY], Random(0)
    if len(hosts) < 2:
        raise InputError(f"{path} has under two IPv4 hosts; docs/studies.md lists the right file")
    leakage = np.mean([trial(hosts, _cells(), random) for _ in range(trials)], axis=0)
    return {"addresses": len(hosts), "leakage": leakage.tolist()}


def _draw(sweeps: dict[str, pd.DataFrame], figure: "Figure") -> None:
    panels = figure.subplots(1, len(sweeps), sharey=True)
    for panel, (name, table) in zip(panels, sweeps.items(), strict=True):
        for method, style in zip(METHODS, ("o-", "s-", "^-", "x:"), strict=True):
            panel.plot(table.index, table[MEASURES[0]][method], style, label=method)
        panel.set(xlabel=name, yscale="log")
        panel.yaxis.set_major_formatter("{x:g}")
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("Other addresses whose first octet leaks (%)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
