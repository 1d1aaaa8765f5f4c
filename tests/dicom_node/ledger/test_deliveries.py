from itertools import pairwise

from dicom_node.config.load import default_config


def test_retries_back_off_for_days_then_fail_and_can_be_replayed(desk):
    job, tries = desk.segment(desk.queued()), []
    while desk.states() == ["sending"]:
        (delivery,) = desk.due("pacs")
        tries.append(desk.now())
        desk.deliveries.postpone(delivery, "down", retry_hours=default_config().node.retry_hours)
        assert desk.due("pacs") == []
        desk.clock.time = max(desk.now(), desk.deliveries.of(job.id)[0].next_try)
    pauses = [later - sooner for sooner, later in pairwise(tries)]
    assert pauses[:4] == [1, 2, 4, 8] and max(pauses) == 300
    assert sum(pauses) >= 72 * 3600
    assert desk.jobs.get(job.id).reason == "pacs: gave up after 72 hours: down"
    assert len(desk.audit.timeline(job.id)) < 10

    desk.actions.retry(job.id, "admin")
    desk.plan()
    desk.deliver()
    assert desk.states() == ["delivered"]


def test_a_retry_goes_only_to_the_peer_that_failed(desk):
    job = desk.segment(desk.queued(peers=["pacs", "other"]))
    desk.deliver("pacs")
    desk.deliveries.fail(desk.due("other")[0], "refused")
    assert desk.jobs.get(job.id).reason == "other: refused"
    desk.actions.retry(job.id, "admin")
    desk.plan(peers=["pacs", "other"])
    assert [len(desk.due(peer)) for peer in ("pacs", "other")] == [0, 1]
