"""What is open to monitors, and how drift shows."""

import shutil
from dataclasses import replace

from prometheus_client.parser import text_string_to_metric_families

from dicom_node.ledger.signals import Signal
from dicom_node.planning.candidate import Subject
from kit.ledgers import outcome_of, planned
from segmentation.bundle import find_bundle, write_manifest


def metrics(visitor):
    families = text_string_to_metric_families(visitor.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}


def test_health_fails_when_work_is_stuck_and_nothing_open_names_a_patient(console, stranger):
    ledger = console.ledger
    assert stranger.get("/healthz").json()["problems"] == ["the node is not running"]
    ledger.queued(patient="SECRET")
    ledger.signals.send(Signal.HEARTBEAT)
    assert stranger.get("/healthz").json() == {"ok": True, "problems": []}
    ledger.clock.time += 100
    ledger.signals.send(Signal.HEARTBEAT)
    health, found = stranger.get("/healthz"), metrics(stranger)
    assert health.status_code == 503 and "no worker" in health.text
    assert found["dicom_node_jobs", "queued"] == found["dicom_node_objects_received_total",] == 1
    assert (found["dicom_node_healthy",], found["dicom_node_queue_stalled_seconds",]) == (0, 100)
    assert "SECRET" not in health.text + stranger.get("/metrics").text


def test_the_share_held_is_by_scanner_and_week_and_outlasts_a_release(console, admin):
    ledger = console.ledger

    def run(scanner, hold=None):
        ledger.arrive(series := str(ledger.statistics.images()))
        job = planned(series, {"1": "images/1"}, "A", ["pacs"], hold=hold)
        job = replace(job, model="retinal-vessels", subjects=(Subject(scanner=scanner),))
        ledger.enter(next(b for b in ledger.batches.unplanned() if b.series_uid == series), job)
        *_, job = ledger.jobs.each()
        ledger.attempts.start(job, "worker")
        outcome = outcome_of(ledger.jobs.spec(job.id))
        ledger.attempts.finish(job, outcome.model_copy(update={"doubtful": hold == "doubt"}))
        return job.id

    assert "It has run no job" in admin.read("/models")
    now = ledger.clock.time
    for weeks_ago in (20, 2):
        ledger.clock.time = now - weeks_ago * 7 * 86400
        run("Camera A")
    ledger.clock.time = now
    ledger.actions.release(run("Camera A", "doubt"), "test")
    for scanner, hold in (("A", "doubt"), ("A", "review"), ("A", None), ("<b>", None)):
        run(f"Camera {scanner}", hold)
    page = admin.read("/models")
    assert f"Camera A 5 jobs {'– ' * 9}0% of 1 – 50% of 4 Camera <b> 1 job" in page
    assert "3 of 4 held, 2 of them doubted" in admin.get("/models").text
    assert metrics(admin)["dicom_node_jobs_doubted_total",] == 2


def test_a_model_shows_its_scores_and_a_card_that_brings_no_markup(console, admin):
    shipped, folder = find_bundle("retinal-vessels"), console.path.with_name("own")
    shutil.copytree(shipped.path, folder)
    write_manifest(folder, shipped.manifest.model_copy(update={"scores": {"Own test": 71.26}}))
    card = "# Card\n<script>x</script> ![a](/own.png) [b](/own)\n\n|c|\n|-:|\n|d|"
    (folder / "README.md").write_text(card)
    admin.submit("/routes/new", model="own", send_to="pacs")
    assert "Own test 71.3" in admin.read("/models")
    page = admin.get("/models").text
    assert "<h1>Card" in page and "<td>d" in page
    assert "<script>" not in page and '="/own' not in page
