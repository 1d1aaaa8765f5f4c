from dataclasses import replace

import pytest
from pydicom import dcmread

from dicom_node.planning.outcome import JobError, Outcome
from dicom_node.results import modules, uids
from kit.phantoms import changed, photograph, slices, spotted
from kit.studies import evidence_in, images_in, series_uids, series_used, study_of
from segmentation.model import Model
from segmentation.segmenter import Doubt


def test_the_default_outputs_follow_the_kind_of_stack(bench):
    volume, picture = bench.run(slices()), bench.run([photograph()], bench.bundle(2))
    assert [file.kind for file in volume.outcome.files] == ["seg", "report"]
    assert [file.kind for file in picture.outcome.files] == ["seg", "report", "overlay"]
    assert set(volume.folder.iterdir()) == set(volume.paths())
    assert Outcome.model_validate_json(volume.outcome.model_dump_json()) == volume.outcome


def test_one_order_always_gives_the_same_bytes(bench):
    first = bench.run(slices(), overlay=True)
    second = bench.run_spec(first.spec)
    assert [p.read_bytes() for p in first.paths()] == [p.read_bytes() for p in second.paths()]


def test_a_superseding_result_says_so_under_new_uids(bench):
    first = bench.run(slices())
    old = first.read().SOPInstanceUID
    second = bench.run_spec(first.spec.model_copy(update={"supersedes": (old,)}))
    assert not {file.name for file in first.outcome.files} & {f.name for f in second.outcome.files}
    assert second.read().SeriesDescription.startswith("AI SUPERSEDING")
    assert f"Supersedes {old}" in second.read().ImageComments
    assert second.errors() == []


def test_a_stack_with_a_gap_is_written_ready_to_go_and_says_incomplete(bench):
    series = slices()
    job = bench.run(series[:10] + series[11:], overlay=True)
    assert ("gap" in job.outcome.hold, job.outcome.doubtful) == (True, False)
    assert all(dcmread(path).SeriesDescription.startswith("AI INCOMPLETE ") for path in job.paths())
    assert job.errors() == []


def test_the_models_doubt_holds_the_result_and_marks_it(bench, monkeypatch):
    segment = Model.segment
    monkeypatch.setattr(
        Model,
        "segment",
        lambda *given: replace(segment(*given), doubts=(Doubt("unfamiliar", "no retina"),)),
    )
    job = bench.run([photograph()], bench.bundle(2))
    assert (job.outcome.hold, job.outcome.doubtful) == ("no retina", True)
    assert job.read().SeriesDescription.startswith("AI DOUBTFUL ")


def test_review_is_no_part_of_a_result(bench):
    series = slices()
    plain, reviewed = bench.run(series), bench.run(series, review=True)
    assert plain.outcome.files == reviewed.outcome.files and reviewed.outcome.hold is None
    assert reviewed.read().SeriesDescription == "AI threshold T1 #3 (research)"


def test_other_bytes_always_get_another_uid(bench, monkeypatch):
    series = slices()
    jobs = [bench.run(series, overlay=True)]
    jobs.append(bench.run([changed(image, SeriesNumber=4) for image in series], overlay=True))
    monkeypatch.setattr(modules, "SOFTWARE_VERSION", "9.9")
    jobs.append(bench.run(series, overlay=True))
    names = [file.name for job in jobs for file in job.outcome.files]
    assert len(set(names)) == len(names) and len({job.outcome.key for job in jobs}) == 1
    assert not any(uids.PLACEHOLDER.search(path.read_bytes()) for path in jobs[0].paths())


def test_a_study_gives_one_seg_and_one_report_that_name_its_series(bench):
    study = study_of()
    job = bench.run(images_in(*study.values()), bench.study_bundle())
    seg, report = job.read(), job.read("report")
    assert series_used(seg) == list(series_uids(study).values())
    assert seg.SeriesDescription == "AI threshold T1ce+FLAIR+T2+T1 (research)"
    comment = report.ContentSequence[-1].TextValue
    assert all(uid in comment for uid in series_used(seg)) and "The T1ce is series 4" in comment
    assert evidence_in(report) == {image.SOPInstanceUID for image in images_in(*study.values())}
    assert job.errors() == []


@pytest.mark.parametrize("kinds", [("t1", "t2", "flair"), ("t1", "t2"), ("t1",)])
def test_without_a_t1ce_the_seg_lies_on_the_next_best_and_says_what_it_lacks(bench, kinds):
    study = study_of(*kinds)
    job = bench.run(images_in(*study.values()), bench.study_bundle())
    assert series_used(job.read())[0] == series_uids(study)[kinds[-1]]
    assert job.outcome.notes == (
        "Bright 2 and Bright 3 left out: no T1 with contrast is among the inputs",
    )


def test_a_series_that_cannot_be_decoded_is_left_out_and_holds_its_study(bench):
    study = study_of("t1ce", "flair")
    changed(study["t1ce"][3], PixelData=b"\0\0")
    job = bench.run(images_in(*study.values()), bench.study_bundle())
    assert list(job.outcome.inputs) == ["flair"]
    assert job.outcome.hold.startswith("series 4: incomplete: the pixel data can't be decoded")


def test_a_description_that_would_be_too_long_keeps_its_warnings_and_its_end(bench):
    study = study_of()
    del study["t2"][5]
    spec = bench.plan(images_in(*study.values()), bench.study_bundle())[0].job.spec
    job = bench.run_spec(spec.model_copy(update={"supersedes": ("1.2",)}), bench.study_bundle())
    assert job.read("report").SeriesDescription == (
        "AI INCOMPLETE SUPERSEDING threshold T1ce+3 report (research)"
    )


def test_segments_that_need_contrast_are_left_out_without_it(bench):
    job = bench.run(slices(), bench.bundle(segments=3, needs_contrast=(0, 2)))
    assert [each.SegmentLabel for each in job.read().SegmentSequence] == ["Bright 2"]
    assert [each.label for each in job.outcome.measurements] == ["Bright 2"]
    assert "Bright 1 and Bright 3 left out" in job.read().ImageComments


def test_our_own_results_are_never_taken_again(bench):
    bundle = bench.bundle(2)
    job = bench.run([photograph()], bundle, report=True)
    decisions = bench.plan(job.paths(), bundle, unsuited="segment")
    assert [(each.job.spec, each.job.failed) for each in decisions] == [(None, False)] * 3


def test_another_model_than_was_planned_is_refused(bench):
    (decision,) = bench.plan(slices())
    with pytest.raises(JobError, match="not the one"):
        bench.run_spec(decision.job.spec, bench.bundle(segments=2))


def test_an_image_that_the_model_cannot_take_fails_with_the_reason(bench):
    with pytest.raises(JobError, match="too small"):
        bench.run([photograph(spotted(4, 4)[0])], bench.bundle(2))
