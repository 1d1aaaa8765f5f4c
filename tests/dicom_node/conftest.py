import pytest


@pytest.fixture
def bench(tmp_path):
    from tests.imaging import Bench  # imports torch, which most tests of the node do without

    return Bench(tmp_path)


@pytest.fixture
def node(tmp_path):
    from tests.simulation import Simulation

    return Simulation(tmp_path)
