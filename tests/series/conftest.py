import importlib
from dataclasses import replace

import pytest

import sharekit
from sharekit.ingest.traffic.simulate import simulate
from sharekit.synth.recipes import SERIES_RECIPES
from tests.series.made import seeded, sessions


def _shorten(patch, rounds):
    patch.setitem(SERIES_RECIPES, "default", replace(SERIES_RECIPES["default"], steps=3))
    calibrate = importlib.import_module("sharekit.synth.series.calibrate")
    patch.setattr(calibrate, "ROUNDS", rounds)
    patch.setattr(calibrate, "AVERAGED_ROUNDS", 1 + rounds // 4)
    patch.setattr(calibrate, "MOST_RECORDS", 20_000)


@pytest.fixture
def _brief_training(monkeypatch):
    _shorten(monkeypatch, 2)


def _train(folder, real, name, **options):
    with pytest.MonkeyPatch.context() as patch:
        _shorten(patch, 30)
        files = {"output": folder / name, "save_model": folder / "model"}
        return sharekit.synth(real, epsilon=6.7, **files, **options, _stream=seeded(patch))


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """The real table's path, and its release."""
    folder = tmp_path_factory.mktemp("series")
    sessions(3_000).to_csv(folder / "real.csv", index=False)
    real = folder / "real.csv"
    return real, _train(folder, real, "out.csv", series="session", max_length=16)


@pytest.fixture(scope="session")
def capture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("capture")
    simulate(3_000).write(folder / "real.pcap")
    return folder / "real.pcap", _train(folder, folder / "real.pcap", "out.pcap", max_length=16)
