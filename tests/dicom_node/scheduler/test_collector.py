from dicom_node.config.load import default_config
from dicom_node.scheduler.collector import Collector
from dicom_node.spool.attempt import Attempt, AttemptEnding
from dicom_node.spool.folder import Spool
from kit.ledgers import Desk, outcome_of


def test_a_bad_attempt_folder_is_that_jobs_trouble_alone(tmp_path):
    desk, spool, lost = Desk(tmp_path), Spool.take_over(tmp_path), []
    jobs = [desk.queued(series) for series in "123"]
    garbled, unreadable, sound = attempts = [Attempt(spool.root / j.folder, 1) for j in jobs]
    for attempt in attempts:
        attempt.draft.mkdir(parents=True)
        assert attempt.claim("first") and not attempt.claim("second")
    garbled.finish(AttemptEnding())
    (garbled.results / "report.json").write_text("{")
    (unreadable.results / "report.json").mkdir(parents=True)
    sound.finish(AttemptEnding(outcome=outcome_of(desk.jobs.spec(3))))

    collector = Collector(
        default_config, spool, desk, on_change=tuple, on_lost=lost.append, clock=desk.clock
    )
    collector.step()
    assert desk.states() == ["failed", "running", "sending"]
    desk.clock.time += 11
    collector.step()
    assert desk.states() == ["failed", "queued", "sending"] and lost == ["first"]
