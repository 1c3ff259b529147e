"""How well XGBoost, trained on synthetic flow tables, labels a real quarter that was held out.

Splitting and scoring use pandas and scikit-learn alone, so no figure rests on sharekit's reader.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from xgboost import XGBClassifier

import sharekit
from benchmarks.quality.scratch import scratch

NETFLOW_NOT_FEATURES = ["IPV4_SRC_ADDR", "IPV4_DST_ADDR", "Label", "Dataset"]
CASES = ("cic-tuesday", "nf-bot-iot", "kdd", "kdd-renamed")


def load(case, data):
    """The table, its label, and the columns that are no features."""
    if case == "cic-tuesday":
        return pd.read_csv(data / "flows/cicids2017_tuesday_balanced.csv.gz"), "Label", []
    if case == "nf-bot-iot":
        table = pd.read_csv(data / "flows/nf-bot-iot-v2_reduced.csv.gz")
        return table, "Attack", NETFLOW_NOT_FEATURES
    table = pd.read_csv(data / "nsl-kdd/KDDTrain+.txt.gz", header=None)
    # R's numbering leaves the table to be recognised by its shape; any other names do not.
    table.columns = [f"{'V' if case == 'kdd' else 'x'}{n + 1}" for n in range(43)]
    return table, table.columns[41], [table.columns[42]]


def scores(train, test, label, ignored):
    both = pd.concat([train, test], ignore_index=True)
    labels = both[label]
    if (labels == "neptune").any():
        labels = labels == "normal"
    features = pd.get_dummies(both.drop(columns=[label, *ignored])).astype(float).clip(-1e30, 1e30)
    classes, targets = np.unique(labels[: len(train)], return_inverse=True)
    model = XGBClassifier(n_estimators=50).fit(features[: len(train)].to_numpy(), targets)
    predicted = classes[model.predict(features[len(train) :].to_numpy())]
    truth = labels[len(train) :].to_numpy()
    return (predicted == truth).mean(), f1_score(truth, predicted, average="macro")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds flows/ and nsl-kdd/")
    parser.add_argument("--cases", nargs="+", default=CASES, choices=CASES)
    parser.add_argument("--epsilon", type=float, default=6.7)
    parser.add_argument("--recipe", default="default")
    parser.add_argument("--seed", type=int, default=0, help="of the split")
    parser.add_argument("--no-real", action="store_true", help="skip training on the real rows")
    arguments = parser.parse_args()
    with scratch() as folder:
        real, made = folder / "real.csv", folder / "made.csv"
        for case in arguments.cases:
            table, label, ignored = load(case, arguments.data)
            is_held = np.random.default_rng(arguments.seed).random(len(table)) < 0.25
            train, test = table[~is_held], table[is_held]
            train.to_csv(real, index=False)
            options = {"epsilon": arguments.epsilon, "recipe": arguments.recipe}
            sharekit.synth(real, label=label, output=made, **options)
            line = f"{case}: {len(train):,} rows"
            sources = {"synthetic": pd.read_csv(made), "real": train}
            for name in list(sources)[: 2 - arguments.no_real]:
                accuracy, f1 = scores(sources[name], test, label, ignored)
                line += f"; {name}: accuracy {accuracy:.4f}, macro-F1 {f1:.3f}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
