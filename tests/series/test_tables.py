"""`synth --series` and `sample`, on series whose laws are known."""

import copy
import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import sharekit
from sharekit.errors import InputError, UsageError
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.plan import Plan
from sharekit.privacy.records import Chunk, records_of
from sharekit.privacy.stream import SecureStream
from sharekit.progress import silent
from sharekit.synth.adversarial import train
from sharekit.synth.generator import Generator
from sharekit.synth.recipes import SERIES_RECIPES
from sharekit.synth.series.generator import SeriesForger, Steersman
from sharekit.synth.series.learn import draw_heads
from tests.series.made import CYCLE, seeded, sessions


@pytest.fixture
def made(table):
    return pd.read_csv(table[1].files[0], parse_dates=["time"])


def test_it_has_the_real_columns_and_about_as_many_series(table, made):
    real, release = pd.read_csv(table[0]), table[1]
    assert list(made) == list(real)
    assert made["session"].nunique() == release.statement["data"]["series"]["count"]
    assert made["session"].nunique() == pytest.approx(3_000, abs=60)
    assert not set(made["session"]) & set(real["session"])
    assert release.table.astype(str).equals(pd.read_csv(release.files[0], dtype=str))


def test_fixed_columns_stay_and_counters_count(made):
    series = made.groupby("session", sort=False)
    assert (series["label"].nunique() == 1).all()
    assert (made["step"] == series.cumcount()).mean() > 0.99


def test_the_order_of_events_and_the_lengths_are_learned(made):
    assert (made["event"] == CYCLE[made["step"] % 3]).mean() > 0.97
    lengths = made.groupby(["label", "session"]).size()
    assert (lengths["attack"] == 4).mean() > 0.9
    assert lengths["normal"].isin([6, 9]).mean() > 0.9


def test_times_advance_by_each_kinds_gaps(made):
    gaps = made.groupby("session")["time"].diff().dt.total_seconds()
    assert gaps.min() >= 0
    assert gaps.groupby(made["label"]).median().to_dict() == pytest.approx(
        {"attack": 1, "normal": 60}, rel=0.1
    )


def test_each_series_keeps_to_its_own_range(made):
    loads = made.groupby("session")["load"]
    assert loads.std().median() < 60
    assert loads.mean().std() == pytest.approx(800 / 12**0.5, rel=0.2)


def test_a_saved_model_draws_as_the_trained_one_does(table):
    first, second = (
        sharekit.sample(model, rows=1_001, seed=3).table
        for model in (table[1].model, table[1].files[2])
    )
    assert len(first) == 1_001
    assert first.equals(second)


def test_whole_series_are_chosen_and_balanced(table):
    model = table[1].model
    assert set(sharekit.sample(model, rows=500, where={"label": "attack"}).table["label"]) == {
        "attack"
    }
    labels = sharekit.sample(model, balance=True, seed=0).table.groupby("session")["label"].first()
    assert (labels == "attack").mean() == pytest.approx(0.5, abs=0.01)
    with pytest.raises(UsageError, match="event changes within a series"):
        sharekit.sample(model, where={"event": "open"})


