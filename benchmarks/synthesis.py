"""Quality, time and memory of `sharekit synth` on NSL-KDD, beside smartnoise-synth's MST.

The scorer is an outside script, so that no figure rests on sharekit's own code. It is called as
`SCORER split DIR --seed N`, which writes DIR/train.csv and DIR/holdout.csv, and as
`SCORER score DIR TABLE`, which prints its figures as JSON.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import pandas as pd
from side_environment import ROOT, side_python

PEER_LIMIT_S = 600
CASES = ("real", "default:6.7", "classes:6.7", "gan:6.7", "paper:6.7", "default:1", "mst:6.7")


def measure(command):
    """Wall time and peak memory of a whole process, which is stopped at the limit."""
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log)
        timer = threading.Timer(PEER_LIMIT_S, process.kill)
        timer.start()
        _, status, usage = os.wait4(process.pid, 0)
        timer.cancel()
        seconds = time.perf_counter() - start
        if status and seconds < PEER_LIMIT_S:
            log.seek(0)
            sys.exit(log.read())
    return {"finished": not status, "seconds": seconds, "peak_mb": usage.ru_maxrss / 1024}


def command_for(case, real, output):
    recipe, epsilon = case.split(":")
    if recipe != "mst":
        options = ["--epsilon", epsilon, "--recipe", recipe, "-o", output]
        return [sys.executable, "-m", "sharekit", "synth", real, *options]
    steps = ["torch==2.13.0"], ["smartnoise-synth==1.0.8", "packaging"]
    python = side_python("smartnoise", sys.executable, *steps)
    script = ROOT / "benchmarks" / "peers" / "smartnoise_mst.py"
    return [python, script, real, ROOT / "schemas" / "nsl-kdd.toml", epsilon, output]


def unseen_pairs(synthetic, folder):
    """The share of rows whose protocol and service never occur together in the real rows."""
    made, *real = (
        pd.MultiIndex.from_frame(pd.read_csv(path, header=None, usecols=[1, 2]))
        for path in (synthetic, folder / "train.csv", folder / "holdout.csv")
    )
    return (~made.isin({*real[0], *real[1]})).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scorer", type=Path)
    parser.add_argument("--runs", type=int, default=3, help="each on another split; MST runs once")
    parser.add_argument("--cases", nargs="+", default=CASES, metavar="RECIPE:EPSILON")
    arguments = parser.parse_args()
    scorer = [sys.executable, arguments.scorer]
    results = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["SHAREKIT_HOME"] = name
        for run in range(arguments.runs):
            subprocess.run([*scorer, "split", folder, "--seed", str(run)], check=True)
            for case in arguments.cases:
                if run and case.startswith("mst"):
                    continue
                table = real = folder / "train.csv"
                figures = {}
                if case != "real":
                    table = folder / "synthetic.csv"
                    figures = measure(command_for(case, real, table))
                if figures.pop("finished", True):
                    figures |= json.loads(
                        subprocess.check_output([*scorer, "score", folder, table])
                    )
                    figures["unseen_pairs"] = unseen_pairs(table, folder)
                print(case, run, figures, file=sys.stderr, flush=True)
                results.append({"case": case} | figures)
    medians = pd.DataFrame(results).groupby("case", sort=False).median()
    print(medians.T.to_string(float_format="{:.4f}".format))


if __name__ == "__main__":
    main()
