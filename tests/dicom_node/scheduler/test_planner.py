import pytest

from dicom_node.scheduler import series as received
from kit.phantoms import changed, photograph, save
from kit.studies import series_of


@pytest.fixture
def planned(node):
    """Gives a function that takes images in, plans them, and returns all the jobs."""
    node.configure(node={"quiet_seconds": 0})

    def planned(images, damage=list):
        damage(save(images, node.spool.root / "images"))
        node.intake.enter_unknown_images()
        node.plan()
        return node.jobs()

    return planned


def test_an_absurd_header_fails_alone(planned):
    jobs = planned([photograph(NumberOfFrames="1e30"), photograph()])
    assert sorted(job.state for job in jobs) == ["failed", "queued"]


@pytest.mark.parametrize(
    ("limit", "value", "state"), [("MAX_FRAMES", 12, "skipped"), ("MAX_HEADERS_MB", 0, "failed")]
)
def test_a_series_past_a_limit_is_not_read_whole(planned, monkeypatch, limit, value, state):
    monkeypatch.setattr(received, limit, value)
    (job,) = planned(series_of("t1"))
    assert job.state == state and "past the limit" in job.reason


def test_images_moved_to_another_series_get_another_result(planned, node):
    series = series_of("t1")
    planned(series)
    node.send([changed(image, SeriesInstanceUID="1.2.3") for image in series])
    assert node.run() == ["superseded", "delivered"]
    assert node.jobs()[1].series_uid == "1.2.3"


def test_one_damaged_length_does_not_fail_its_whole_series(planned, node):
    def damage(paths):
        rows = b"\x28\x00\x10\x00US\x02\x00"
        paths[6].write_bytes(paths[6].read_bytes().replace(rows, rows[:4] + b"UN\0\0" + b"~" * 4))

    (job,) = planned(series_of("t1"), damage)
    assert job.state == "queued" and node.ledger.jobs.spec(job.id).foreseen_holds
