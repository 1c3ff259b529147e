"""The premises of the guarantee, checked on whole runs."""

import json
import re
import zipfile

import dp_accounting
import numpy as np
import pytest
from scipy.special import ndtr

import sharekit
from sharekit.privacy.stream import SecureStream
from tests.flows_table import as_csv, as_json, flow_rows
from tests.kdd import NAMES, changed, example_lines, write_lines
from tests.replay import Replay

pytestmark = pytest.mark.usefixtures("_brief_training")

LINES = example_lines(2_500)
EXTRA_ROWS = {
    "extreme": changed(
        LINES[0],
        **{
            **dict.fromkeys(NAMES, 9e9),
            "protocol_type": "tcp",
            "service": "http",
            "flag": "SH",
            "label": "normal",
        },
    ),
    "outside": changed(LINES[0], service="only-one-row", hot="", count="1.5", label="NEPTUNE."),
}


def released_bytes(release):
    table, statement, model = release.files
    with zipfile.ZipFile(model) as archive:
        members = [archive.read(name) for name in archive.namelist()]
    return [table.read_bytes(), statement.read_bytes(), *members]


def run(folder, lines, **options):
    folder.mkdir()
    return sharekit.synth(
        write_lines(folder / "real.csv", lines),
        epsilon=6.7,
        output=folder / "out.csv",
        save_model=folder / "model",
        **options,
    )


@pytest.mark.parametrize(("recipe", "extras"), [("default", ["outside"]), ("paper", ["extreme"])])
def test_a_row_reaches_the_release_only_through_bounded_noisy_answers(
    tmp_path, monkeypatch, recipe, extras
):
    replay = Replay(monkeypatch)
    original = run(tmp_path / "original", LINES, recipe=recipe)
    charged = [step["name"] for step in original.statement["steps"]]
    assert charged == [*replay.answers, "discriminators"]
    assert len(replay.gradients) == original.statement["steps"][-1]["repeats"]
    for extra in extras:
        neighbour = run(tmp_path / extra, [*LINES, EXTRA_ROWS[extra]], recipe=recipe)
        assert all(0.3 < gap <= 1 + 1e-9 for gap in replay.gaps.values()), replay.gaps
        assert released_bytes(neighbour) == released_bytes(original)
    assert 0.3 < max(replay.gradient_norms) <= 1 + 1e-5


ROWS = flow_rows(2_000)
ODD_ROW = ROWS[0] | {
    "src_ip": "10.9.9.9",
    "proto": "only-one-row",
    "bytes": 987_654_321.123,
    "packets": "many",
    "duration": -1e308,
    "start_time": "yesterday",
    "label": "only-one-label",
}


@pytest.mark.parametrize(
    ("write", "extra", "unit"),
    [
        (as_csv, [ODD_ROW], None),
        (
            as_csv,
            [ODD_ROW, ODD_ROW | {"bytes": "1,5"}, ROWS[1] | {"src_ip": "10.9.9.9"}] * 900,
            "src_ip",
        ),
        (as_json, [dict(reversed(ODD_ROW.items())) | {"only-one-key": {"a": 1}}], None),
        (as_json, [ODD_ROW | {"only-one-key": n} for n in range(3_000)], "src_ip"),
    ],
    ids=["row", "unit", "key", "unit with a key"],
)
def test_a_learned_domain_too_is_reached_only_through_bounded_noisy_answers(
    tmp_path, monkeypatch, write, extra, unit
):
    replay = Replay(monkeypatch)
    options = {"recipe": "default" if write is as_csv and unit else "classes", "unit": unit}
    original = run(tmp_path / "original", write(ROWS), **options)
    charged = {step["name"] for step in original.statement["steps"]}
    assert charged - {"discriminators"} == set(replay.answers)
    neighbour = run(tmp_path / "neighbour", write([*ROWS, *extra]), **options)
    assert 0.9 < max(replay.gaps.values()) <= 1 + 1e-9, replay.gaps
    assert released_bytes(neighbour) == released_bytes(original)


