"""The result, the policy and the history are kept apart."""

import pytest

from dicom_node.errors import NodeError
from dicom_node.results import modules
from kit.phantoms import photograph
from kit.studies import images_in, series_of, study_of


@pytest.fixture(params=["photograph", "study"])
def images(request):
    return [photograph()] if request.param == "photograph" else images_in(*study_of().values())


@pytest.fixture
def held(node, images):
    """A node whose job 1 is held for review."""
    node.route(review=True)
    node.send(images)
    assert node.run() == ["held"]
    return node


def test_a_discard_outlasts_review_and_undoing_it_leads_to_held(held, images):
    held.act("discard", 1)
    held.route(review=False)
    held.send(images)
    assert held.run() == ["discarded"]
    held.act("retry", 1)
    assert held.run() == ["held"] and not held.segs()
    held.act("release", 1)
    assert held.run() == ["delivered"]


@pytest.mark.parametrize("event", ["new model", "retention", "restored ledger", "lost spool"])
def test_a_discard_stays_with_its_images(held, images, event):
    held.back_up()
    held.act("discard", 1)
    held.route(review=False)
    {
        "new model": lambda: held.use_models(2),
        "retention": held.expire,
        "restored ledger": held.restore,
        "lost spool": held.lose_spool,
    }[event]()
    held.send(images)
    assert held.run()[-1] in ("discarded", "held") and not held.segs()


def test_a_discard_made_before_the_result_holds_it_when_it_is_retried(node, images):
    node.send(images)
    node.plan()
    node.wait(30)
    node.plan()
    node.act("discard", 1)
    node.act("retry", 1)
    assert node.run() == ["held"]


@pytest.mark.parametrize("retention", [False, True])
def test_a_released_result_is_not_made_again_after_any_change(held, images, retention, monkeypatch):
    held.act("release", 1)
    held.run()
    sent = list(held.got["pacs"])
    held.route(review=False)
    monkeypatch.setattr(modules, "SOFTWARE_VERSION", "9.9")
    if retention:
        held.expire()
    held.restart()
    held.send(images)
    assert held.run() == ["delivered"] and held.got["pacs"] == sent


def test_a_release_goes_to_the_destination_of_that_moment_in_its_form(held, images):
    held.route(send_to=["other"])
    held.configure(peers={"pacs": None, "other": {"seg_form": "strict"}})
    held.act("release", 1)
    assert held.run() == ["delivered"] and not held.got["pacs"]
    (seg,) = held.segs("other")
    assert ("PlaneOrientationSequence" in seg.SharedFunctionalGroupsSequence[0]) == (
        len(images) > 1
    )


def test_turning_review_on_holds_what_waits_and_turning_it_off_sends_nothing_unseen(node, images):
    node.moods["pacs"] = "down"
    node.send(images)
    assert node.run() == ["sending"]
    node.moods["pacs"] = "well"
    node.route(review=True)
    node.wait(600)
    node.dispatch()
    assert node.run() == ["held"]
    node.route(review=False)
    assert node.run() == ["held"] and not node.segs()
    node.send(images)
    assert node.run() == ["delivered"]


def test_a_result_of_a_model_that_was_rolled_back_is_superseded(held):
    held.use_models(2)
    assert held.run() == ["superseded", "held"]
    held.use_models(1)
    held.act("release", 2)
    held.dispatch()
    assert held.run() == ["held", "superseded"] and not held.segs()


def test_a_result_whose_route_is_gone_is_not_sent(held):
    held.act("release", 1)
    held.routes = {}
    held.configure()
    assert set(held.run()) == {"superseded", "skipped"} and not held.segs()


@pytest.mark.parametrize("ending", ["discarded", "superseded"])
def test_a_job_that_is_sent_again_and_then_ends_still_says_who_has_it(node, images, ending):
    node.send(images)
    node.run()
    node.moods["pacs"] = "down"
    node.act("retry", 1)
    node.act("discard", 1) if ending == "discarded" else node.use_models(2)
    assert node.run()[0] == ending
    assert node.jobs()[0].reason.endswith("pacs has it")
    assert node.ledger.history.at_peers(node.jobs()[0]) == {"pacs": True}


def test_a_lone_series_that_is_routed_the_other_way_is_known_to_be_at_the_peer(node):
    node.send(series := series_of("flair"))
    node.run()
    node.route_mr("study", per_series=True, review=True)
    node.send(series)
    assert node.run() == ["delivered", "held"]
    assert node.ledger.history.at_peers(node.jobs()[1]) == {"pacs": True}


def test_a_released_incomplete_result_and_the_whole_one_name_each_other(node):
    series = series_of("t1")
    node.send(series[:5] + series[6:])
    assert node.run() == ["held"]
    node.act("release", 1)
    node.run()
    node.send(series[5:6])
    node.run()
    assert [(job.supersedes, job.superseded_by) for job in node.jobs()] == [(None, 2), (1, None)]
    first, second = node.segs()
    assert "INCOMPLETE" in first.SeriesDescription and "SUPERSEDING" in second.SeriesDescription
    assert first.SOPInstanceUID in second.ImageComments


def test_after_a_restore_a_result_goes_again_byte_for_byte(node, images):
    node.back_up()
    node.send(images)
    node.run()
    sent = list(node.got["pacs"])
    node.wait(86400)
    node.restore()
    assert node.run() == ["delivered"] and node.got["pacs"] == sent * 2


def test_after_a_restore_and_an_upgrade_a_result_waits_for_a_person(node, images, monkeypatch):
    node.send(images)
    node.run()
    monkeypatch.setattr(modules, "SOFTWARE_VERSION", "9.9")
    node.restore()
    assert node.run() == ["held"] and "another UID" in node.jobs()[0].reason
    assert node.ledger.history.at_peers(node.jobs()[0]) == {"pacs": True}


def test_a_damaged_result_is_made_again_by_a_retry(held):
    for file in held.spool.root.glob("jobs/*/1/seg*"):
        file.write_bytes(b"damaged")
    held.act("release", 1)
    assert held.run() == ["failed"] and not held.got["pacs"]
    held.act("retry", 1)
    assert held.run() == ["delivered"]


def test_a_result_can_be_sent_again_after_retention_once_its_images_are_back(node, images):
    node.send(images)
    node.run()
    sent = list(node.got["pacs"])
    node.expire()
    assert not list(node.spool.root.glob("*/*"))
    with pytest.raises(NodeError, match="send them again"):
        node.act("retry", 1)
    node.send(images)
    node.run()
    node.act("retry", 1)
    assert node.run() == ["delivered"] and node.got["pacs"] == sent * 2
