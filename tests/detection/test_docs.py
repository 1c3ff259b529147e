"""The manual's commands and code run as written."""

import re
import shlex

import pandas as pd
import pytest
from typer.testing import CliRunner

from sharekit.cli.app import build_app
from sharekit.detect.training import Training
from tests.manual import blocks

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture(autouse=True)
def _brief_training(monkeypatch):
    changed = Training.changed
    monkeypatch.setattr(Training, "changed", lambda self, noise, _: changed(self, noise, 60))


def test_the_commands():
    said = ""
    for line in "".join(blocks("detection.md", "sh")).splitlines():
        result = CliRunner().invoke(build_app(), shlex.split(line)[1:], catch_exceptions=False)
        assert (result.exit_code, result.stdout) == (0, "")
        said += result.stderr
    assert "Likely trigger, in 60 records: window = 4242, ttl = 99" in said
    assert "new event dump" in said
    assert len(pd.read_csv("nsl-kdd-synthetic.scores.csv")) == 10_000
    assert pd.read_csv("server.scores.csv").nlargest(1, "score")["session"].item() == "r149"


def test_the_library_example():
    names = {}
    exec("".join(blocks("detection.md", "python")), names)
    assert len(names["kept"]) == 1_940
    assert list(names["verdicts"]) == [1, -1]


def test_a_missing_label_is_one_message(cli, flows):
    flows.drop(columns="label").to_csv("bare.csv", index=False)
    result = cli("detect", "backdoor", "bare.csv")
    assert result.returncode == 2
    assert re.fullmatch(r"error: cannot use bare.csv: it has no label column.*\n", result.stderr)
