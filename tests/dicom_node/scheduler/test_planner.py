import shutil

import pytest

from dicom_node.config.load import load_config
from dicom_node.ledger import Ledger
from dicom_node.receiver.intake import Intake
from dicom_node.receiver.sessions import Sessions
from dicom_node.scheduler import batch_plan
from dicom_node.scheduler.head_start import HeadStarts
from dicom_node.scheduler.planner import Planner
from dicom_node.spool.folder import Spool
from tests.nodes import Node
from tests.phantoms import changed, photograph, save, slices


@pytest.fixture
def planned(tmp_path):
    """Gives a function that takes images in, plans them, and returns all the jobs."""
    config = load_config(Node(tmp_path, node={"quiet_seconds": 0}).config)
    ledger, spool = Ledger(tmp_path / "var"), Spool.take_over(tmp_path / "var")
    head_starts = HeadStarts(spool, publish=print)
    planner = Planner(lambda: config, spool, ledger, Sessions(), head_starts, on_plan=tuple)

    def planned(images, damage=list):
        damage(paths := save(images, tmp_path / "sent"))
        for path in paths:
            shutil.copy(path, spool.root / "images" / path.name)
        spool.delete(ledger.retention.trash())
        Intake(spool, ledger).adopt_strays()
        while planner.step() == 0:
            pass
        return list(ledger.jobs.each())

    planned.ledger = ledger
    return planned


def test_an_absurd_header_fails_alone(planned):
    jobs = planned([photograph(NumberOfFrames="1e30"), photograph()])
    assert sorted(job.state for job in jobs) == ["failed", "queued"]


@pytest.mark.parametrize(
    ("limit", "value", "state"), [("MAX_FRAMES", 24, "skipped"), ("MAX_HEADERS_MB", 0, "failed")]
)
def test_a_series_past_a_limit_is_not_read_whole(planned, monkeypatch, limit, value, state):
    monkeypatch.setattr(batch_plan, limit, value)
    (job,) = planned(slices())
    assert job.state == state and "past the limit" in job.reason


def test_a_second_copy_leaves_the_results_date_as_it_was(planned):
    image = photograph()
    planned([image])
    before = planned.ledger.jobs.order(1)
    planned([image])
    after = planned.ledger.jobs.order(1)
    assert after.frames != before.frames and after.created == before.created


def test_images_moved_to_another_series_get_another_result(planned):
    series = slices()
    planned(series)
    jobs = planned([changed(image, SeriesInstanceUID="1.2.3") for image in series])
    assert [job.state for job in jobs] == ["superseded", "queued"]
    assert len({planned.ledger.jobs.order(job.id).fingerprint for job in jobs}) == 2


def test_a_series_that_lacks_an_image_whose_transfer_broke_is_held_until_it_comes(planned):
    *most, last = slices()
    planned.ledger.arrivals.miss(last.SOPInstanceUID, last.SeriesInstanceUID)
    planned(most)
    assert "broke off" in planned.ledger.jobs.order(1).hold
    planned([last])
    assert planned.ledger.jobs.order(2).hold is None


def test_one_damaged_length_does_not_fail_its_whole_series(planned):
    def damage(paths):
        rows = b"\x28\x00\x10\x00US\x02\x00"
        paths[12].write_bytes(paths[12].read_bytes().replace(rows, rows[:4] + b"UN\0\0" + b"~" * 4))

    (job,) = planned(slices(), damage)
    assert job.state == "queued" and planned.ledger.jobs.order(job.id).hold
