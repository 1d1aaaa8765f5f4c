import highdicom as hd
import numpy as np
import pytest
from pydicom.sr.codedict import codes

from kit.imaging import BRAIN, TUMOUR, seg_masks
from kit.phantoms import SAGITTAL, Geometry, photograph, slices
from segmentation.bundle import shipped_bundles


def groups_of(job):
    return hd.sr.srread(*job.paths("report")).content.get_volumetric_roi_measurement_groups()


def statements(dataset):
    """Each coded name in a report with its coded or numeric value, by the codes' meanings."""
    for item in dataset.get("ContentSequence", ()):
        name = item.ConceptNameCodeSequence[0].CodeMeaning
        if item.ValueType == "CODE":
            yield name, item.ConceptCodeSequence[0].CodeMeaning
        elif item.ValueType == "NUM":
            yield name, float(item.MeasuredValueSequence[0].NumericValue)
        yield from statements(item)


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


def test_a_tumour_has_its_lesions_and_the_side_and_axes_of_the_largest(bench):
    """The phantom has a ball of 26 mm on its left, and one of 16 mm on its right."""
    geometry = Geometry(SAGITTAL, (1, 1), (80, 80), range(-38, 39))
    job = bench.run(slices(geometry, Laterality="R"), bench.declaring(TUMOUR, spacing=1.0))
    said, (measured,) = dict(statements(job.read("report"))), job.outcome.measurements
    assert (said["Finding"], said["Finding Site"]) == ("Neoplasm", "Brain")
    assert (said["Laterality"], said["Side of the largest lesion"]) == ("Bilateral", "Left")
    assert said["Number of lesions"] == measured.lesions == 2
    axes = said["Long axis"], said["Short axis"]
    assert axes == (measured.long_axis_mm, measured.short_axis_mm) == pytest.approx((26, 26), abs=1)
    (region,) = job.read().SegmentSequence[0].AnatomicRegionSequence
    assert region.AnatomicRegionModifierSequence[0].CodeMeaning == "Bilateral"
    assert job.errors() == []


def test_what_was_not_found_is_stated_as_absent(bench):
    series = slices(field=lambda points: np.zeros(points.shape[:-1]))
    job = bench.run(series, bench.declaring(TUMOUR), rtstruct=True)
    said = dict(statements(job.read("report")))
    assert (said["Neoplasm"], said["Volume"], said["Number of lesions"]) == ("Absent", 0, 0)
    assert not {"Finding", "Laterality", "Long axis", "Side of the largest lesion"} & set(said)
    assert job.read("rtstruct").StructureSetROISequence[0].ROIName == "Bright 1 (none found)"
    assert job.errors() == []


@pytest.mark.parametrize("site", [BRAIN, None])
@pytest.mark.parametrize(("written", "side"), [("L", "Left"), ("R", "Right"), (None, None)])
def test_a_photographs_side_is_coded_with_or_without_a_site(bench, site, written, side):
    job = bench.run([photograph(ImageLaterality=written)], bench.declaring({"site": site}, 2))
    said = dict(statements(job.read("report")))
    assert (said.get("Finding Site"), said.get("Laterality")) == (site and site.meaning, side)
    (segment,) = job.read().SegmentSequence
    (coded,) = segment.AnatomicRegionSequence if site else segment.SegmentedPropertyTypeCodeSequence
    meanings = [each.value for each in coded.iterall() if each.keyword == "CodeMeaning"]
    assert meanings[1:] == ([side] if side else [])
    assert job.errors() == []


def test_every_private_code_is_of_a_declared_scheme(bench):
    report = bench.run(slices(), bench.declaring(TUMOUR)).read("report")
    used = {each.value for each in report.iterall() if each.keyword == "CodingSchemeDesignator"}
    (declared,) = report.CodingSchemeIdentificationSequence
    assert used - {"DCM", "SCT", "UCUM", "RFC5646"} == {declared.CodingSchemeDesignator}


def test_the_shipped_segments_have_distinct_codes_from_the_standards_lists():
    segments = [segment for bundle in shipped_bundles() for segment in bundle.manifest.segments]
    assert len({segment.type for segment in segments}) == len(segments)
    for key, group in (("category", 7150), ("type", 7151), ("site", 4030)):
        listed = getattr(codes, f"cid{group}").concepts.values()
        pairs = {(code.value, code.scheme_designator) for code in listed}
        assert {(getattr(s, key).value, getattr(s, key).scheme) for s in segments} <= pairs
