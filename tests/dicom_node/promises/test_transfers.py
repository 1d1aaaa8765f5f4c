"""Nothing incomplete goes out without a person, and nothing under an outdated identity."""

import pytest
from pydicom import uid

from kit.phantoms import changed, enhanced, photograph, slices, spotted
from kit.simulation import PEERS
from kit.studies import SMALL, images_in, series_of, series_used, study_of

CORRECTED = {"PatientID": "RIGHT", "StudyInstanceUID": "1.2.3", "SeriesInstanceUID": "1.2.3.4"}


@pytest.fixture(params=["solid", "study"])
def either(node, request):
    node.route_mr(request.param)
    return node


@pytest.mark.parametrize("cut_at", [20, -100], ids=["before its series", "in its pixels"])
@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian])
def test_a_series_whose_next_image_broke_off_is_held_until_it_comes(either, syntax, cut_at):
    *most, last = series = series_of("t1")
    for image in series:
        image.file_meta.TransferSyntaxUID = syntax
    either.send(most)
    assert either.run(2) == []
    either.send([last], cut_at=cut_at)
    assert either.run() == ["held"] and "broke off" in either.jobs()[0].reason
    either.send([last])
    assert either.run() == ["superseded", "delivered"]
    assert [len(seg.ReferencedSeriesSequence[0][0x0008114A].value) for seg in either.segs()] == [13]


def test_a_photograph_that_breaks_off_unnamed_does_not_hold_its_senders_series(node):
    node.send(series_of("t1"))
    node.send([photograph()], cut_at=20)
    assert node.run() == ["delivered"]


def test_a_break_after_the_quiet_time_holds_a_result_that_still_waits(either):
    *most, last = series_of("t1")
    either.moods["pacs"] = "down"
    either.send(most)
    assert either.run() == ["sending"]
    either.send([last], cut_at=-100)
    either.moods["pacs"] = "well"
    assert either.run() == ["superseded", "held"] and not either.segs()


def test_a_break_holds_a_result_that_only_one_of_its_peers_has(either):
    *most, last = series_of("t1")
    either.route(send_to=list(PEERS))
    either.moods[PEERS[1]] = "down"
    either.send(most)
    assert either.run() == ["sending"] and either.segs()
    either.send([last], cut_at=-100)
    either.moods[PEERS[1]] = "well"
    assert either.run() == ["held"] and not either.segs(PEERS[1])


def test_an_image_refused_by_a_full_ledger_is_missed_even_after_a_restart(either):
    *most, last = series_of("t1")
    either.send(most)
    with either.ledger_full():
        assert not either.send([last])
    either.restart()
    assert either.run() == ["held"] and "refused" in either.jobs()[0].reason


def test_an_image_that_was_half_written_when_the_node_died_is_missed(either, tmp_path):
    *most, last = series_of("t1")
    either.send(most)
    last.save_as(partial := either.spool.new_incoming(), enforce_file_format=True)
    partial.write_bytes(partial.read_bytes()[:-100])
    either.restart()
    assert either.run() == ["held"] and not partial.exists()


@pytest.mark.parametrize(("announced", "state"), [(None, "held"), (13, "delivered")])
def test_an_aborted_association_holds_unless_all_that_was_announced_came(node, announced, state):
    node.send(series := series_of("t1", ImagesInAcquisition=announced))
    node.intake.misses.note_interruption(series[0].SeriesInstanceUID)
    assert node.run() == [state]


def test_a_correction_that_breaks_off_is_incomplete_though_the_old_copy_is_here(either):
    either.send(series := series_of("t1"))
    *most, last = (changed(image, **CORRECTED) for image in series)
    either.send(most)
    either.send([last], cut_at=-100)
    assert either.run() == ["held", "held"]


def test_a_correction_that_pauses_sends_nothing_more_under_the_old_identity(either):
    either.send(series := series_of("t1"))
    assert either.run() == ["delivered"]
    corrected = [changed(image, **CORRECTED) for image in series]
    either.send(corrected[:3])
    either.run()
    (rest,) = (job for job in either.jobs() if "another series" in job.reason)
    assert (rest.state, rest.result, rest.patient_id) == ("held", None, "PHANTOM-1")
    either.send(corrected[3:])
    either.run()
    assert [seg.PatientID for seg in either.segs()].count("PHANTOM-1") == 1
    assert either.segs()[-1].PatientID == "RIGHT" and "held" not in either.states()


