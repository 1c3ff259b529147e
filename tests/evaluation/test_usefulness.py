import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import sharekit
from sharekit.evaluate.tables.utility import Confusion
from tests.kdd import EXAMPLE, NAMES


def test_the_scores_are_scikit_learns():
    rng = np.random.default_rng(0)
    truth, guess = rng.integers(0, 4, 300), rng.integers(0, 3, 300)
    found = Confusion.of(truth, guess, 5)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, guess, zero_division=0
    )
    assert [found.precision(i) or 0 for i in range(4)] == pytest.approx(precision)
    assert [found.recall(i) for i in range(4)] == pytest.approx(recall)
    assert found.macro_f1 == pytest.approx(f1.mean())
    assert found.accuracy == pytest.approx(metrics.accuracy_score(truth, guess))
    assert found.recall(4) is None


def test_the_tree_models_agree_with_an_outside_scorer(data, tmp_path):
    real = pd.read_csv(data / "nsl-kdd" / "KDDTrain+_20Percent.txt.gz", names=NAMES)
    real[15_000:].to_csv(tmp_path / "holdout.csv", header=False, index=False)
    scorer = [
        sys.executable,
        data.parent / "tools" / "score_nsl_kdd.py",
        "score",
        tmp_path,
        EXAMPLE,
    ]
    expected = json.loads(subprocess.run(scorer, capture_output=True, check=True).stdout)
    figures = sharekit.evaluate(real[:3_000], EXAMPLE, holdout=tmp_path / "holdout.csv").figures
    found = figures["utility"]["trained_on_release"]
    for key in ("rf", "gb", "xgb"):
        assert found["binary"][key]["accuracy"] == pytest.approx(expected[key], abs=0.01)
    families = found["by_family"]["families"]
    assert found["by_family"]["macro_f1"] == pytest.approx(expected["macro_f1_5"], abs=0.01)
    assert families["R2L"]["recall"] == pytest.approx(expected["r2l_recall"], abs=0.01)


def test_difficulty_is_never_a_feature_and_a_minimum_accuracy_is_enforced(parts):
    def with_only_difficulty_telling(table):
        labels = np.random.default_rng(len(table)).choice(["normal", "smurf"], len(table))
        return table.assign(label=labels, difficulty=np.where(labels == "normal", 21, 0))

    real, holdout, fresh = (with_only_difficulty_telling(part[:400]) for part in parts)
    found = sharekit.evaluate(real, fresh, holdout=holdout, min_accuracy=0.9)
    for side in ("trained_on_release", "trained_on_real"):
        assert all(s["accuracy"] < 0.62 for s in found.figures["utility"][side]["binary"].values())
    assert [check.name for check in found.checks if check.status == "fail"] == ["accuracy"]


def test_a_lost_family_shows_in_the_verdict(parts):
    real, holdout, fresh = (part[:800] for part in parts)
    found = sharekit.evaluate(
        real, fresh[fresh["label"].isin(["normal", "neptune"])], holdout=holdout
    )
    assert "Probe 0% (" in found.highlights[1]


@pytest.mark.parametrize("side", ["real table", "release"])
def test_a_single_class_is_named(parts, side):
    real, _, fresh = (part[:300] for part in parts)
    real = real.assign(label="normal") if side == "real table" else real
    found = sharekit.evaluate(real, fresh.assign(label="normal"), min_accuracy=0.5)
    assert found.highlights[0].endswith(f"the {side} has a single class, 'normal'.")
    assert found.verdict == "fail"


def test_fidelity_sees_a_broken_relation_that_single_columns_hide(parts):
    real, _, fresh = (part.drop(columns="label") for part in parts)
    shuffled = fresh.assign(protocol_type=fresh["protocol_type"].to_numpy()[::-1])
    good, bad = (sharekit.evaluate(real, r).figures["fidelity"] for r in (fresh, shuffled))
    assert bad["tvd_1way"]["release"] == pytest.approx(good["tvd_1way"]["release"], abs=0.002)
    assert good["detection_auc"]["low"] < 0.5 < 0.58 < bad["detection_auc"]["low"]
    assert bad["unseen_combinations"][0]["description"].startswith("protocol_type: ")


def test_a_distance_is_the_share_of_rows_that_must_change(parts):
    real, _, fresh = (part.drop(columns="label") for part in parts)
    figures = sharekit.evaluate(real, fresh.assign(protocol_type="udp")).figures["fidelity"]
    expected = (real["protocol_type"] != "udp").mean()
    assert figures["tvd_by_column"]["protocol_type"]["release"] == pytest.approx(expected, abs=0.01)


def test_an_accuracy_that_guessing_would_reach_is_shown_as_such():
    rows = pd.DataFrame({"bytes": 60, "label": ["normal"] * 90 + ["dos"] * 10})
    found = sharekit.evaluate(rows, rows, holdout=rows)
    assert found.highlights[0].endswith("Always naming the commoner kind scores 90.0%.")
