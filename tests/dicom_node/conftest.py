import pytest


@pytest.fixture
def bench(tmp_path):
    from kit.imaging import Bench  # imports torch, which most tests of the node do without

    return Bench(tmp_path)


@pytest.fixture
def node(tmp_path):
    from kit.simulation import Simulation

    return Simulation(tmp_path)
