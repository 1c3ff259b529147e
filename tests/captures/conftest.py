import shutil
import subprocess
from pathlib import Path

import pytest

import sharekit
from tests.captures.files import KEY, pcap, read_frames


def require(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed; .ci/programs installs it")


@pytest.fixture(scope="session")
def tshark():
    require("tshark")

    def run(path, *arguments):
        command = ["tshark", "-nr", str(path), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    return run


@pytest.fixture(scope="session")
def traceanon():
    require("traceanon")
    return "traceanon"


@pytest.fixture(scope="session")
def office():
    return Path(__file__).parents[2] / "examples" / "office.pcap"


@pytest.fixture
def key(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SHAREKIT_HOME", str(tmp_path_factory.mktemp("home")))
    (tmp_path / "site.key").write_text(KEY.hex())
    return tmp_path / "site.key"


@pytest.fixture
def release(tmp_path, key):
    """Anonymize a capture, given as a path or as bytes, and return the file's result."""

    def run(capture, **options):
        if isinstance(capture, bytes):
            (tmp_path / "in").write_bytes(capture)
            capture = tmp_path / "in"
        return sharekit.anonymize(capture, tmp_path / "out.pcap", key=key, **options).files[0]

    return run


@pytest.fixture
def rewrite(release):
    """Anonymize frames, and return the released frames."""

    def run(*frames, link=1, **options):
        return read_frames(release(pcap(frames, link), **options).output)

    return run


@pytest.fixture
def bundle(tmp_path, office):
    return sharekit.multiview(office, tmp_path / "bundle", views=3)
