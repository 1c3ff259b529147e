"""Time and memory of `sharekit evaluate` beside an outside scorer, and how often it cries wolf.

The scorer is the one that synthesis.py describes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from synthesis import measure

import sharekit

SHAREKIT = [sys.executable, "-m", "sharekit"]


def speed(scorer, folder):
    real, holdout, release = (folder / f"{name}.csv" for name in ("train", "holdout", "release"))
    model, figures = folder / "kdd.model", folder / "figures.json"
    # In a process of its own, or every later child would start with its memory.
    measure([*SHAREKIT, "synth", real, "--epsilon", "6.7", "-o", release, "--save-model", model])

    def evaluate():
        outputs = ["-o", folder / "report.html", "--json", figures]
        return measure([*SHAREKIT, "evaluate", real, release, "--holdout", holdout, *outputs])

    score = [*scorer, "score", folder, release]
    runs = [(evaluate(), measure(score)) for _ in range(3)]
    for name, times in zip(("evaluate", "scorer"), zip(*runs, strict=True), strict=True):
        print(name, pd.DataFrame(times).median().to_dict())
    theirs = json.loads(subprocess.check_output(score))
    ours = json.loads(figures.read_text())["utility"]["trained_on_release"]
    for key, found in ours["binary"].items():
        print(f"{key}: {found['accuracy']:.4f}, the scorer {theirs[key]}")
    print(f"macro-F1: {ours['by_family']['macro_f1']:.4f}, the scorer {theirs['macro_f1_5']}")

    # Draws from one model stand for three tables of ten times the size.
    for path, rows in ((real, 945_000), (holdout, 315_000), (release, 945_000)):
        subprocess.run([*SHAREKIT, "sample", model, "-o", path, "--rows", str(rows)], check=True)
    print("ten times the rows", evaluate())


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
    parser.add_argument("--false-alarms", type=int, metavar="RUNS", help="in place of the timing")
    arguments = parser.parse_args()
    scorer = [sys.executable, arguments.scorer]
    with tempfile.TemporaryDirectory() as name:
        os.environ["SHAREKIT_HOME"] = name
        subprocess.run([*scorer, "split", name], check=True)
        if arguments.false_alarms:
            false_alarms(Path(name), arguments.false_alarms)
        else:
            speed(scorer, Path(name))


if __name__ == "__main__":
    main()