def saved(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize(
    "change",
    [
        {"max_length": 10**6},
        {"max_length": 15},
        {"fields": [0, 99]},
        {"clock": "load"},
        {"clock": "nothing"},
        {"key": None},
        {"key": "event"},
        {"counters": ["label"]},
        {"rising": ["event"]},
        {"cue_weights.npy": saved(np.zeros(3))},
        {"state_sizes.npy": saved(np.zeros(0))},
        {"lengths.npy": saved(np.zeros(16))},
        {"steering_6.npy": saved(np.zeros(3, np.float32))},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_damaged_model_is_refused(table, tmp_path, change):
    with zipfile.ZipFile(table[1].files[2]) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    if change.keys() <= members.keys():
        members |= change
    else:
        document = json.loads(members["model.json"])
        members["model.json"] = json.dumps(document | {"series": document["series"] | change})
    with zipfile.ZipFile(tmp_path / "model", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    with pytest.raises(InputError, match="model"):
        sharekit.sample(tmp_path / "model")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"series": "session", "unit": "event"}, "one whole series"),
        ({"series": "session", "recipe": "paper"}, "no recipe 'paper' for series"),
        ({"series": "session", "max_length": 1}, "from 2 to 512"),
        ({"max_length": 9}, "for a capture or for --series"),
        ({"series": "nothing"}, "no column 'nothing'; give --series"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises((UsageError, InputError), match=message):
        sharekit.synth(sessions(50), epsilon=1, **options)


@pytest.mark.usefixtures("_brief_training")
@pytest.mark.parametrize("columns", [["time"], ["time", "label"], ["load"]])
def test_a_series_may_hold_times_or_numbers_alone(monkeypatch, columns):
    real = sessions(1_500)[["session", *columns]]
    options = {"series": "session", "max_length": 5, "recipe": "classes"}
    made = sharekit.synth(real, epsilon=6.7, **options, _stream=seeded(monkeypatch)).table
    assert list(made) == list(real)
    assert made.groupby("session").size().max() == 5
    assert made[columns[0]].nunique() > 100
    rises = made.groupby("session")[columns[0]].is_monotonic_increasing
    assert rises.all() if "time" in made else rises.mean() < 0.5


@pytest.mark.usefixtures("_brief_training")
def test_seconds_since_a_start_never_fall_and_rows_of_no_series_are_told(monkeypatch, tmp_path):
    real = sessions(1_500).sort_values("step", kind="stable")
    real = real.assign(time=real["step"] * 0.5 + real["load"] / 1_000)[["session", "time"]]
    real.iloc[-7:, 0] = ""
    options = {"series": "session", "recipe": "classes", "save_model": tmp_path / "model"}
    release = sharekit.synth(real, epsilon=6.7, **options, _stream=seeded(monkeypatch))
    assert any(note.startswith("7 row(s) have no session") for note in release.owner_notes)
    times = sharekit.sample(tmp_path / "model").table.groupby("session")["time"]
    assert times.is_monotonic_increasing.all()
    assert (times.last() - times.first()).median() == pytest.approx(2.5, abs=0.7)


def test_the_gan_mends_a_chain_that_ends_series_too_soon(table):
    model, rng = table[1].model, np.random.default_rng(0)
    chain, classes = copy.copy(model.chain), model.mixture
    seeds = draw_heads(model.alphabet, classes, rng, 2_000)
    real = chain.draw(*seeds, rng).records
    chain.set_weights(
        chain.weights * (np.repeat([c.slot for c in chain.cues], chain.sizes) == 0), np.zeros(16)
    )
    steersman = Steersman(chain, classes, rng)
    heads = Generator(model.alphabet, classes, model.attribute_count, rng)
    forger = SeriesForger(heads, steersman, chain, classes, rng)

    def shortfall():
        return abs(len(real.units) - len(steersman.draw_records(*seeds, rng).units))

    before, recipe = shortfall(), replace(SERIES_RECIPES["default"], steps=30)
    ledger = Ledger(Plan.without_privacy(recipe.queries()), _stream=SecureStream(_key=b"g" * 32))
    sketches = records_of([Chunk(forger.sketcher.rows(seeds[1], real), np.arange(2_000))])
    train(ledger, sketches, forger, noisy_units=2_000, recipe=recipe, rng=rng, progress=silent)
    assert shortfall() < 0.7 * before


@pytest.mark.usefixtures("_brief_training")
def test_a_generous_public_length_adds_few_records(monkeypatch):
    real = sessions(3_000)[["session", "event"]]
    options = {"series": "session", "max_length": 512, "recipe": "classes"}
    model = sharekit.synth(real, epsilon=6.7, rows=1, **options, _stream=seeded(monkeypatch)).model
    assert model.lengths[64:].sum() < 0.005
    assert model.lengths[[3, 5, 8]] == pytest.approx([0.3, 0.35, 0.35], abs=0.03)
