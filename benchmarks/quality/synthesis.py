"""The quality of `sharekit synth` on NSL-KDD, beside smartnoise-synth's MST.

The scorer is an outside script, so that no figure rests on sharekit's own code. It is called as
`SCORER split DIR --seed N`, which writes DIR/train.csv and DIR/holdout.csv, and as
`SCORER score DIR TABLE`, which prints its figures as JSON.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd

import sharekit
from benchmarks.peers.programs import mst
from benchmarks.quality.scratch import scratch

CASES = ("real", "default:6.7", "classes:6.7", "gan:6.7", "paper:6.7", "default:1", "mst:6.7")


def synthesize(case, real, output):
    recipe, epsilon = case.split(":")
    if recipe == "mst":
        subprocess.run(mst(real, epsilon, output), check=True)
    else:
        sharekit.synth(real, epsilon=float(epsilon), recipe=recipe, output=output)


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
    with scratch() as folder:
        for run in range(arguments.runs):
            subprocess.run([*scorer, "split", folder, "--seed", str(run)], check=True)
            for case in arguments.cases:
                if run and case.startswith("mst"):
                    continue
                table = real = folder / "train.csv"
                if case != "real":
                    table = folder / "synthetic.csv"
                    synthesize(case, real, table)
                figures = json.loads(subprocess.check_output([*scorer, "score", folder, table]))
                figures["unseen_pairs"] = unseen_pairs(table, folder)
                print(case, run, figures, file=sys.stderr, flush=True)
                results.append({"case": case} | figures)
    medians = pd.DataFrame(results).groupby("case", sort=False).median()
    print(medians.T.to_string(float_format="{:.4f}".format))


if __name__ == "__main__":
    main()
