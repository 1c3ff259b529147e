"""The multi-view study's attack, on networks small enough to work out by hand."""

import json
from random import Random

import numpy as np
import pytest

import sharekit
from sharekit.ingest.hosts.addresses import from_text
from sharekit.studies import multiview
from sharekit.studies.multiview_attack import trial

# Ten /24 groups of five hosts, in one /8 and ten /16s.
HOSTS = from_text([f"11.{16 * group}.0.{host}" for group in range(10) for host in range(5)], 4)


def test_one_known_host_exposes_its_group_or_under_cryptopan_every_first_octet():
    (leakage,) = trial(HOSTS, [(10, 24, 1)], Random(0))
    assert leakage == pytest.approx(np.array([[1, 4 / 49], *[[4 / 49] * 2] * 3]))


def test_fake_views_mislead_only_a_blind_adversary():
    (leakage,) = trial(HOSTS, [(20, 24, 100)], Random(0))
    _, scheme_one, blind, found = leakage[:, 1]
    assert scheme_one == found == pytest.approx(8 / 48)
    assert blind < found / 4


def test_study_prints_its_figures_beside_the_papers(tmp_path, data, monkeypatch):
    monkeypatch.setattr(multiview, "_TRIALS", 1)
    files = {"output": tmp_path / "plot.png", "json_output": tmp_path / "figures.json"}
    results = sharekit.study("multiview", data=data, **files)
    ratios = json.loads(files["json_output"].read_text())["percent_of_cryptopan"]
    assert ratios["Scheme II, blind"]["first octet"] < ratios["Scheme I"]["first octet"] < 20
    assert "paper" in [*results.tables.values()][-1]
    assert files["output"].read_bytes().startswith(b"\x89PNG")
