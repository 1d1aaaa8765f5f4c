def test_only_the_files_of_finished_jobs_go_and_only_when_their_time_is_up(desk):
    done = desk.segment(desk.queued("delivered"))
    desk.deliver()
    desk.segment(desk.queued("held", hold="a gap"))
    desk.segment(desk.queued("undelivered"))
    desk.attempts.start(broken := desk.queued("failed"), "worker")
    desk.attempts.fail(broken, "broken")
    desk.queued("queued")
    desk.arrive("unplanned")

    desk.clock.time += 3 * 86400 - 1
    assert desk.retention.expire(days=3) == 0
    desk.clock.time += 1e8
    assert desk.retention.expire(days=3) == 1
    assert sorted(desk.retention.trash()) == ["images/0", done.folder]
    assert desk.jobs.get(done.id).state == "delivered"
