import signal
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

import sharekit
from sharekit.cli.main import main
from sharekit.synth.recipes import RECIPES
from tests.kdd import EXAMPLE


@pytest.fixture
def _brief_training(monkeypatch):
    for name, recipe in RECIPES.items():
        monkeypatch.setitem(RECIPES, name, replace(recipe, steps=5))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Like `cli`, but in this process, which has the libraries loaded."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["sharekit", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        stdout, stderr = capsys.readouterr()
        return SimpleNamespace(returncode=ended.value.code, stdout=stdout, stderr=stderr)

    return run


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The default recipe on the example, with its table, statement and model on disk."""
    folder = tmp_path_factory.mktemp("trained")
    return sharekit.synth(
        EXAMPLE, epsilon=6.7, output=folder / "out.csv", save_model=folder / "kdd.model"
    )
