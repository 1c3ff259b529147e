import io
import json
import zipfile

import numpy as np
import pytest

import sharekit
from sharekit import InputError, UsageError
from tests.kdd import SCHEMA


def test_a_saved_model_gives_the_same_rows_for_the_same_seed_at_no_cost(trained):
    first, second = (
        sharekit.sample(m, rows=300, seed=7) for m in (trained.model, trained.files[2])
    )
    assert first.table.equals(second.table)
    assert not first.table.equals(sharekit.sample(trained.model, rows=300).table)
    assert second.statement["steps"] == trained.statement["steps"]
    assert second.statement["epsilon"] == trained.statement["epsilon"]


@pytest.mark.parametrize(
    "where", [{"label": "smurf"}, {"protocol_type": "udp", "label": "normal"}, {"src_bytes": 0}]
)
def test_where_gives_just_as_many_matching_rows(trained, where):
    table = sharekit.sample(trained.model, rows=777, where=where).table
    assert len(table) == 777
    assert all((table[name] == value).all() for name, value in where.items())


def test_where_follows_the_models_own_conditional_distribution(trained):
    everything = sharekit.sample(trained.model, rows=70_000, seed=1).table
    chosen = sharekit.sample(trained.model, rows=9_000, where={"flag": "REJ"}, seed=1).table
    expected = (everything.loc[everything["flag"] == "REJ", "label"] == "normal").mean()
    assert len(everything) == 70_000
    assert (chosen["label"] == "normal").mean() == pytest.approx(expected, abs=0.03)


def test_a_family_stands_for_its_attacks(trained):
    labels = set(sharekit.sample(trained.model, where={"Class": "dos"}).table["label"])
    assert {"neptune", "smurf"} <= labels <= set(SCHEMA.families["DoS"])


def test_several_values_for_a_column_are_alternatives(trained):
    table = sharekit.sample(trained.model, rows=500, where={"flag": ["S0", "REJ"]}).table
    assert set(table["flag"]) == {"S0", "REJ"}


def test_balance_does_not_blow_noise_up_into_impossible_rows(trained):
    release = sharekit.sample(trained.model, rows=600, where={"protocol": "udp"}, balance=True)
    assert set(release.table["label"]) == set(release.statement["data"]["labels"])
    assert {"normal", "teardrop"} <= set(release.table["label"])
    assert not release.table["label"].isin(["neptune", "smurf", "back"]).any()


def test_balance_gives_every_label_its_turn(trained):
    counts = sharekit.sample(trained.model, rows=1_000, balance=True).table["label"].value_counts()
    assert set(counts.index) == set(trained.statement["data"]["labels"])
    assert counts.max() - counts.min() <= 1


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ({"colour": "red"}, "no column 'colour'"),
        ({"label": "ransom"}, "its labels are normal"),
        ({"count": 9_999}, "no rows with count=9999"),
        ({"protocol_type": "icmp", "service": "http"}, "almost never"),
    ],
)
def test_an_impossible_condition_is_refused_and_leaves_no_file(trained, tmp_path, where, cause):
    with pytest.raises(UsageError, match=cause):
        sharekit.sample(trained.model, where=where, output=tmp_path / "out.csv")
    assert list(tmp_path.iterdir()) == []


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def edited(**changes):
    return lambda old: json.dumps(json.loads(old) | changes)


@pytest.mark.parametrize(
    ("member", "change", "cause"),
    [
        ("model.json", edited(version=2), "newer sharekit"),
        ("model.json", edited(noisy_rows=-1), "noisy_rows"),
        ("model.json", edited(generator_arrays=3), "weights do not fit"),
        ("model.json", lambda old: "[" * 99_999, "damaged"),
        ("class_sizes.npy", lambda old: npy(np.array([print], dtype=object)), "damaged"),
        ("class_sizes.npy", lambda old: old[:-8], "damaged"),
        ("class_sizes.npy", lambda old: npy(np.ones(1)), "do not fit"),
        ("class_tables.npy", lambda old: npy(np.load(io.BytesIO(old)) * np.nan), "do not fit"),
        ("bin_of_cell.npy", lambda old: npy(np.load(io.BytesIO(old)) * 2), "do not fit"),
        ("generator_0.npy", lambda old: npy(np.ones(3, np.float32)), "weights do not fit"),
        ("generator_0.npy", lambda old: bytes(300 << 20), "unpacks to more"),
    ],
    ids=range(11),
)
def test_a_tampered_model_is_refused(trained, tmp_path, member, change, cause):
    with (
        zipfile.ZipFile(trained.files[2]) as old,
        zipfile.ZipFile(tmp_path / "model", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    with pytest.raises(InputError, match=cause):
        sharekit.sample(tmp_path / "model")
