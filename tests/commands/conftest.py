import shutil
import sys
from dataclasses import replace

import pytest

from sharekit.cli.main import main
from sharekit.ingest.traffic.simulate import simulate
from sharekit.synth.recipes import RECIPES
from tests.commands.cases import PREPARATION
from tests.kdd import ROOT, example_lines, write_lines


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    (folder / "examples").symlink_to(ROOT / "examples")
    write_lines(folder / "real.csv", example_lines(600))
    simulate(200, seed=5).write(folder / "traffic.pcap")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("SHAREKIT_HOME", str(folder / "home"))
        patch.setitem(RECIPES, "default", replace(RECIPES["default"], steps=5))
        for line in PREPARATION:
            patch.setattr(sys, "argv", ["sharekit", *line.split()])
            with pytest.raises(SystemExit, match=r"^0$"):
                main()
    return folder


@pytest.fixture
def start_over(prepared, tmp_path, monkeypatch):
    """Each call puts the test in a fresh copy of the prepared folder."""
    folder = tmp_path / "work"

    def start_over():
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(prepared, folder, symlinks=True)
        monkeypatch.chdir(folder)
        monkeypatch.setenv("SHAREKIT_HOME", str(folder / "home"))
        return folder

    return start_over
