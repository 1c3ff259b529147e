"""The manual's commands and code run as written."""

import shlex

import pytest

from tests.kdd import ROOT
from tests.manual import blocks


@pytest.fixture(autouse=True)
def _beside_the_examples(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("_brief_training")
def test_the_commands(run, monkeypatch):
    monkeypatch.setattr("sharekit.workflows.audit.DRAWN_ROWS", 5_000)
    said = []
    for line in "".join(blocks("vetting.md", "sh")).splitlines():
        result = run(*shlex.split(line)[1:])
        assert result.returncode == 0, result.stderr
        said.append(result.stderr)
    assert "Wrote report.html" in said[0]
    assert said[1].startswith("Not fully tested: 3 of 5")
    assert "does not refute" in said[2]


def test_the_library_example(capsys):
    exec(*blocks("vetting.md", "python"), {})
    verdict, accuracy = capsys.readouterr().out.split()
    assert verdict == "pass"
    assert float(accuracy) > 0.97
