def test_a_late_slice_supersedes_the_result_that_was_sent(desk):
    first = desk.segment(desk.queued())
    desk.deliver()
    desk.arrive(sop="2")
    second = desk.plan()
    sent = desk.jobs.outcome(first.id).files[0].sop_instance_uid
    assert desk.jobs.spec(second.id).supersedes == (sent,)
    assert desk.states() == ["delivered", "queued"]


def test_a_result_that_never_left_is_replaced_without_a_word_to_the_peer(desk):
    desk.segment(desk.queued())
    desk.arrive(sop="2")
    assert desk.due("pacs") == []
    assert desk.jobs.spec(desk.plan().id).supersedes == ()
    assert desk.states() == ["superseded", "queued"]


def test_a_corrected_patient_gets_a_result_that_does_not_mention_the_other(desk):
    desk.segment(desk.queued())
    desk.deliver()
    assert desk.jobs.spec(desk.queued(patient="B").id).supersedes == ()


def test_news_between_listing_and_sending_stops_a_delivery(desk):
    desk.segment(desk.queued())
    (delivery,) = desk.due("pacs")
    desk.arrive(sop="2")
    assert not desk.outbox.offer(delivery, desk.routing)


def test_the_same_images_again_are_one_job_and_go_only_to_a_new_peer(desk):
    desk.segment(desk.queued())
    desk.deliver()
    assert desk.queued().state == "delivered"
    assert desk.queued(peers=["other"]).state == "sending"
    assert [len(desk.due(peer)) for peer in ("pacs", "other")] == [0, 1]


def test_a_failed_job_runs_again_on_a_new_copy_of_its_image(desk):
    job = desk.queued()
    desk.attempts.start(job, "worker")
    desk.attempts.fail(job, "broken")
    again = desk.queued()
    assert (again.id, again.state, again.attempt) == (job.id, "queued", 2)
    assert str(desk.jobs.spec(job.id).sources[0].frames[0].path) == "images/1"


def test_a_plan_of_a_batch_that_has_grown_meanwhile_is_dropped(desk):
    desk.arrive()
    (batch,) = desk.batches.unplanned()
    desk.arrive(sop="2")
    assert not desk.enter(batch)
    assert len(desk.batches.unplanned()) == 1


def test_backfill_waits_for_live_work_and_goes_one_at_a_time(desk):
    with desk.batches.backfilling("old"):
        desk.arrive("1", study="old")
        desk.arrive("2", study="old")
    old, _, live = desk.plan("1"), desk.plan("2"), desk.queued("3")
    assert desk.attempts.next_up() == [live]
    desk.segment(live)
    assert desk.attempts.next_up() == [old]


def test_an_image_moved_to_another_series_stops_what_waits_under_the_old(desk):
    desk.segment(desk.queued("1"))
    desk.arrive("2", of="1")
    assert desk.due("pacs") == []
    assert [arrival.path for arrival in desk.arrivals.of(1)] == [
        None
    ] and desk.retention.trash() == ["images/0"]


def test_a_retry_follows_a_change_of_destination(desk):
    job = desk.segment(desk.queued(peers=["old", "pacs"]))
    desk.deliver("pacs")
    desk.actions.retry(job.id, "admin")
    assert desk.plan(peers=["pacs"]).reason == "stored by pacs"
    assert desk.queued(peers=["old"]).reason == "on its way to old"


def test_discarding_a_mix_of_patients_lets_the_series_come_afresh(desk):
    job = desk.queued(hold="a mix", releasable=False)
    desk.actions.discard(job.id, "admin")
    assert desk.arrivals.of(job.batch_id) == [] and desk.retention.trash() == ["images/0"]


def test_repeated_refusals_leave_one_event(desk):
    job = desk.queued()
    for _ in range(50):
        desk.attempts.refuse(desk.jobs.get(job.id), "another bundle")
    assert desk.jobs.get(job.id).attempt == 51 and len(desk.audit.timeline(job.id)) == 3


def test_nothing_goes_from_a_batch_that_other_routes_planned(desk):
    desk.segment(desk.queued())
    (delivery,) = desk.due()
    assert not desk.outbox.offer(delivery, "other routes") and desk.batches.unplanned() == []
    desk.batches.reconsider("other routes")
    assert len(desk.batches.unplanned()) == 1
