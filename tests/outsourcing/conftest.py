import pytest


@pytest.fixture(autouse=True)
def _own_folder_and_record(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHAREKIT_HOME", str(tmp_path / "home"))
