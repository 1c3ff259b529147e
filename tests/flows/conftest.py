import pytest

import sharekit
from sharekit.ingest.traffic.simulate import simulate
from tests.captures.conftest import office, tshark  # noqa: F401
from tests.flows.packets import capture


@pytest.fixture
def flows_of(tmp_path):
    """The table for some timed frames."""

    def run(*timed, **options):
        return sharekit.flows(capture(tmp_path / "in.pcap", timed), **options).table

    return run


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """Simulated traffic, and a capture of it."""
    simulation = simulate(1_500, seed=1, duration_s=60)
    path = tmp_path_factory.mktemp("simulated") / "simulated.pcap"
    simulation.write(path)
    return simulation, path
