import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from sharekit.cli.main import main
from sharekit.synth.recipes import RECIPES

settings.register_profile("quick", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which are not part of this repository."""
    if not os.environ.get("SHAREKIT_DATA"):
        pytest.skip("set SHAREKIT_DATA to the folder of public data sets")
    return Path(os.environ["SHAREKIT_DATA"]).resolve()


@pytest.fixture(scope="session", autouse=True)
def _private_state_folder(tmp_path_factory):
    """Keep test runs out of the developer's own record of spent budget."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHAREKIT_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture
def cli(tmp_path):
    """Run the real command in a fresh process, in the test's own folder."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "sharekit", *map(str, arguments)]
        options = {"cwd": tmp_path, "capture_output": True, "text": True} | options
        return subprocess.run(command, check=False, **options)

    return run


@pytest.fixture
def _brief_training(monkeypatch):
    for name, recipe in RECIPES.items():
        monkeypatch.setitem(RECIPES, name, replace(recipe, steps=5))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Like `cli`, but in this process, which has the libraries loaded."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["sharekit", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        stdout, stderr = capsys.readouterr()
        return SimpleNamespace(returncode=ended.value.code, stdout=stdout, stderr=stderr)

    return run
