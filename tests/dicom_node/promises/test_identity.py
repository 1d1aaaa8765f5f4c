"""Once a patient or study is corrected, nothing goes out under the old one without a person."""

import pytest

from kit.phantoms import changed, photograph
from kit.studies import study_of


@pytest.fixture
def study(node):
    """Three series, each with a result of its own."""
    node.route_mr("solid")
    return study_of("t1", "t2", "flair").values()


def corrected(series, **more):
    return [changed(image, PatientID="RIGHT", **more) for image in series]


def patients(node):
    return [seg.PatientID for seg in node.segs()]


@pytest.mark.parametrize("backup", [None, "sending", "queued"])
def test_a_correction_outlasts_a_lost_or_old_ledger(node, study, backup):
    first, second, _ = study
    node.moods["pacs"] = "down"
    node.send(first + second)
    for step in (node.plan, lambda: node.wait(31), node.plan):
        step()
    if backup == "sending":
        node.run()
    if backup:
        node.back_up()
    node.send(corrected(first, SeriesInstanceUID="1.2"))
    node.run()
    node.act("discard", node.jobs()[-1].id)
    node.expire()  # so that the spool has neither copy of the corrected images
    node.restore()
    node.moods["pacs"] = "well"
    node.run()
    assert not node.segs() and any("corrected" in job.reason for job in node.jobs())


@pytest.mark.parametrize("event", ["run", "expire", "restore"])
def test_a_new_series_under_the_old_patient_is_held(node, study, event):
    first, second, _ = study
    node.send(corrected(first, PatientBirthDate="19600101"))
    node.run()
    getattr(node, event)()
    node.send(corrected(first, PatientBirthDate="19700101"))
    node.run()
    node.send(corrected(second, PatientBirthDate="19600101"))
    assert node.run()[-1] == "held" and "corrected" in node.jobs()[-1].reason
    node.act("release", node.jobs()[-1].id)
    assert node.run()[-1] == "delivered"


def test_a_stale_copy_that_comes_again_stays_held(node):
    left, right = photograph(), photograph()
    node.send([left, right])
    node.send([*corrected([left]), right])
    node.run()
    assert patients(node) == ["RIGHT"]


def test_a_correction_that_is_undone_holds_nothing_even_after_a_lost_ledger(node, study):
    first, second, third = study

    node.send(corrected(first + second))
    node.send([changed(image, PatientID="OTHER") for image in first])
    assert sorted(node.run()) == ["delivered", "held"]
    node.send(corrected(first))
    node.run()
    node.restore()
    node.send(corrected(third))
    assert node.run() == ["delivered"] * 3


def test_a_lost_journal_is_written_again(node):
    node.route(review=True)
    node.send([photograph()])
    node.run()
    node.act("discard", 1)
    node.route(review=False)
    node.restart((node.data_dir / "history.jsonl").unlink)
    node.restore()
    assert node.run() == ["held"]


def test_swapping_two_patients_undoes_no_correction(node):
    node.moods["pacs"] = "down"
    node.send([first := photograph(PatientID="A"), photograph(PatientID="A")])
    node.send([other := photograph(PatientID="B")])
    node.run()
    node.send([changed(first, PatientID="B"), changed(other, PatientID="A")])
    node.moods["pacs"] = "well"
    node.run()
    assert node.jobs()[1].state == "held" and not node.segs()


def test_an_export_sets_aside_only_what_is_no_news_even_if_it_ends_early(node, study):
    first, *_ = study
    node.send(first)
    node.run()
    node.expire()
    node.use_models(2)
    with node.ledger.refetches.expecting([image.SOPInstanceUID for image in first]):
        node.send(first[:5])
    node.send(first[5:])
    assert node.run() == ["delivered"]
    with node.ledger.refetches.expecting([image.SOPInstanceUID for image in first]):
        node.send(corrected(first))
    node.run()
    assert patients(node) == ["PHANTOM-1", "RIGHT"]
