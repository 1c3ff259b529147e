import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.ensemble import IsolationForest
from sklearn.exceptions import NotFittedError
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sharekit
from sharekit import InputError, OutlierDetector, OutputError, UsageError
from sharekit.detect.alerts import threshold_for
from sharekit.detect.table_features import TableFeatures
from sharekit.encoding.frame import read_frame
from tests.detection.made_up import bars


@pytest.fixture
def normal(flows):
    return flows[flows["state"] == "closed"].drop(columns="label").reset_index(drop=True)


def test_a_changed_cell_is_flagged_and_named(normal):
    later = normal[:100].astype({"bytes": float})
    later.loc[0, "bytes"], later.loc[1, "service"], later.loc[2, "peers"] = 1e12, "irc", np.nan
    later.loc[3, "state"] = "CLOSED"
    found = OutlierDetector(budget=0.01).fit(normal[100:]).report(later)
    assert found["rarity"][3] < 2
    assert set(found.nlargest(3, "score").index) == {0, 1, 2}
    assert [text.split("; ")[0] for text in found["reasons"][:3]] == ["bytes", "service", "peers"]
    assert ((found["reasons"] != "") == found["flagged"]).all()


def test_a_flood_of_identical_rows_cannot_vouch_for_itself(flows, normal):
    flood = flows[flows["label"] == "scan"].drop(columns="label").iloc[[0] * 120]
    table = pd.concat([flood, normal])
    scores = -OutlierDetector().fit(table).score_samples(table)
    assert scores[:120].min() > scores[120:].max()


@pytest.mark.parametrize("rows", [1, 40])
def test_awkward_columns_all_get_a_score(rows):
    table = pd.DataFrame(
        {
            "constant": 7,
            "empty": np.nan,
            "wild": np.resize([np.inf, -np.inf, 1e300, -5, np.nan], rows),
            "gappy": pd.array(np.resize([1, None], rows), "Int64"),
            "word": np.resize(np.array(["a", None, 3], object), rows),
            "yes": True,
            "when": pd.Timestamp("2025-01-01"),
        }
    )
    found = OutlierDetector(steps=3).fit(table).report(table, budget=1)
    assert np.isfinite(found[["score", "dp_loss", "distance", "rarity"]]).all(axis=None)
    assert found["flagged"].all()


def test_ports_name_services_and_clients_ports_are_all_alike():
    table = pd.DataFrame({"Dst Port": [80] * 500 + [8080] * 100 + list(range(40_000, 40_400))})
    features = TableFeatures.learn(table, ports_name_services=True)
    rarity = features.rarities(
        features.compact(pd.DataFrame({"dst_port": [80.0, 8080, 51_234, 23]}))
    )
    assert np.exp(-rarity[:, 0]) == pytest.approx([0.5, 0.1, 0.4, 0.0005])


def test_it_is_a_scikit_learn_outlier_detector():
    points = np.random.default_rng(0).normal(size=(200, 6))
    points[:4] += 30
    detector = clone(OutlierDetector(steps=20).set_params(budget=0.02))
    with pytest.raises(NotFittedError):
        detector.predict(points)
    pipeline = make_pipeline(StandardScaler(), detector)
    assert list(pipeline.fit_predict(points)) == [-1] * 4 + [1] * 196
    assert list(pipeline.decision_function(points) < 0) == [True] * 4 + [False] * 196


@given(st.lists(st.integers(0, 9), min_size=1), st.floats(0, 1))
def test_a_budget_flags_as_many_as_it_allows_and_splits_no_tie(scores, budget):
    scores, allowed = np.array(scores, float), math.ceil(round(budget * len(scores), 6))
    threshold = threshold_for(scores, budget)
    assert (scores > threshold).sum() <= allowed
    assert (scores > threshold).all() or (scores >= threshold).sum() > allowed


@pytest.mark.parametrize(("shape", "paper"), [((12, 10), False), ((9, 18, 3), True)])
def test_odd_images(here, shape, paper):
    rng = np.random.default_rng(1)
    images = bars(300, rng, shape)[0]
    images[:6, -3:] = 255
    if paper:
        assert np.isfinite(
            OutlierDetector(paper=True, steps=2).fit(images).score_samples(images)
        ).all()
        return
    np.save("images.npy", images / 255)
    found = sharekit.detect("outliers", "images.npy", budget=0.02, steps=30, save_model="m").scores
    assert list(found["row"][found["flagged"]]) == list(range(6))
    assert found["reasons"][0].startswith(("pixel[9,", "pixel[10,", "pixel[11,"))
    with pytest.raises(InputError, match="12 × 10 × 1"):
        sharekit.detect("outliers", images[:, 1:], model="m")


