"""Whether `sharekit evaluate` agrees with an outside scorer, and how often it cries wolf.

The scorer is the one that synthesis.py describes.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd

import sharekit
from benchmarks.quality.scratch import scratch


def agreement(scorer, folder):
    real, holdout, release = (folder / f"{name}.csv" for name in ("train", "holdout", "release"))
    figures = folder / "figures.json"
    sharekit.synth(real, epsilon=6.7, output=release)
    sharekit.evaluate(real, release, holdout=holdout, json_output=figures)
    theirs = json.loads(subprocess.check_output([*scorer, "score", folder, release]))
    ours = json.loads(figures.read_text())["utility"]["trained_on_release"]
    for key, found in ours["binary"].items():
        print(f"{key}: {found['accuracy']:.4f}, the scorer {theirs[key]}")
    print(f"macro-F1: {ours['by_family']['macro_f1']:.4f}, the scorer {theirs['macro_f1_5']}")


def false_alarms(folder, runs):
    rows = pd.read_csv(folder / "train.csv", header=None)
    for run in range(runs):
        size = (500, 2_000, 10_000, len(rows))[run % 4]
        real = rows.sample(size, random_state=run)
        release = sharekit.synth(real, epsilon=6.7, report=folder / "report.html")
        alone = sharekit.evaluate(real, release.table)
        failed = [
            c.finding for e in (release.evaluation, alone) for c in e.checks if c.status == "fail"
        ]
        print(
            f"{size} rows: {release.evaluation.verdict}; no holdout: {alone.verdict}",
            *failed,
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scorer", type=Path)
    parser.add_argument(
        "--false-alarms", type=int, metavar="RUNS", help="in place of the agreement"
    )
    arguments = parser.parse_args()
    scorer = [sys.executable, arguments.scorer]
    with scratch() as folder:
        subprocess.run([*scorer, "split", folder], check=True)
        if arguments.false_alarms:
            false_alarms(folder, arguments.false_alarms)
        else:
            agreement(scorer, folder)


if __name__ == "__main__":
    main()
