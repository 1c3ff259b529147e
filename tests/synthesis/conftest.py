import pytest

import sharekit
from tests.kdd import EXAMPLE


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The default recipe on the example, with its table, statement and model on disk."""
    folder = tmp_path_factory.mktemp("trained")
    return sharekit.synth(
        EXAMPLE, epsilon=6.7, output=folder / "out.csv", save_model=folder / "kdd.model"
    )
