"""The manual's commands and code run as written."""

import shlex

import pandas as pd
import pytest

import sharekit
from tests.kdd import EXAMPLE, NAMES, ROOT
from tests.manual import blocks


@pytest.fixture(autouse=True)
def _beside_the_examples(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("_brief_training")
def test_the_commands(run):
    for line in "".join(blocks("synthesis.md", "sh") + blocks("schemas.md", "sh")).splitlines():
        result = run(*shlex.split(line)[1:])
        assert result.returncode == 0, result.stderr
        assert result.stderr.startswith("Wrote ")
    assert len(pd.read_csv("shared.csv", header=None)) == pytest.approx(10_000, abs=100)
    assert list(pd.read_csv("floods.csv", header=None)[1]) == ["tcp"] * 1_000
    assert pd.read_parquet("balanced.parquet")["label"].value_counts().std() < 1


@pytest.mark.usefixtures("_brief_training")
def test_the_library_example():
    names = {}
    exec(*blocks("synthesis.md", "python"), names)
    assert list(names["floods"]["label"]) == ["neptune"] * 500


@pytest.mark.usefixtures("_brief_training")
def test_the_example_schema(tmp_path):
    (tmp_path / "own.toml").write_text(*blocks("schemas.md", "toml"))
    real = pd.read_csv(EXAMPLE, names=NAMES)[["label", "src_bytes", "protocol_type", "serror_rate"]]
    made = sharekit.synth(real, epsilon=6.7, schema="own.toml").table
    assert list(made) == list(real)
    assert made.loc[made["label"] == "smurf", "src_bytes"].mode()[0] == 1_032
