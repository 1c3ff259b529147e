"""A researcher trains an intrusion detector on a synthetic release.

    python train_ids.py [RELEASE | --model MODEL] [--test REAL_TABLE]

Writes ids-scores.csv, with the share of each kind of traffic that the detector gets right. Only
labelled real traffic, given as --test, shows how good it is.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import sharekit

EXAMPLE = Path(__file__).with_name("nsl-kdd-synthetic.csv.gz")

ON_SYNTHETIC_ROWS = """\
The test rows come from the same generator as the training rows. So this shows that the labels can
be learned and that the pipeline works. It does not show how the detector does on real traffic: the
generator's errors are in both parts, and attacks that it lost are in neither. Pass --test for that.
"""
ON_REAL_ROWS = """\
No test row was trained on. The figures hold for traffic like the test rows, and are optimistic if
the owner made the release from those very rows.
"""


def labelled_rows(dataset, name):
    if dataset.labels is None:
        sys.exit(f"error: {name} has no labelled row; --label names an unusual heading")
    known = dataset.labels["label"].notna()
    return dataset.features[known].replace([np.inf, -np.inf], np.nan), dataset.labels[known]


def new_detector():
    one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=64, sparse_output=False)
    categories = make_column_selector(dtype_include="category")
    encoder = make_column_transformer((one_hot, categories), remainder="passthrough")
    return make_pipeline(encoder, HistGradientBoostingClassifier(random_state=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    given = parser.add_mutually_exclusive_group()
    given.add_argument("release", nargs="?", default=EXAMPLE, help="default: the shipped example")
    given.add_argument("--model", help="draw the training rows from this model, into drawn.csv")
    parser.add_argument("--test", help="labelled real rows with the release's columns")
    parser.add_argument("--label", help="the label's heading, if no statement gives it")
    options = parser.parse_args()

    path = options.release
    if options.model:
        path = sharekit.sample(options.model, output="drawn.csv").files[0]
    release = sharekit.read_table(path, label=options.label)
    statement = release.statement or {"summary": "This table came with no privacy statement."}
    print(statement["summary"], *statement.get("limits", ()), sep="\n- ")

    features, labels = labelled_rows(release, path)
    if options.test:
        real = sharekit.read_table(options.test, like=release)
        test_features, truth = labelled_rows(real, options.test)
    else:
        features, test_features, labels, truth = train_test_split(features, labels, random_state=0)
    detector = new_detector().fit(features, labels["is_attack"])

    # One accuracy hides the rare attacks, which noise harms most.
    is_right = truth["is_attack"] == detector.predict(test_features)
    scores = is_right.groupby(truth["family"].astype(str)).agg(test_rows="size", right="mean")
    trained_on = labels["family"].astype(str).value_counts()
    scores.insert(0, "training_rows", trained_on.reindex(scores.index, fill_value=0))
    scores["tested_on"] = kind = "real" if options.test else "synthetic"
    scores.to_csv("ids-scores.csv")

    print(f"\nAttack or harmless, on {len(truth):,} {kind} rows: {is_right.mean():.1%} right\n")
    print(scores.round(3), ON_REAL_ROWS if options.test else ON_SYNTHETIC_ROWS, sep="\n\n", end="")


if __name__ == "__main__":
    try:
        main()
    except sharekit.SharekitError as error:
        sys.exit(f"error: {error}")