@pytest.mark.parametrize(
    ("write", "extra", "unit"),
    [
        (as_csv, [ODD_ROW], None),
        (as_json, [{"only-one-key": 1} | ODD_ROW], None),
        (as_csv, [ODD_ROW] * 6_000, "src_ip"),
        (as_json, [{"only-one-key": 1} | ODD_ROW] * 6_000, "src_ip"),
    ],
    ids=["row", "key", "unit", "unit with a key"],
)
def test_an_odd_unit_at_the_top_changes_no_column_type_or_format(tmp_path, write, extra, unit):
    def shape(name, rows):
        stream = SecureStream(_key=b"n" * 32)
        release = run(tmp_path / name, write(rows), recipe="classes", unit=unit, _stream=stream)
        columns = release.model.decoder.domain.schema.columns.items()
        return release, [(n, c.model_dump(exclude={"exact"})) for n, c in columns]

    ordered = [{key: row[key] for key in ROWS[0]} for row in extra] if write is as_csv else extra
    (original, expected), (neighbour, found) = shape("a", ROWS), shape("b", [*ordered, *ROWS])
    assert found == expected
    assert neighbour.rows == pytest.approx(original.rows, rel=0.1)
    for content in released_bytes(neighbour):
        assert not re.search(rb"only-one|98765432|10\.9\.9\.9|yesterday|many\"", content)


def test_the_statement_names_the_unit_and_pays_for_the_thresholds(tmp_path):
    release = run(tmp_path / "run", as_json(ROWS), recipe="classes", unit="src_ip")
    statement = release.statement
    assert statement["unit"] == "all rows with one value of src_ip"
    assert "named in another column is not covered" in statement["limits"][0]
    mu = sum(step["noise_multiplier"] ** -2 for step in statement["steps"]) ** 0.5
    thresholds = [step["threshold_delta"] for step in statement["steps"] if step["threshold_delta"]]
    epsilon = statement["epsilon"]
    # The exact curve of the Gaussian mechanism (Balle and Wang, 2018).
    delta = ndtr(mu / 2 - epsilon / mu) - np.exp(epsilon) * ndtr(-mu / 2 - epsilon / mu)
    assert len(thresholds) == 2
    assert 0.98e-6 < delta + sum(thresholds) <= statement["delta"] == 1e-6


def test_few_units_are_refused_however_many_rows_they_have(tmp_path):
    with pytest.raises(sharekit.InputError, match="too few values of proto"):
        run(tmp_path / "run", as_csv(ROWS), unit="proto")


def test_a_value_held_by_one_row_appears_in_no_output(tmp_path):
    outside = changed(LINES[0], service="only-one-row", src_bytes=987_654_321, label="normal")
    inside = changed(LINES[0], protocol_type="tcp", service="http_2784", label="sqlattack")
    stream = SecureStream(_key=b"s" * 32)
    release = run(
        tmp_path / "run", [outside, inside, *LINES], rows=50_000, recipe="classes", _stream=stream
    )
    assert "only-one-row" in " ".join(release.owner_notes)
    for content in released_bytes(release):
        assert b"only-one-row" not in content
        assert b"987654321" not in content
    assert not (release.table["service"] == "http_2784").any()
    # Every attack name of the schema keeps a bin, so noise alone gives each a few rows.
    assert (release.table["label"] == "sqlattack").mean() < 0.003
    assert release.table["src_bytes"].max() < 1e8


def test_the_row_count_is_noisy(tmp_path):
    counts = {
        run(
            tmp_path / str(key),
            LINES,
            recipe="classes",
            _stream=SecureStream(_key=bytes([key]) * 32),
        ).rows
        for key in range(3)
    }
    assert len(counts) == 3
    assert all(abs(count - len(LINES)) < 60 for count in counts)


def test_the_statement_alone_lets_a_recipient_recompute_epsilon(trained):
    statement = json.loads(trained.files[1].read_bytes())
    accountant = dp_accounting.pld.PLDAccountant(value_discretization_interval=1e-4)
    for step in statement["steps"]:
        event = dp_accounting.GaussianDpEvent(step["noise_multiplier"])
        if step["sampling_rate"] < 1:
            event = dp_accounting.PoissonSampledDpEvent(step["sampling_rate"], event)
        accountant.compose(event, step["repeats"])
    assert 6.68 < accountant.get_epsilon(statement["delta"]) <= statement["epsilon"] <= 6.7
    assert (statement["delta"], statement["unit"], statement["version"]) == (1e-6, "one row", 1)
    assert statement["adjacency"] == "add or remove one unit"


def test_a_run_without_privacy_is_marked_everywhere(tmp_path):
    real = write_lines(tmp_path / "real.csv", LINES)
    sharekit.synth(real, unsafe_no_privacy=True, save_model=tmp_path / "model")
    release = sharekit.sample(tmp_path / "model", output=tmp_path / "out.arff")
    assert (release.statement["private"], release.statement["epsilon"]) == (False, None)
    assert release.statement["summary"].startswith("NOT PRIVATE")
    assert "NOT-PRIVATE" in (tmp_path / "out.arff").read_text().splitlines()[0]
