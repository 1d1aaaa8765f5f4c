import pytest

from kit.ledgers import Desk


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)
