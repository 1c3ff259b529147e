"""Single runs on real NSL-KDD, judged by the outside scorer that lies beside the data."""

import json
import subprocess
import sys

import pandas as pd
import pytest

import sharekit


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
    scores = score(epsilon=6.7)
    floors = {"rf": 0.993, "gb": 0.993, "xgb": 0.993, "mlp": 0.99, "lr": 0.97, "lsvm": 0.97}
    assert below(scores, floors | {"gnb": 0.88}) == {}
    assert scores["tvd_2way"] < 0.013
    assert scores["detect_auc"] < 0.8
    assert scores["unseen_pairs"] < 0.005


def test_the_paper_recipe_beats_the_papers_table_5(score):
    paper = {"rf": 0.8456, "lsvm": 0.5292, "lr": 0.544, "gnb": 0.6831, "gb": 0.9038, "mlp": 0.5893}
    assert below(score(epsilon=6.7, recipe="paper"), paper) == {}
