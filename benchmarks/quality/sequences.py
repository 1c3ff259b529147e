"""Series against rows synthesized independently, at the same epsilon and unit.

    python -m benchmarks.quality.sequences DATA_FOLDER [RUNS]

The capture is simulated. Prints the tables of docs/sequences.md, as medians over the runs.
"""

import gzip
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import sharekit
from benchmarks.quality.scratch import scratch
from sharekit.encoding.frame import read_frame
from sharekit.encoding.series import DEFAULT_LENGTH
from sharekit.evaluate.intervals import auc
from sharekit.evaluate.series.dynamics import measure_dynamics
from sharekit.evaluate.series.embedding import as_rows
from sharekit.evaluate.series.packets import openings
from sharekit.evaluate.series.sequences import from_frames
from sharekit.evaluate.tables.judge import tell_apart
from sharekit.ingest.traffic.series import read_series
from sharekit.ingest.traffic.simulate import simulate

EPSILON = 6.7
FLOWS = 50_000
ERRORS = ["length", "autocorrelation", "transitions"]


def hdfs_table(source, path, most=None):
    with gzip.open(source, "rt") as file:
        lines = file.readlines()[:most]
        rows = [(f"b{n}", f"E{event}") for n, line in enumerate(lines) for event in line.split()]
    pd.DataFrame(rows, columns=["block", "event"]).to_csv(path, index=False)
    return path


def packet_table(capture):
    flows = read_series(capture, DEFAULT_LENGTH)
    gaps = flows.gaps_ns / 1e9
    gaps[flows.firsts] = np.nan
    kinds = np.char.add(np.array(["out ", "back "])[flows.directions], flows.flags.astype(str))
    return pd.DataFrame({"flow": flows.owners, "kind": kinds, "bytes": flows.sizes, "gap": gaps})


def errors(real, release, key):
    sides = from_frames([real, read_frame(release, like=real)], key, DEFAULT_LENGTH)
    found = measure_dynamics(*sides).errors
    rng = np.random.default_rng(0)
    judged = min(*map(len, sides), 10_000)
    rows = (as_rows(side, sides[0]).sample(judged, rng).values.T for side in sides)
    figures = {name: found[name].release for name in (*ERRORS, "values")}
    return figures | {"AUC": auc(*tell_apart(*rows)).value}


def with_real_lengths(real, rows, key):
    """A stronger baseline than any private one: it is handed the true lengths."""
    keys = real.cells[key].astype(str)
    keys = keys[keys.groupby(keys).cumcount() < DEFAULT_LENGTH].to_numpy()
    return rows.sample(len(keys), replace=True, random_state=0).assign(**{key: keys})


def compare(source, key, recipes, folder):
    is_capture = ".pcap" in source.suffixes
    table = packet_table(source) if is_capture else source
    real = read_frame(table)
    for recipe in recipes:
        output = folder / f"out{'.pcap' if is_capture else '.csv'}"
        series = None if is_capture else key
        sharekit.synth(source, epsilon=EPSILON, series=series, recipe=recipe, output=output)
        figures = openings(read_series(output, DEFAULT_LENGTH)) if is_capture else {}
        yield recipe, figures | errors(real, packet_table(output) if is_capture else output, key)
    rows = sharekit.synth(table, epsilon=EPSILON, unit=key).table
    yield "independent rows", errors(real, rows, key)
    yield "those, in real lengths", errors(real, with_real_lengths(real, rows, key), key)


def main(data, runs):
    with scratch() as folder:
        simulate(FLOWS).write(folder / "simulated.pcap")
        hdfs, both = data / "hdfs/hdfs_train.gz", ["default", "classes"]
        jobs = {
            "HDFS": (hdfs_table(hdfs, folder / "hdfs.csv"), "block", both),
            "Zeek": (data / "flows/zeek_tsv_conn_24hours.log.gz", "id.orig_h", both),
            "simulated capture": (folder / "simulated.pcap", "flow", both),
            "HDFS, 700": (hdfs_table(hdfs, folder / "few.csv", 700), "block", both[:1]),
            "libtrace": (data / "pcap/large/libtrace_fragtest.pcap.gz", "flow", both[:1]),
            "gnutella": (data / "pcap/large/ndpi_gnutella.pcap.gz", "flow", both[:1]),
        }
        found = [
            {"data": title, "method": method, **figures}
            for title, job in [*jobs.items()] * runs
            for method, figures in compare(*job, folder)
        ]
        medians = pd.DataFrame(found).groupby(["data", "method"], sort=False).median()
        print(medians.round(3).to_string(na_rep=""))
        print("real handshakes:", openings(read_series(folder / "simulated.pcap", DEFAULT_LENGTH)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1)
