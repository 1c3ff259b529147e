"""Single runs on real data. NSL-KDD is judged by the outside scorer that lies beside the data."""

import json
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import sharekit
from sharekit.synth.recipes import RECIPES
from tests.kdd import EXAMPLE, NAMES


@pytest.fixture(scope="module")
def score(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("split")
    scorer = [sys.executable, data.parent / "tools" / "score_nsl_kdd.py"]
    if not scorer[1].exists():
        pytest.skip(f"{scorer[1]} is missing")
    subprocess.run([*scorer, "split", folder], check=True)
    real = pd.read_csv(data / "nsl-kdd" / "KDDTrain+.txt.gz", header=None, usecols=[1, 2])

    def run(**options):
        release = sharekit.synth(folder / "train.csv", output=folder / "out.csv", **options)
        pairs = pd.MultiIndex.from_frame(release.table[["protocol_type", "service"]])
        scores = json.loads(subprocess.check_output([*scorer, "score", folder, folder / "out.csv"]))
        return scores | {"unseen_pairs": 1 - pairs.isin(pd.MultiIndex.from_frame(real)).mean()}

    return run


def below(scores, floors):
    return {name: scores[name] for name, floor in floors.items() if scores[name] < floor}


def test_the_main_job_trains_good_detectors(score):
    # Figures that hang on a few dozen rare attacks vary too much for one run: see benchmarks/.
    scores = score(epsilon=6.7, rows=35_000)
    floors = {"rf": 0.992, "gb": 0.992, "xgb": 0.992, "mlp": 0.987, "lr": 0.97, "lsvm": 0.97}
    assert below(scores, floors | {"gnb": 0.88}) == {}
    assert scores["tvd_2way"] < 0.015
    assert scores["detect_auc"] < 0.8
    assert scores["unseen_pairs"] < 0.005


def test_the_paper_recipe_learns_what_its_starting_marginals_lack(monkeypatch):
    monkeypatch.setitem(RECIPES, "paper", replace(RECIPES["paper"], steps=120, sampling_rate=0.1))
    real = pd.read_csv(EXAMPLE, names=NAMES)[["protocol_type", "flag", "serror_rate", "label"]]
    made = sharekit.synth(real, epsilon=6.7, schema="nsl-kdd", recipe="paper").table
    # Independent columns would give the share of all rows, about a third.
    assert (made.loc[made["flag"] == "S0", "label"] == "neptune").mean() > 0.7


def test_a_learned_domain_trains_a_good_detector(data):
    real = pd.read_csv(data / "flows" / "cicids2017_tuesday_balanced.csv.gz")
    held = real.sample(frac=0.25, random_state=0)
    made = sharekit.synth(real.drop(held.index), epsilon=6.7, recipe="classes").table
    forest = RandomForestClassifier(15, random_state=0).fit(made.iloc[:, :-1], made["Label"])
    assert forest.score(held.iloc[:, :-1], held["Label"]) > 0.99
