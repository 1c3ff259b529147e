import pytest

from sharekit.privacy.ledger import Ledger
from sharekit.privacy.plan import Plan, Query, Step
from sharekit.privacy.stream import SecureStream


class WatchedLedger(Ledger):
    def release(self, name, raw):
        self.raw = raw
        return super().release(name, raw)


@pytest.fixture(scope="session")
def make_ledger():
    """A ledger with one step, "q", and repeatable noise. It keeps the last raw values."""

    def make(noise_multiplier=1.0, sampling_rate=1.0, repeats=1, threshold_delta=0.0):
        query = Query("q", 1, sampling_rate, repeats)
        plan = Plan((Step(query, noise_multiplier, threshold_delta),), None)
        return WatchedLedger(plan, _stream=SecureStream(_key=b"k" * 32))

    return make
