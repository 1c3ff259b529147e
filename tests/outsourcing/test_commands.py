"""The manual's commands and code run as written, and the study reaches its figures."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import sharekit
from sharekit.cli.app import build_app
from sharekit.privacy.stream import SecureStream
from sharekit.studies import outsourcing
from sharekit.studies.outsourcing_data import public_scenarios, simulations
from sharekit.studies.results import Setting
from tests.kdd import ROOT
from tests.manual import blocks
from tests.outsourcing.exchange import begin

EXAMPLE = {"series": "examples/logins-hosts.txt", "start": "2026-03-02", "window": "1h"}


@pytest.fixture(autouse=True)
def _beside_the_examples(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")


def stream():
    return SecureStream(_key=b"k" * 32)


def test_the_manuals_commands_lead_with_the_worst_case():
    for line in re.findall(
        "^sharekit .*", "".join(blocks("outsourcing.md", "sh")).replace("\\\n", ""), re.MULTILINE
    ):
        result = CliRunner().invoke(build_app(), shlex.split(line)[1:], catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        assert re.match(r"\s*[Ww]orst-case ε.* per series", result.stderr)
        assert "get the least protection" in result.stderr
    assert Path("logins.preview.png").read_bytes().startswith(b"\x89PNG")
    assert len(pd.read_csv("client.findings-001.csv")) == 40
    for name in ("site.terms.json", "site.release-001.json"):
        assert json.loads(Path(name).read_text())["statement"].startswith("Worst-case ε = 4 ")


def test_the_manuals_library_example_finds_an_injected_surge(monkeypatch):
    seeded = stream()
    monkeypatch.setattr("sharekit.privacy.banded.SecureStream", lambda: seeded)
    names = {}
    exec("".join(blocks("outsourcing.md", "python")), names)
    assert {"192.0.2.7", "192.0.2.23", "192.0.2.31"} & set(names["suspects"])


def test_a_preview_shows_what_epsilon_buys_and_charges_nothing():
    options = {"epsilon": [2, 0.05], "inject": 4, "json_output": "p.json", "_stream": stream()}
    preview = sharekit.outsource("examples/logins.csv.gz", **EXAMPLE, **options)
    assert list(preview.summary["worst_case_epsilon"]) == [0.2, 8]
    assert list(preview.summary["series_epsilon"]) == pytest.approx([0.2 * 288, 8 * 288])
    assert preview.summary["recall"][0] < 0.5 < 0.8 < preview.summary["recall"][1]
    assert len(json.loads(Path("p.json").read_text())["by_round"]) == 2 * 12
    assert not Path("home").exists()


def test_a_preview_of_the_wrong_time_says_so():
    with pytest.raises(sharekit.InputError, match="11,520 at other times"):
        sharekit.outsource("examples/logins.csv.gz", **EXAMPLE | {"start": "2020-01-01"})


def test_a_refusal_is_one_message_and_exit_code_two(cli):
    begin()
    result = cli("outsource", "release", "site.ledger", "site.terms.json", "day.pcap")
    assert result.returncode == 2
    assert (
        result.stderr
        == "error: site.terms.json holds the terms, not the proposal; give that file\n"
    )


def test_the_simulation_reaches_its_figures():
    scenarios = simulations()

    def measured(name, method, trials=10):
        return outsourcing.measure(scenarios[name], method, 1, trials, _stream=stream())

    ours = measured("simulated", "dpoad")
    unclipped = measured("simulated", "laplace_same_worst_case")
    clipped = measured("simulated", "laplace_same_worst_case_clipped")
    assert ours["worst_case_epsilon"] == unclipped["worst_case_epsilon"] == 4
    assert ours["f1"] >= max(0.95, unclipped["f1"] + 0.4)
    assert ours["f1"] == pytest.approx(clipped["f1"], abs=0.03)
    assert measured("unequal", "dpoad", 4)["recall"] >= 0.75
    assert measured("unequal_shifted", "dpoad", 4)["recall"] >= 0.75


def test_the_study_writes_its_figures(data, monkeypatch):
    scenarios = {**simulations(), **public_scenarios(Setting(data))}
    brief = {name: replace(scenario, trials=1) for name, scenario in scenarios.items()}
    monkeypatch.setattr(outsourcing, "simulations", lambda: brief)
    monkeypatch.setattr(outsourcing, "public_scenarios", lambda _: {})
    monkeypatch.setattr(outsourcing, "EPSILONS", (1,))
    sharekit.study("outsourcing", data=data, json_output="s.json")
    figures = json.loads(Path("s.json").read_text())
    assert (
        figures["simulated"]["f1"]["dpoad"] > figures["simulated"]["f1"]["laplace_same_worst_case"]
    )
    for name in ("parking", "credit_card", "power", "breast_cancer", "kdd"):
        assert figures[name]["anomalies"] == "injected"
        assert figures[name]["recall"]["no_noise"] > 0.3
