import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone

import sharekit
from sharekit import BackdoorDetector, InputError, OutlierDetector, UsageError
from sharekit.detect.features import learn_features, rows_of

POINTS = np.random.default_rng(0).normal(size=(60, 3)).astype(np.float32)
NAMED = pd.DataFrame(POINTS, columns=list("abc"))


@pytest.mark.parametrize("learned", [POINTS, NAMED])
def test_a_matrix_is_matched_by_place(learned):
    features = learn_features(learned, ports_name_services=False)
    for later in (POINTS, NAMED, POINTS.tolist(), sparse.csr_array(POINTS)):
        assert (rows_of(later, features) == POINTS).all()
    with pytest.raises(InputError, match="6 columns, but the detector learned from 3"):
        rows_of(np.hstack([POINTS, POINTS]), features)


def test_the_classifier_answers_in_the_labels_it_was_given():
    labels = (POINTS[:, 0] > 0).astype(int)
    detector = clone(BackdoorDetector(rule="dp-loss", steps=30)).fit(POINTS, labels)
    assert (list(detector.classes_), detector.n_features_in_) == ([0, 1], 3)
    assert detector.score(POINTS, labels) > 0.8


def test_records_of_the_wrong_form_are_refused():
    with pytest.raises(InputError, match="differ in size"):
        sharekit.detect("outliers", [[1, 2], [3]])
    with pytest.raises(UsageError, match="a column's heading"):
        sharekit.detect("backdoor", NAMED, label=np.zeros(60))


def test_a_damaged_scale_never_gives_empty_scores(here):
    found = sharekit.detect("outliers", POINTS.tolist(), save_model="m", steps=1)
    model = json.loads((here / "m").read_text())
    model["features"]["columns"][0] |= {"median": 1e300, "span": 1e300}
    (here / "m").write_text(json.dumps(model))
    with pytest.raises(InputError, match="median"):
        OutlierDetector.load("m")
    weights = np.full(len(found.detector.model_.weights) // 4, 1e11, "<f4").tobytes()
    found.detector.model_ = found.detector.model_.model_copy(update={"weights": weights})
    with pytest.raises(InputError, match="model is damaged"):
        found.detector.report(POINTS)
