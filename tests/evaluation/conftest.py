import pandas as pd
import pytest

from tests.kdd import EXAMPLE, NAMES


@pytest.fixture(scope="session")
def traffic():
    """The example's rows are independent draws, so any parts of it are exchangeable."""
    return pd.read_csv(EXAMPLE, names=NAMES).sample(frac=1, random_state=0, ignore_index=True)


@pytest.fixture(scope="session")
def parts(traffic):
    """Real rows, a holdout, and fresh rows that can stand for a flawless release."""
    return traffic[:3_000], traffic[3_000:5_000], traffic[5_000:8_000]
