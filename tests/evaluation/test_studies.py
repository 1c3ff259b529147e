"""The studies, on the example in place of KDDTrain+ and with brief training."""

import json

import numpy as np
import pytest

import sharekit
from sharekit.studies import membership, nsl_kdd
from sharekit.studies.results import Results
from sharekit.synth.recipes import RECIPES
from tests.kdd import example_lines, write_lines

pytestmark = pytest.mark.usefixtures("_brief_training")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data" / "nsl-kdd").mkdir(parents=True)
    write_lines(tmp_path / "data" / "nsl-kdd" / "KDDTrain+.txt", example_lines(1_200))
    return tmp_path / "data"


def test_nsl_kdd_prints_our_figures_beside_the_papers(run, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(nsl_kdd, "EPSILONS", (0.1, nsl_kdd.PAPERS_EPSILON))
    for name in ("paper", "default"):
        monkeypatch.setitem(RECIPES, name, RECIPES["classes"])
    result = run("study", "nsl-kdd", "--data", folder, "--json", "figures.json")
    assert result.returncode == 0, result.stderr
    assert all(text in result.stdout for text in ("Table 2", "Table 4", "Table 5", "0.9038"))
    figures = json.loads((tmp_path / "figures.json").read_text())
    assert len(figures["selected_features"]) == 9
    assert min(figures["real"]["test"]["accuracy"]) > 0.8
    assert figures["default_recipe"]["0.1"] is None
    assert figures["default_recipe"]["6.73"]["real"]["accuracy"][0] > 0.85
    assert (tmp_path / "study-nsl-kdd.png").read_bytes().startswith(b"\x89PNG")


def test_membership_tries_every_attack_with_and_without_privacy(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(membership, "RECIPES_TRIED", ("paper",))
    monkeypatch.setattr(membership, "SIZES", (200,))
    monkeypatch.setattr(membership, "DRAWN_ROWS", 3_000)
    results = sharekit.study("membership", data=folder, output=tmp_path / "plot.svg")
    (table,) = results.tables.values()
    assert table["paper"].to_dict() == {("paper", "no DP", 200): 0.998, ("paper", "DP", 200): 0.54}
    plain, private = table.drop(columns="paper").to_numpy()
    assert plain.min() > 0.33
    assert private == pytest.approx(np.full(4, 0.5), abs=0.17)


def test_a_stopped_study_resumes_and_a_foreign_checkpoint_is_kept(tmp_path, monkeypatch):
    computed = []

    def compute(cell):
        computed.append(cell)
        if computed == [1, 2]:
            raise KeyboardInterrupt
        return cell

    def two_cells(setting):
        cells = [setting.remember(str(cell), lambda cell=cell: compute(cell)) for cell in (1, 2)]
        return Results({}, {"cells": cells}, print)

    monkeypatch.setattr(membership, "run", two_cells)
    options = {"data": tmp_path, "checkpoint": tmp_path / "kept.json"}
    with pytest.raises(KeyboardInterrupt):
        sharekit.study("membership", **options)
    with pytest.raises(sharekit.InputError, match="not the checkpoint of this study"):
        sharekit.study("membership", full=True, **options)
    assert sharekit.study("membership", **options).figures == {"cells": [1, 2]}
    assert computed == [1, 2, 2]
    assert not list(tmp_path.iterdir())


def test_a_missing_file_or_study_is_named(tmp_path):
    with pytest.raises(sharekit.InputError, match=r"KDDTrain\+\.txt"):
        sharekit.study("nsl-kdd", data=tmp_path)
    with pytest.raises(sharekit.UsageError, match="choose from nsl-kdd"):
        sharekit.study("kdd", data=tmp_path)


def test_an_output_never_replaces_a_data_set(folder):
    table = folder / "nsl-kdd" / "KDDTrain+.txt"
    before = table.read_bytes()
    with pytest.raises(sharekit.OutputError, match="is also an input"):
        sharekit.study("membership", data=folder, json_output=table)
    assert table.read_bytes() == before