def test_scores_and_the_model_are_the_owners_and_repeat(here, normal):
    normal.rename(columns={"peers": "=cmd()"}).assign(label="x").to_csv("t.csv", index=False)
    sharekit.detect("outliers", "t.csv", output="a.csv", save_model="m", budget=0.5, steps=20)
    sharekit.detect("outliers", "t.csv", output="b.csv", model="m", cleaned="kept.csv")
    assert (here / "a.csv").read_text() == (here / "b.csv").read_text()
    assert {(here / name).stat().st_mode & 0o777 for name in ("a.csv", "m")} == {0o600}
    scores = pd.read_csv("a.csv", keep_default_na=False)
    assert list(scores)[:4] == ["row", "score", "flagged", "dp_loss"]
    assert list(scores["row"]) == list(range(len(normal)))
    assert scores["reasons"].str.startswith("'=cmd()").any()
    assert not scores["reasons"].str.startswith("=").any()
    assert list(pd.read_csv("kept.csv")["bytes"]) == list(normal["bytes"][scores["flagged"] == 0])
    model = json.loads((here / "m").read_text())
    assert "label" not in [column["name"] for column in model["features"]["columns"]]
    assert "epsilon" not in model

    with pytest.raises(InputError, match=r"no column 'bytes'"):
        sharekit.detect("outliers", normal.drop(columns="bytes"), model="m")
    with pytest.raises(InputError, match="another kind"):
        sharekit.LogDetector.load("m")
    for change, cause in (
        ({"version": 2}, "newer"),
        ({"weights": model["weights"][:-16]}, "damaged"),
        ({"references": ""}, "damaged"),
        ({"threshold": "high"}, "threshold"),
    ):
        (here / "bad").write_text(json.dumps(model | change))
        with pytest.raises(InputError, match=f"cannot read bad: .*{cause}"):
            OutlierDetector.load("bad")
    with pytest.raises(InputError, match="not a model"):
        OutlierDetector.load("t.csv")


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"budget": 5}, UsageError, "from 0 to 1"),
        ({"budget": 0.1, "threshold": 1}, UsageError, "give one"),
        ({"noise_multiplier": -1}, UsageError, "σ must be"),
        ({"steps": 0}, UsageError, "steps must be"),
        ({"rule": "magic"}, UsageError, "no rule 'magic'"),
        ({"window": 3}, UsageError, "no setting window"),
        ({"model": "m", "train": "t.csv"}, UsageError, "already trained"),
        ({"label": "verdict"}, sharekit.SharekitError, "verdict"),
        ({"output": "t.csv"}, OutputError, "also an input"),
        ({"train": "objects.npy"}, InputError, "objects.npy: .*Python objects"),
        ({"train": "flat.npy"}, InputError, "flat.npy: it has no records"),
    ],
)
def test_refusals(here, normal, options, error, words):
    normal[:50].to_csv("t.csv", index=False)
    np.save("objects.npy", np.array([{}]))
    np.save("flat.npy", np.arange(5))
    with pytest.raises(error, match=words):
        sharekit.detect("outliers", "t.csv", **options)


@pytest.mark.parametrize(
    "name", ["nsl-kdd/KDDTrain+_20Percent.txt.gz", "flows/cicids2017_tuesday_balanced.csv.gz"]
)
def test_real_attacks_are_ranked_better_than_by_an_isolation_forest(data, name):
    frame = read_frame(data / name)
    rng, is_attack = np.random.default_rng(2), frame.is_attack()
    rows = [rng.choice(np.flatnonzero(is_attack == k), n) for k, n in ((0, 4_750), (1, 250))]
    table, truth = (
        frame.values[list(frame.features)].iloc[np.hstack(rows)],
        np.arange(5_000) >= 4_750,
    )
    plain = np.arcsinh(np.nan_to_num(pd.get_dummies(table).to_numpy(float), posinf=0))
    ours, theirs = (
        average_precision_score(truth, -detector.fit(records).score_samples(records))
        for detector, records in (
            (OutlierDetector(), table),
            (IsolationForest(random_state=0), plain),
        )
    )
    assert ours > theirs
