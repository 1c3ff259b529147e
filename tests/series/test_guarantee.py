"""The unit is one whole series: checked on neighbouring inputs."""

import json
import zipfile
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sharekit
from sharekit.errors import InputError
from sharekit.ingest.traffic.packets import lay_out
from sharekit.ingest.traffic.series import Series
from sharekit.ingest.traffic.simulate import START_S, simulate
from sharekit.ingest.traffic.writer import write_pcap
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.plan import Plan, Query, Step
from sharekit.privacy.records import MISSING, Chunk, records_of
from sharekit.privacy.stream import SecureStream
from sharekit.privacy.tallies import noisy_tallies, tally
from tests.replay import Replay
from tests.series.made import sessions

SIZES = [3, 5]
records = st.lists(st.tuples(*(st.integers(MISSING, size - 1) for size in SIZES)), min_size=1)


def chunk_of(series):
    units = np.repeat(np.arange(len(series)), list(map(len, series)))
    return Chunk(np.concatenate(series), units)


def ledger_with(noise):
    return Ledger(Plan((Step(Query("t", 1), noise),), None), _stream=SecureStream(_key=b"t" * 32))


@given(st.lists(records, min_size=1, max_size=5))
def test_tallies_are_those_of_a_naive_loop(series):
    expected = [np.zeros(size) for size in SIZES]
    for own in series:
        for total, codes in zip(expected, zip(*own, strict=True), strict=True):
            counts = np.array([codes.count(cell) for cell in range(len(total))])
            total += counts / (np.linalg.norm(counts) or 1)
    assert tally(chunk_of(series), SIZES) == pytest.approx(np.concatenate(expected))


@given(st.lists(records, min_size=1, max_size=5), records, st.floats(0.1, 10))
def test_any_series_moves_the_tallies_by_at_most_one(series, extra, weight):
    asked = []
    for own in (series, [extra, *series]):
        ledger = ledger_with(0)
        ledger.release = lambda name, raw: asked.append(raw) or raw
        noisy_tallies(ledger, "t", records_of([chunk_of(own)]), SIZES, [1, weight])
    assert np.linalg.norm(asked[0] - asked[1]) <= 1 + 1e-9


def test_tallies_get_the_noise_that_they_state():
    empty = records_of([chunk_of([np.empty((0, 2), int)])])
    counts, stds = noisy_tallies(ledger_with(12), "t", empty, [20_000] * 2, [3, 4])
    assert stds[[0, -1]] == pytest.approx([20, 15])
    assert counts.reshape(2, -1).std(axis=1) == pytest.approx([20, 15], rel=4 / 40_000**0.5)


def released(folder, source, name, **options):
    folder.mkdir()
    files = {"output": folder / name, "save_model": folder / "model"}
    release = sharekit.synth(source, epsilon=6.7, max_length=8, **files, **options)
    with zipfile.ZipFile(release.files[2]) as archive:
        members = [archive.read(member) for member in archive.namelist()]
    return [release.files[0].read_bytes(), release.files[1].read_bytes(), *members]


def assert_only_noisy_answers_differ(replay, original, neighbour):
    assert neighbour == original
    charged = {step["name"] for step in json.loads(original[1])["steps"]}
    assert {*replay.gaps, "discriminators"} <= charged
    assert max(replay.gaps.values()) <= 1 + 1e-9, replay.gaps
    assert min(replay.gaps[name] for name in ("lengths", "transitions", "bins")) > 0.3
    # One more example, and every other the same.
    before, after = (sorted(map(tuple, examples)) for examples in replay.examples)
    assert len(after) == len(before) + 1
    assert any(after[:at] + after[at + 1 :] == before for at in range(len(after)))
    assert max(replay.gradient_norms) <= 1 + 1e-5


