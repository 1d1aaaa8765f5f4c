"""When a study becomes a job, and what a later series does to it."""

from dataclasses import replace

from kit.phantoms import changed
from kit.studies import SMALL, images_in, series_of, series_uids, series_used, study_of
from segmentation.manifest import Manifest


def test_a_study_starts_when_its_last_input_is_complete_and_gives_one_result(node):
    study = study_of("localizer", "t2", "flair", "diffusion", "t1", "t1ce")
    for series in study.values():
        assert "delivered" not in node.run(200)
        node.send(series)
    assert node.run(30) == ["skipped", "skipped", "delivered"]
    uids, job = series_uids(study), node.jobs()[-1]
    assert job.summary()["inputs"] == {name: uids[name] for name in ("t1ce", "flair", "t2", "t1")}
    (seg,) = node.segs()
    assert job.series_uid == series_used(seg)[0] == uids["t1ce"]
    assert len(node.got["pacs"]) == 2 and len(seg.SegmentSequence) == 3
    said = {use.series_uid: str(use) for use in node.ledger.search.series_of(job)}
    assert said.keys() == set(uids.values()) and "a localizer" in said[uids["localizer"]]


def test_a_study_that_lacks_inputs_waits_and_a_later_input_supersedes(node):
    study = study_of("t2", "flair", "t1ce")
    node.send(images_in(study["t2"], study["flair"]))
    assert node.run(299) == [] and node.ledger.search.waiting_studies() == 1
    assert node.run(1) == ["delivered"]
    node.send(study["t1ce"])
    assert node.run() == ["delivered", "delivered"]
    first, second = node.segs()
    assert series_used(first)[0] == series_uids(study)["flair"]
    assert len(first.SegmentSequence) == 1 and "no T1 with contrast" in first.ImageComments
    assert "no T1 with contrast" in node.jobs()[0].notes
    assert (
        second.SeriesDescription.startswith("AI SUPERSEDING") and len(second.SegmentSequence) == 3
    )


def test_the_wait_can_be_set(node):
    node.configure(node={"study_quiet_seconds": 40})
    node.send(series_of("flair"))
    assert node.run(39) == [] and node.run(1) == ["delivered"]


def test_a_later_series_that_adds_nothing_gives_no_second_result(node):
    study = study_of()
    node.send(images_in(*study.values()))
    node.run()
    same = {"StudyInstanceUID": study["t1"][0].StudyInstanceUID, "SeriesNumber": 20}
    node.send(images_in(series_of("t2", **same), series_of("unnamed", **same)))
    assert node.run() == ["delivered"] and len(node.segs()) == 1
    assert [use.input for use in node.jobs()[0].uses].count(None) == 2


def test_a_later_series_that_the_worker_finds_no_use_for_gives_no_second_result(node):
    study = study_of("t1ce", "flair", "t2", "unnamed")
    node.send(images_in(*study.values()))
    node.run()
    coarser = replace(SMALL, heights=range(-36, 37, 9))
    node.send(series_of("unnamed", coarser, StudyInstanceUID=study["t2"][0].StudyInstanceUID))
    assert node.run() == ["delivered"] and len(node.segs()) == 1


def test_series_of_other_patients_or_studies_never_meet(node):
    study = study_of()
    for image in study["t2"]:
        changed(image, PatientID="OTHER")
    for image in study["t1"]:
        changed(image, StudyInstanceUID="1.2.3")
    node.send(images_in(*study.values()))
    assert node.run() == ["delivered"] * 3
    assert sorted(len(series_used(seg)) for seg in node.segs()) == [1, 1, 2]


def test_an_incomplete_input_holds_the_result_until_it_is_whole(node):
    study = study_of()
    missing = study["t2"].pop(5)
    node.send(images_in(*study.values()))
    assert node.run(30) == [] and node.run() == ["held"]
    assert node.jobs()[0].reason.startswith("series 2: a gap")
    node.send([missing])
    assert node.run(30) == ["superseded", "delivered"]


def test_a_series_of_which_nothing_was_kept_holds_a_study_that_lacks_inputs(node):
    study = study_of("flair", "t1ce")
    node.send(study["flair"])
    node.send(study["t1ce"][:1], cut_at=-100)
    assert node.run() == ["held"] and "1 series broke off" in node.jobs()[0].reason


def test_a_series_that_a_full_ledger_refused_holds_its_study(node):
    study = study_of("flair", "t1ce")
    node.send(study["flair"])
    with node.ledger_full():
        assert not node.send(study["t1ce"][:1])
    assert node.run() == ["held"] and "1 series broke off" in node.jobs()[0].reason


def test_a_series_of_which_nothing_was_kept_holds_its_study_after_a_restore(node):
    study = study_of("flair", "t1ce")
    node.back_up()
    node.send(study["flair"])
    node.send(study["t1ce"][:1], cut_at=-100)
    node.restore()
    assert node.run() == ["held"] and "1 series broke off" in node.jobs()[0].reason


def test_a_series_that_comes_after_retention_does_not_pass_for_the_study(node):
    study = study_of()
    node.send(images_in(study["t1ce"], study["flair"]))
    node.run()
    node.expire()
    node.send(study["flair"])
    assert node.run() == ["delivered"]
    node.send(study["t2"])
    assert node.run() == ["delivered", "held"] and "deleted" in node.jobs()[1].reason
    node.send(study["t1ce"])
    assert node.run() == ["delivered", "superseded", "delivered"]


def test_a_needless_series_that_comes_after_retention_is_still_accounted_for(node):
    node.send(series_of("flair"))
    node.run()
    node.expire()
    node.send(late := series_of("flair", SeriesNumber=30))
    assert node.run() == ["delivered"]
    assert node.jobs()[0].uses[1].series_uid == late[0].SeriesInstanceUID


def test_a_held_study_keeps_the_images_of_all_its_series(node):
    node.route(review=True)
    node.send(images := images_in(*study_of().values()))
    node.run()
    node.expire()
    assert len(node.spool.listing("images")) == len(images)


def test_per_series_gives_each_its_own_result_at_once_under_its_own_name(node):
    node.route_mr("study", per_series=True)
    node.send(images_in(*study_of().values()))
    assert node.run(30) == ["delivered"] * 4
    assert {seg.SeriesDescription: len(seg.SegmentSequence) for seg in node.segs()} == {
        "AI study T1ce #4 (research)": 3,
        "AI study FLAIR #3 (research)": 1,
        "AI study T2 #2 (research)": 1,
        "AI study T1 #1 (research)": 1,
    }


def test_a_model_that_needs_every_input_skips_a_study_until_it_has_them(node, monkeypatch):
    monkeypatch.setattr(Manifest, "needs_every_input", True)
    *most, last = study_of("t1", "t2", "flair", "t1ce").values()
    node.send(images_in(*most))
    assert node.run() == ["skipped"] and "names it T1ce" in node.jobs()[0].reason
    node.send(last)
    assert node.run() == ["superseded", "delivered"]
