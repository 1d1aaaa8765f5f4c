import highdicom as hd
import pytest

from tests.imaging import seg_masks
from tests.phantoms import photograph, slices


def groups_of(job):
    return hd.sr.srread(*job.paths("report")).content.get_volumetric_roi_measurement_groups()


def test_each_segment_is_measured_by_the_step_and_refers_to_the_seg(bench):
    job = bench.run(slices(SliceThickness=1), bench.bundle(segments=3))
    seg = job.read()
    for group, segment, mask in zip(
        groups_of(job), seg.SegmentSequence, seg_masks(seg), strict=True
    ):
        (volume,) = group.get_measurements()
        assert (volume.name.meaning, volume.unit.value) == ("Volume", "mL")
        assert volume.value == pytest.approx(mask.sum() * 2 * 2 * 3 / 1000)
        assert group.tracking_uid == segment.TrackingUID
        assert group.referenced_segment.referenced_sop_instance_uid == seg.SOPInstanceUID
        assert group.referenced_segment.referenced_segment_numbers == [segment.SegmentNumber]
    assert job.errors() == []


def test_a_photograph_is_measured_as_a_share_of_its_field_of_view(bench):
    job = bench.run([photograph()], bench.bundle(2), report=True)
    (share,) = groups_of(job)[0].get_measurements()
    assert share.unit.value == "%"
    assert share.value == pytest.approx(100 * seg_masks(job.read()).mean(), rel=1e-4)


def test_the_report_has_the_form_that_ohif_shows(bench):
    report = bench.run(slices()).read("report")
    assert report.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    assert report.ConceptNameCodeSequence[0].CodeValue != "126000"
    assert {e.value for e in report.iterall() if e.keyword == "ContinuityOfContent"} == {"SEPARATE"}