@pytest.mark.usefixtures("_brief_training")
def test_a_long_odd_series_reaches_the_release_only_through_bounded_answers(tmp_path, monkeypatch):
    real = sessions(700)
    odd = sessions(80, seed=1).assign(session="intruder", load=lambda rows: rows["load"] ** 3)
    odd.loc[::2, ["event", "label"]] = "only-this-series"
    odd.loc[::7, "time"] = ""
    # Its rows come first, last and between, so every other series moves.
    places = np.linspace(-1, len(real), len(odd))
    neighbour = pd.concat([real, odd.set_axis(places)]).sort_index(kind="stable")
    replay = Replay(monkeypatch)
    files = [
        released(tmp_path / name, rows, "out.csv", series="session")
        for name, rows in (("original", real), ("neighbour", neighbour))
    ]
    assert_only_noisy_answers_differ(replay, *files)
    assert not any(b"only-this" in file or b"intruder" in file for file in files[1])


@pytest.mark.usefixtures("_brief_training")
def test_a_5_tuple_is_one_unit_however_timeouts_split_it(tmp_path, monkeypatch):
    made = simulate(700)
    # Two hundred connections on the same ports, an hour apart, that begin before all else.
    flags = np.tile([0x02, 0x12, 0x14], 200)
    heads = (np.array([value]) for value in (6, 4, 31_337, 4_242, (START_S - 9) * 10**9, 600))
    gaps = np.where(flags == 0x02, 3_600 * 10**9, 1_000)
    odd = Series(*heads, np.full(600, 9_000), gaps, (flags != 0x02) * 1, flags)
    both = Series(
        *(np.append(getattr(made.series, f.name), getattr(odd, f.name)) for f in fields(odd))
    )
    made.write(tmp_path / "original.pcap")
    with (tmp_path / "neighbour.pcap").open("wb") as file:
        write_pcap(file, lay_out(both, seed=0, hosts=np.column_stack([made.hosts, [9, 70_000]])))
    assert (sharekit.flows(tmp_path / "neighbour.pcap").table["src_port"] == 31_337).sum() == 200

    replay = Replay(monkeypatch)
    files = [
        released(tmp_path / name, tmp_path / f"{name}.pcap", "out.pcap")
        for name in ("original", "neighbour")
    ]
    assert_only_noisy_answers_differ(replay, *files)


def test_the_statement_names_the_unit_and_the_length(table, capture):
    for (_, release), unit, column in (
        (table, "all rows with one value of session", "session"),
        (
            capture,
            "all packets of one 5-tuple (in a tunnel, the inner one), in both directions",
            None,
        ),
    ):
        statement = json.loads(release.files[1].read_text())
        assert statement["unit"] == unit
        assert 6.6 < statement["epsilon"] <= 6.7
        assert statement["data"]["series"].items() >= {"column": column, "max_length": 16}.items()
        assert sum(step["budget_share"] for step in statement["steps"]) == pytest.approx(
            1, abs=1e-4
        )
        assert any("NSL-KDD's windows" in limit for limit in statement["limits"])


@pytest.mark.parametrize("flows", [0, 60])
def test_a_small_capture_is_refused_and_leaves_no_file(tmp_path, flows):
    simulate(flows or 1).write(tmp_path / "small.pcap")
    if not flows:
        (tmp_path / "small.pcap").write_bytes((tmp_path / "small.pcap").read_bytes()[:24])
    with pytest.raises(InputError, match=r"small\.pcap: too few flows"):
        sharekit.synth(tmp_path / "small.pcap", epsilon=6.7, output=tmp_path / "out.pcap")
    assert [path.name for path in tmp_path.iterdir()] == ["small.pcap"]


def test_many_rows_do_not_make_up_for_few_series():
    real = sessions(2_000).assign(session=lambda rows: rows.index % 20)
    with pytest.raises(InputError, match=r"too few series \(values of session\)"):
        sharekit.synth(real, epsilon=6.7, series="session")


@pytest.mark.usefixtures("_brief_training")
def test_runs_on_one_table_add_up_whatever_their_unit(tmp_path, monkeypatch):
    monkeypatch.setenv("SHAREKIT_HOME", str(tmp_path))
    real = sessions(700)[["session", "event"]]
    for option in ({}, {"unit": "session"}, {"series": "session"}):
        release = sharekit.synth(real, epsilon=6.7, rows=1, recipe="classes", header=True, **option)
    assert release.running_total.runs == 3
