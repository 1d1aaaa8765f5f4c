import pytest

from dicom_node.demo.pacs import StandInPacs
from kit.peers import Redis, free_port


@pytest.fixture
def pacs():
    with StandInPacs(free_port()) as pacs:
        yield pacs


@pytest.fixture
def redis(tmp_path):
    with Redis(tmp_path / "redis") as redis:
        yield redis


@pytest.fixture(params=["embedded", "redis"])
def queue(request):
    """The [queue] table for each transport."""
    return {"broker": request.getfixturevalue("redis").url} if request.param == "redis" else {}
