import pytest


@pytest.fixture
def bench(tmp_path):
    from tests.imaging import Bench  # imports torch, which most tests of the node do without

    return Bench(tmp_path)
