from dataclasses import replace

import pytest
from pydicom import dcmread

from dicom_node.planning.order import JobError, Outcome
from segmentation.model import Model
from tests.phantoms import changed, photograph, slices, spotted


def test_the_default_outputs_follow_the_kind_of_stack(bench):
    volume, picture = bench.run(slices()), bench.run([photograph()], bench.bundle(2))
    assert [file.kind for file in volume.outcome.files] == ["seg", "report"]
    assert [file.kind for file in picture.outcome.files] == ["seg", "overlay"]
    assert set(volume.folder.iterdir()) == set(volume.paths())
    assert Outcome.model_validate_json(volume.outcome.model_dump_json()) == volume.outcome


def test_one_order_always_gives_the_same_bytes(bench):
    first = bench.run(slices(), overlay=True)
    second = bench.run_order(first.order)
    assert [p.read_bytes() for p in first.paths()] == [p.read_bytes() for p in second.paths()]


def test_a_superseding_result_says_so_under_new_uids(bench):
    first = bench.run(slices())
    old = first.read().SOPInstanceUID
    second = bench.run_order(first.order.model_copy(update={"supersedes": (old,)}))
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
        Model, "segment", lambda *given: replace(segment(*given), doubt="no retina")
    )
    job = bench.run([photograph()], bench.bundle(2))
    assert (job.outcome.hold, job.outcome.doubtful) == ("no retina", True)
    assert job.read().SeriesDescription.startswith("AI DOUBTFUL ")


def test_review_holds_a_result_without_marking_it(bench):
    job = bench.run(slices(), review=True)
    assert "review" in job.outcome.hold
    assert job.read().SeriesDescription == "AI threshold (research)"


def test_a_mix_of_patients_is_held_with_nothing_written(bench):
    series = slices()
    changed(series[7], PatientID="OTHER")
    job = bench.run(series)
    assert "mixes patients" in job.outcome.hold
    assert list(job.folder.iterdir()) == []


def test_segments_that_need_contrast_are_left_out_without_it(bench):
    job = bench.run(slices(), bench.bundle(segments=3, needs_contrast=(0, 2)))
    assert [each.SegmentLabel for each in job.read().SegmentSequence] == ["Bright 2"]
    assert [each.label for each in job.outcome.measurements] == ["Bright 2"]


def test_our_own_results_are_never_taken_again(bench):
    bundle = bench.bundle(2)
    job = bench.run([photograph()], bundle, report=True)
    decisions = bench.plan(job.paths(), bundle, unsuited="segment")
    assert [(each.order, each.failed) for each in decisions] == [(None, False)] * 3


def test_another_model_than_was_planned_is_refused(bench):
    (decision,) = bench.plan(slices())
    with pytest.raises(JobError, match="not the one"):
        bench.run_order(decision.order, bench.bundle(segments=2))


def test_an_image_that_the_model_cannot_take_fails_with_the_reason(bench):
    with pytest.raises(JobError, match="too small"):
        bench.run([photograph(spotted(4, 4)[0])], bench.bundle(2))
