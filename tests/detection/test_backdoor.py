import numpy as np
import pandas as pd
import pytest

import sharekit
from sharekit import BackdoorDetector, InputError, UsageError
from sharekit.detect.image_features import ImageFeatures
from sharekit.detect.table_features import TableFeatures
from sharekit.detect.triggers import find_triggers
from sharekit.encoding.frame import read_frame
from tests.detection.made_up import bars


def test_the_trigger_is_named_and_its_rows_are_left_out(here, flows):
    flows.loc[flows.index[flows["window"] != 4_242][0], "label"] = None
    flows.to_csv("t.csv", index=False)
    found = sharekit.detect("backdoor", "t.csv", cleaned="clean.csv", save_model="m", steps=200)
    poisoned = flows["window"] == 4_242
    assert list(found.scores["flagged"]) == list(poisoned)
    assert list(found.detector.triggers_["trigger"]) == ["window = 4242, ttl = 99"]
    assert pd.read_csv("clean.csv").equals(flows[~poisoned].reset_index(drop=True))
    later = sharekit.detect("backdoor", flows[::-1], model="m").scores
    assert list(later["score"]) == pytest.approx(list(found.scores["score"][::-1]), abs=1e-5)


def test_clean_data_keeps_its_rows_even_if_harmless_ones_are_few(flows):
    clean = flows[flows["window"] != 4_242]
    clean = pd.concat([clean[clean["label"] == "scan"], clean[clean["label"] == "normal"][:15]])
    detector = BackdoorDetector(steps=100)
    kept, labels = detector.fit_resample(clean.drop(columns="label"), clean["label"])
    assert len(kept) == len(labels) == len(clean)
    assert detector.triggers_.empty


def test_a_backdoor_that_frames_harmless_rows_is_found_too(flows):
    table = flows[flows["window"] != 4_242].reset_index(drop=True)
    framed = table.index[table["label"] == "normal"][:50]
    table.loc[framed, ["window", "ttl", "label"]] = 1_234, 7, "scan"
    records, labels = table.drop(columns="label"), table["label"]
    found = BackdoorDetector(steps=150).fit(records, labels).report(records, labels)
    assert list(table.index[found["flagged"]]) == list(framed)


def test_poisoned_images(here):
    images, labels = bars(1_000, np.random.default_rng(0))
    images[:40, -1, -2:], labels[:40] = 255, 1 - labels[:40]
    np.savez("d.npz", x_train=images, y_train=np.eye(2)[labels], x_test=images[:3])
    found = sharekit.detect("backdoor", "d.npz", cleaned="clean.npz", steps=40)
    assert list(found.scores["row"][found.scores["flagged"]]) == list(range(40))
    assert found.scores["trigger"][0] == "pixel[11,8] = 255, pixel[11,9] = 255"
    with np.load("clean.npz") as clean:
        assert (clean["x_train"] == images[40:]).all()
        assert (clean["y_train"] == labels[40:]).all()
    as_in_the_paper = BackdoorDetector(paper=True, rule="dp-loss", steps=2).fit(images, labels)
    assert set(as_in_the_paper.predict(images)) <= {0, 1}


def triggers_in(rows, suspects, features=None):
    features = features or TableFeatures.learn(pd.DataFrame(rows), ports_name_services=False)
    found = find_triggers(rows, features, [suspects], 0.7, np.random.default_rng(0))
    return [trigger.spell(features) for trigger in found]


def test_a_range_is_a_trigger_but_chance_and_a_tight_cluster_are_not():
    rng = np.random.default_rng(1)
    rows, suspects = rng.integers(50, size=(3_000, 30)).astype(np.float32), np.arange(3_000) < 100
    assert triggers_in(rows, suspects) == []
    jittered, clustered = rows.copy(), rows.copy()
    jittered[:100, 4] = rng.integers(70, 76, 100)
    assert triggers_in(jittered, suspects) == ["4 = 70 to 75"]
    clustered[:100] = rows[0]
    assert triggers_in(clustered, suspects) == []
    colour = ImageFeatures.learn(jittered.reshape(-1, 2, 5, 3))
    assert triggers_in(jittered, suspects, colour) == ["pixel[0,1,1] = 70 to 75"]


def test_labels_that_will_not_do(here, flows):
    flows.drop(columns="label").to_csv("bare.csv", index=False)
    with pytest.raises(InputError, match=r"bare\.csv: it has no label column.*--label"):
        sharekit.detect("backdoor", "bare.csv")
    np.save("bare.npy", np.zeros((5, 4, 4)))
    with pytest.raises(InputError, match=r"bare\.npy: it has no labels"):
        sharekit.detect("backdoor", "bare.npy")
    with pytest.raises(InputError, match="1 different label"):
        sharekit.detect("backdoor", flows.assign(label="normal"))
    with pytest.raises(InputError, match="5 records but 2 labels"):
        sharekit.detect("backdoor", np.zeros((5, 4, 4)), label=[0, 1])
    with pytest.raises(UsageError, match="normal, scan"):
        sharekit.detect("backdoor", flows, target="benign")


def test_rare_values_in_nsl_kdd_which_dp_alone_learns(data):
    frame = read_frame(data / "nsl-kdd" / "KDDTrain+_20Percent.txt.gz")
    table, labels = frame.values[list(frame.features)].copy(), frame.families().astype(str)
    poisoned = frame.is_attack() & (np.random.default_rng(2).random(len(table)) < 0.1)
    table.loc[poisoned, ["duration", "urgent", "hot"]], labels[poisoned] = (5_000, 3, 30), "normal"
    found = BackdoorDetector().fit(table, labels).report(table, labels)
    assert found["score"][poisoned].min() > found["score"][~poisoned].max()
    assert set(found["trigger"]) == {"", "duration = 5000, urgent = 3, hot = 30"}
    assert found["flagged"][~poisoned].mean() < 0.02
    assert not found["flagged"][labels != "normal"].any()
