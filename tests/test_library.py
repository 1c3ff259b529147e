"""The public names, and the page that describes them."""

import inspect
import re
import subprocess
import sys

import pytest

import sharekit
from tests import library_page
from tests.kdd import ROOT
from tests.manual import blocks

PAGE = library_page.PAGE.read_text(encoding="utf-8")


def test_the_page_is_what_the_source_says():
    assert library_page.renewed(PAGE) == PAGE, "renew it: python -m tests.library_page"


def test_the_page_has_every_public_name_once():
    assert sorted(re.findall("^### (.*)", PAGE, re.MULTILINE)) == sorted(sharekit.__all__)


def test_what_a_function_returns_can_be_imported():
    functions = filter(inspect.isfunction, (getattr(sharekit, name) for name in sharekit.__all__))
    returned = {library_page.parse(function).returns.id for function in functions}
    assert returned - set(sharekit.__all__) == {"Path"}


def test_importing_loads_no_heavy_library():
    code = "import sharekit, sys; sharekit.InputError; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert {"numpy", "pandas", "pyarrow", "pydantic", "typer"}.isdisjoint(loaded)


@pytest.mark.usefixtures("_brief_training")
def test_the_examples(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHAREKIT_HOME", str(tmp_path / "home"))
    names = {}
    exec("".join(blocks("library.md", "python")), names)
    assert list(names["floods"]["label"]) == ["neptune"] * 500
    assert names["test"].features.shape == (10_000, 41)
    assert names["copied"].verdict == "fail"
    assert names["audited"].refutes_claim
    assert names["revealed"].restored == 26
    assert names["scanner"] == "203.0.113.66"
    assert names["detector"].threshold_ == names["found"].detector.threshold_
    assert len(names["findings"]) == 40
    assert names["stages"]
    assert "absent.csv" in names["message"]
