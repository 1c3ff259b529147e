import json

import pandas as pd
import pytest

import sharekit
from tests.kdd import EXAMPLE, NAMES


def test_a_release_comes_with_its_statement_and_without_what_gives_the_label_away():
    release, plain = sharekit.read_table(EXAMPLE), pd.read_csv(EXAMPLE, names=NAMES)
    assert release.statement["unit"] == "one row"
    assert list(release.table) == NAMES
    assert list(release.features) == NAMES[:41]
    assert list(release.features["src_bytes"]) == list(plain["src_bytes"])
    assert list(release.labels["is_attack"]) == list(plain["label"] != "normal")
    assert set(release.labels["family"][plain["label"] == "smurf"]) == {"DoS"}


@pytest.fixture
def release(tmp_path):
    """Only its statement knows that `seat` is invented, and that `outlook` is the label."""
    path = tmp_path / "got.csv"
    path.write_text("seat,bytes,proto,outlook\n1,40,tcp,benign\n2,90,udp,scan\n3,7,tcp,scan\n")
    card = {"epsilon": 1, "delta": 1e-6, "data": {"label": "outlook", "invented": ["seat"]}}
    (tmp_path / "got.csv.privacy.json").write_text(json.dumps(card))
    return path


def test_the_statement_names_the_label_and_the_invented_columns(release):
    found = sharekit.read_table(release)
    assert list(found.features) == ["bytes", "proto"]
    assert list(found.labels["is_attack"]) == [False, True, True]


def test_test_rows_are_read_like_the_release(release, tmp_path):
    own = tmp_path / "own.csv"
    own.write_text("Outlook;PROTO;Bytes;ttl\nSCAN;TCP;5;64\nBenign;UDP;6;64\n")
    found = sharekit.read_table(own, like=sharekit.read_table(release))
    assert found.features.to_dict("list") == {"bytes": [5, 6], "proto": ["tcp", "udp"]}
    assert list(found.labels["label"]) == ["scan", "benign"]
    assert found.statement is None


def test_test_rows_that_lack_a_feature_are_refused(release):
    own = pd.DataFrame({"bytes": [5, 6], "outlook": ["scan", "benign"]})
    with pytest.raises(sharekit.InputError, match=r"lacks 1 of .* features, starting with 'proto'"):
        sharekit.read_table(own, like=sharekit.read_table(release))


def test_a_table_may_have_no_label():
    assert sharekit.read_table(pd.DataFrame({"bytes": [5], "packets": [1]})).labels is None


def test_a_damaged_statement_is_refused(release):
    release.with_name("got.csv.privacy.json").write_text('{"epsilon": "small"}')
    with pytest.raises(sharekit.InputError, match="is not a privacy statement"):
        sharekit.read_table(release)
