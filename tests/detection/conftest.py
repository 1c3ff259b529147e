import pandas as pd
import pytest

from sharekit.privacy.stream import SecureStream
from tests.kdd import ROOT


@pytest.fixture(autouse=True)
def _repeatable_noise(monkeypatch):
    """Every stream that a detector makes for itself gets one key."""
    monkeypatch.setattr(SecureStream.__init__, "__kwdefaults__", {"_key": b"d" * 32})


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A folder of the test's own, beside the examples."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def flows():
    return pd.read_csv(ROOT / "examples" / "poisoned-flows.csv.gz")
