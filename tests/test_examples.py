"""The three scripts in examples/, as their users run them."""

import json
import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest

import sharekit
from sharekit.privacy.stream import SecureStream
from tests.kdd import EXAMPLE, ROOT, changed, example_lines, write_lines

OFFICE = ROOT / "examples" / "office.pcap"


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(SecureStream.__init__, "__kwdefaults__", {"_key": b"e" * 32})

    def run(name, *arguments):
        script = str(ROOT / "examples" / f"{name}.py")
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(script, run_name="__main__")
        return capsys.readouterr().out

    return run


def names_in(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


@pytest.mark.usefixtures("_brief_training")
def test_the_owner_vets_a_release_and_the_researcher_trains_on_its_model(example):
    printed = example("vet_release")
    assert "passed all 4 checks" in printed
    assert printed.endswith("share release.csv, release.csv.privacy.json, release.model\n")
    assert names_in() == [
        "release.csv",
        "release.csv.privacy.json",
        "release.model",
        "vetting.html",
    ]
    assert json.loads(Path("release.csv.privacy.json").read_text())["epsilon"] <= 6.7

    printed = example("train_ids", "--model", "release.model", "--test", EXAMPLE)
    assert "on 10,000 real rows" in printed
    scores = pd.read_csv("ids-scores.csv", index_col="family")
    assert scores.loc[["normal", "DoS"], "right"].min() > 0.9


def test_the_researcher_is_told_what_synthetic_test_rows_do_not_show(example):
    printed = example("train_ids")
    assert printed.startswith("Differentially private with epsilon")
    assert "does not show how the detector does on real traffic" in printed
    scores = pd.read_csv("ids-scores.csv", index_col="family")
    assert set(scores["tested_on"]) == {"synthetic"}
    assert scores[["training_rows", "test_rows"]].sum().tolist() == [7_500, 2_500]
    assert scores.loc[["normal", "DoS", "Probe"], "right"].min() > 0.95


def test_the_researcher_sees_an_attack_that_the_release_lacks(example):
    lines = example_lines(600)
    write_lines(Path("got.csv"), [line for line in lines if ",normal," in line or "nept" in line])
    stealthy = [changed(line, label="rootkit") for line in lines if ",normal," in line][:20]
    write_lines(Path("real.csv"), lines[:100] + stealthy)
    assert "no privacy statement" in example("train_ids", "got.csv", "--test", "real.csv")
    scores = pd.read_csv("ids-scores.csv", index_col="family")
    assert scores.loc["U2R"].tolist() == [0, 20, 0, "real"]


def test_the_analyst_finds_the_scanner_whose_address_only_the_owner_learns(example):
    for _ in range(2):
        assert "\n203.0.113.66,16\n" in example("analyse_bundle")
    assert names_in("scanners") == ["receipt.json", *(f"report-0{n}.csv" for n in range(1, 6))]
    assert not any("203.0.113." in path.read_text() for path in Path("scanners").iterdir())


def test_the_analyst_takes_a_bundle_of_tables(example):
    Path("calls.csv").write_text("src_ip,dst_ip\n10.1.1.1,10.2.2.2\n10.1.1.1,10.2.2.3\n")
    made = sharekit.multiview("calls.csv", views=2)
    example("analyse_bundle", made.bundle, "--source", "src_ip", "--destination", "dst_ip")
    revealed = sharekit.reveal(made.secret, "scanners")
    assert revealed.output.read_text() == "src_ip,peers\n10.1.1.1,2\n"


@pytest.mark.parametrize("name", ["vet_release", "train_ids", "analyse_bundle"])
def test_a_missing_input_gets_a_message(example, name):
    with pytest.raises(SystemExit, match=r"^error: .*absent"):
        example(name, "absent")
    assert names_in() == []
