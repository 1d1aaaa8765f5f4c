import pytest

from kit.soak.run import soak


@pytest.mark.parametrize("transport", ["embedded", "redis"])
def test_a_short_soak_loses_and_duplicates_nothing(tmp_path, transport):
    figures = soak(tmp_path, transport, images=500, senders=20, faults=6, seed=1, calm=False)
    assert (figures["images"], figures["lost"], figures["duplicated"]) == (500, 0, 0), figures