@pytest.mark.parametrize(
    "correction", [{"PatientID": "RIGHT"}, {"PatientBirthDate": "19600101"}, {"StudyTime": "11"}]
)
def test_correcting_one_series_of_a_study_holds_the_others_until_they_come_too(node, correction):
    study = study_of()
    node.moods["pacs"] = "down"
    node.send(images_in(*study.values()))
    assert node.run() == ["sending"]
    node.moods["pacs"] = "well"
    first, *rest = ([changed(image, **correction) for image in own] for own in study.values())
    node.send(first)
    node.run()
    assert any("corrected" in job.reason for job in node.jobs() if job.state == "held")
    node.send(images_in(*rest))
    node.run()
    ((keyword, value),) = correction.items()
    assert {seg[keyword].value for seg in node.segs()} == {value}
    assert len(series_used(node.segs()[-1])) == 4


def test_a_photograph_sent_again_with_other_pixels_gets_the_new_images_result(node):
    node.moods["pacs"] = "down"
    node.send([old := photograph(ImageLaterality="L")])
    assert node.run() == ["sending"]
    pixels, spot = (each[:, ::-1] for each in spotted())
    same = {keyword: old.get(keyword) for keyword in ("SOPInstanceUID", "SeriesInstanceUID")}
    node.send([photograph(pixels.copy(), ImageLaterality="R", **same)])
    node.moods["pacs"] = "well"
    assert node.run() == ["superseded", "delivered"]
    (seg,) = node.segs()
    assert " R " in seg.SeriesDescription and ((seg.pixel_array > 0) != spot).mean() < 0.01


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless])
@pytest.mark.parametrize("review", [False, True])
def test_the_same_pixels_in_another_syntax_from_another_sender_stay_one_job(node, syntax, review):
    node.route(review=review)
    node.send(series := series_of("t1"))
    before = node.run()
    for image in series:
        image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        if syntax.is_compressed:
            image.compress(syntax, generate_instance_uid=False)
    node.send([changed(image, InstitutionName="Coerced") for image in series], calling="OTHER")
    assert node.run() == before and node.jobs()[0].id == 1
    assert len(node.got["pacs"]) == (0 if review else 2)


def test_the_volumes_of_a_time_series_that_come_apart_are_skipped_together(either):
    for point in (1, 2, 3):
        classic = slices(SMALL, SeriesInstanceUID="1.2", TemporalPositionIndex=point)
        either.send([enhanced(classic)])
        assert either.run(3) == []
    assert either.run() == ["skipped"] and "time series" in either.jobs()[0].reason


def test_the_screenshots_of_one_series_are_one_skipped_job(node):
    shot = {
        "Modality": "MR",
        "SeriesInstanceUID": "1.2",
        "sop_class": uid.SecondaryCaptureImageStorage,
    }
    for _ in range(24):
        node.send([photograph(**shot)])
        node.run(0)
    assert [(job.state, job.frames) for job in node.jobs()] == [("skipped", 24)]


def found_by(node, accession):
    return [job.state for job in node.ledger.search.jobs(text=accession, limit=9)]


def test_a_series_that_mixes_patients_is_found_by_each_accession_number(either):
    series = series_of("t1", AccessionNumber="A1")
    changed(series[4], PatientID="OTHER", AccessionNumber="B2")
    either.send(series)
    either.run()
    assert found_by(either, "A1") == found_by(either, "B2") == ["held"]


def test_a_late_slice_after_retention_is_held_and_found_by_its_accession_number(either):
    *most, last = series = series_of("t1", AccessionNumber="A1")
    either.send(most)
    either.run()
    either.expire()
    either.send([last])
    either.run()
    assert found_by(either, "A1") == ["held", "delivered"]
    either.send(series)
    assert either.run() == ["delivered", "superseded", "delivered"]


def test_a_lost_spool_fails_its_jobs_and_sending_the_images_again_mends_that(either):
    either.moods["pacs"] = "down"
    either.send(series := series_of("t1", AccessionNumber="A1"))
    either.run()
    either.lose_spool()
    either.moods["pacs"] = "well"
    either.run()
    assert found_by(either, "A1") == ["failed", "superseded"]
    either.send(series)
    assert either.run() == ["delivered", "superseded"] and len(either.segs()) == 1


@pytest.mark.parametrize("step", [-3600, 3600])
def test_a_step_of_the_clock_neither_stalls_work_nor_cuts_a_quiet_time_short(node, step):
    node.moods["pacs"] = "down"
    node.send([photograph()])
    node.run()
    node.send(images_in(*study_of().values()))
    node.plan()
    node.wall.time += step
    assert node.run(1) == ["sending"]
    node.moods["pacs"] = "well"
    assert node.run(30) == ["delivered", "delivered"]
