import pytest

from tests.loopback import start_cluster


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """A real scheduler and two worker processes, on loopback."""
    with start_cluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started
