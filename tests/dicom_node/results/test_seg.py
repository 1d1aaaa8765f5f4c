import subprocess
import sys
from pathlib import Path

import highdicom as hd
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydicom import dcmread, uid
from scipy.spatial.transform import Rotation

from kit.imaging import scanner_files, seg_masks, seg_points
from kit.phantoms import (
    SAGITTAL,
    Geometry,
    as_jpeg,
    depth_in_blobs,
    enhanced,
    photograph,
    slices,
    spotted,
)
from segmentation.model import Model, Prediction

OBLIQUE = Rotation.from_euler("xyz", [20, -35, 50], degrees=True).as_matrix()[:2]


@st.composite
def geometries(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    turned = Rotation.random(rng=random).as_matrix()
    square = random.permutation(np.eye(3)) * random.choice([-1, 1], (3, 1))
    spacing, step = random.uniform(1.2, 2.5, 2), random.uniform(1.5, 3)
    steps = step * (random.uniform(0.85, 1.15, 50) if draw(st.booleans()) else np.ones(50))
    heights = np.cumsum(steps) - 36
    return Geometry(
        axes=(turned if draw(st.booleans()) else square)[:2],
        spacing=spacing,
        shape=tuple((80 / spacing).astype(int)),
        heights=random.permutation(heights[heights < 36]),
        tilt=draw(st.sampled_from([0, 0.33, -0.2])),
    )


def read_by_dcmqi(bench, path):
    reader, out = Path(sys.executable).with_name("segimage2itkimage"), bench.new_folder()
    arguments = ["--inputDICOM", path, "--outputDirectory", out, "-t", "nrrd"]
    subprocess.run([reader, *arguments], check=True, capture_output=True)
    return [sitk.ReadImage(image) for image in sorted(out.glob("*.nrrd"))]


def sources_of(seg):
    groups = seg.PerFrameFunctionalGroupsSequence
    return [frame.DerivationImageSequence[0].SourceImageSequence[0] for frame in groups]


@settings(max_examples=30, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(geometries(), st.booleans())
def test_the_phantom_gives_one_patient_space_mask_however_it_is_stored(bench, geometry, whole):
    series = slices(geometry)
    job = bench.run([enhanced(series)] if whole else series, bench.bundle(spacing=1.5))
    seg = job.read()
    (mask,), points = seg_masks(seg), seg_points(seg)
    depth = depth_in_blobs(points)
    assert job.outcome.hold is None
    assert mask[depth > 0.5].all()
    assert not mask[depth < -0.5].any()
    assert job.outcome.measurements[0].value == pytest.approx(11.35, rel=0.08)
    uids = [each.SOPInstanceUID for each in series]
    for reference, frame in zip(sources_of(seg), points, strict=True):
        at = (
            reference.ReferencedFrameNumber - 1
            if whole
            else uids.index(reference.ReferencedSOPInstanceUID)
        )
        np.testing.assert_allclose(frame, geometry.points[at], atol=1e-6)


@pytest.mark.parametrize(
    "sources",
    [
        lambda: slices(Geometry(OBLIQUE, spacing=(1.7, 2.1), shape=(43, 37))),
        lambda: [enhanced(slices(Geometry(SAGITTAL))[::-1])],
        lambda: scanner_files("mr-siemens-t1-sag"),
        lambda: scanner_files("enh-philips-t1"),
        lambda: scanner_files("seg-dcmqi-23x38"),
    ],
    ids=["oblique", "enhanced", "siemens", "philips", "odd size"],
)
def test_dcmqi_reads_the_same_voxels_at_the_same_places(bench, sources):
    job = bench.run(sources(), bench.bundle(segments=2, spacing=3.0))
    masks, points = seg_masks(job.read()), seg_points(job.read())
    assert masks[0].any()
    for mask, theirs in zip(masks, read_by_dcmqi(bench, *job.paths("seg")), strict=True):
        assert np.array_equal(sitk.GetArrayFromImage(theirs) > 0, mask)
        last = theirs.TransformIndexToPhysicalPoint([size - 1 for size in theirs.GetSize()])
        np.testing.assert_allclose(
            [theirs.GetOrigin(), last], points[[0, -1], [0, -1], [0, -1]], atol=0.01
        )
    assert job.errors() == []


def test_a_seg_says_what_it_is_and_what_made_it(bench):
    series, bundle = slices(), bench.bundle(segments=3)
    seg = bench.run(series, bundle).read()
    assert seg.file_meta.TransferSyntaxUID == uid.ExplicitVRLittleEndian
    assert (seg.SegmentationType, seg.SegmentsOverlap, seg.NumberOfFrames) == ("BINARY", "YES", 75)
    assert (seg.SeriesDescription, seg.ContentQualification) == (
        "AI threshold T1 #3 (research)",
        "RESEARCH",
    )
    for keyword in ("PatientID", "PatientName", "StudyInstanceUID", "FrameOfReferenceUID"):
        assert seg[keyword].value == series[0][keyword].value
    for written, segment in zip(seg.SegmentSequence, bundle.manifest.segments, strict=True):
        colour = hd.color.CIELabColor.from_dicom_value(written.RecommendedDisplayCIELabValue)
        assert (written.SegmentLabel, colour.to_rgb()) == (segment.label, segment.colour)
        assert written.SegmentedPropertyTypeCodeSequence[0].CodeValue == segment.type.value
        assert written.SegmentationAlgorithmIdentificationSequence[0].AlgorithmName == "threshold"
    (model,) = seg.ContributingEquipmentSequence
    assert (model.ManufacturerModelName, model.SoftwareVersions) == ("threshold", "1")
    other = bench.run(series, bench.bundle(segments=2)).read()
    assert other.ContributingEquipmentSequence[0].DeviceUID != model.DeviceUID


def test_an_enhanced_ct_gives_the_mask_of_the_same_classic_slices(bench):
    series = slices(Geometry(tilt=0.3), Modality="CT", SOPClassUID=uid.CTImageStorage)
    whole = bench.run([enhanced(series, SOPClassUID=uid.EnhancedCTImageStorage)])
    assert whole.read().PixelData == bench.run(series).read().PixelData
    assert whole.errors() == []


def test_highdicom_finds_each_frame_by_its_source(bench):
    series = slices()
    job = bench.run(series, bench.bundle(segments=2))
    seg = hd.seg.segread(*job.paths("seg"))
    found = seg.get_pixels_by_source_instance([each.SOPInstanceUID for each in series])
    assert np.array_equal(np.moveaxis(found, -1, 0), seg_masks(job.read()))
    assert seg.get_volume().spacing == pytest.approx((3, 2, 2))


def test_an_empty_mask_is_a_result_that_says_none_found(bench):
    job = bench.run(slices(field=lambda points: 0 * points[..., 0]), overlay=True)
    seg = job.read()
    assert seg.SegmentSequence[0].SegmentLabel == "Bright 1 (none found)"
    assert "none found" in seg.SeriesDescription
    assert (seg.NumberOfFrames, seg_masks(seg).any()) == (25, False)
    assert job.errors() == []


def test_overlapping_label_maps_go_in_a_seg_each_and_lose_no_voxel(bench):
    series, bundle = slices(), bench.bundle(segments=2)
    binary = seg_masks(bench.run(series, bundle).read())
    paths = bench.run(series, bundle, seg_type="labelmap").paths("seg")
    segs, theirs = list(map(dcmread, paths)), [read_by_dcmqi(bench, path)[0] for path in paths]
    assert np.array_equal(list(map(sitk.GetArrayFromImage, theirs)), binary)
    assert np.array_equal([seg.pixel_array for seg in segs], binary)
    assert {seg.SOPClassUID for seg in segs} == {"1.2.840.10008.5.1.4.1.1.66.7"}
    assert [seg.SegmentSequence[1].SegmentLabel for seg in segs] == ["Bright 1", "Bright 2"]
    assert len({seg.SeriesInstanceUID for seg in segs}) == 2


def test_segments_that_do_not_overlap_share_one_label_map(bench, monkeypatch):
    masks = np.zeros((2, 1, 96, 120), bool)
    masks[0, :, :10], masks[1, :, 20:30] = True, True
    prediction = Prediction(masks[:, 0], None, 1, inputs={"image": 0})
    monkeypatch.setattr(Model, "segment", lambda *_: prediction)
    job = bench.run([photograph()], bench.bundle(2, segments=2), seg_type="LABELMAP")
    assert np.array_equal(
        hd.seg.segread(*job.paths("seg")).pixel_array, masks[0, 0] + 2 * masks[1, 0]
    )
    assert job.read().SegmentsOverlap == "NO"


@pytest.mark.parametrize(
    "header",
    [
        {},
        {"FrameOfReferenceUID": "1.2.3", "PixelSpacing": [0.01, 0.01]},
        {"sop_class": uid.VLPhotographicImageStorage, "Modality": "XC", "NumberOfFrames": None},
        {"sop_class": uid.SecondaryCaptureImageStorage, "Modality": "OT", "NumberOfFrames": None},
    ],
)
def test_a_photographs_seg_has_nominal_geometry_unless_strict(bench, header):
    source, forms = as_jpeg(photograph(**header)), ("viewer", "strict")
    job = bench.run([source], bench.bundle(2), report=True, forms=forms)
    viewer, strict = map(dcmread, job.paths("seg"))
    (shared,) = viewer.SharedFunctionalGroupsSequence
    assert shared.PlaneOrientationSequence[0].ImageOrientationPatient == [1, 0, 0, 0, 1, 0]
    assert shared.PixelMeasuresSequence[0].PixelSpacing == header.get("PixelSpacing", [1, 1])
    assert len(strict.SharedFunctionalGroupsSequence[0]) == 0
    assert viewer.SOPInstanceUID != strict.SOPInstanceUID
    for seg in (viewer, strict):
        assert "FrameOfReferenceUID" not in seg
        assert seg.LossyImageCompression == "01"
        assert sources_of(seg)[0].ReferencedSOPInstanceUID == source.SOPInstanceUID
        assert (seg_masks(seg)[0, 0] != spotted()[1]).mean() < 0.01
    assert [file.form for file in job.outcome.files] == [*forms, *forms, None]
    assert job.errors() == []


def test_both_eyes_get_a_seg_each_in_a_series_of_its_own(bench):
    eyes = [photograph(SeriesInstanceUID="1.2.3", ImageLaterality=side) for side in "RL"]
    bundle = bench.bundle(2)
    right, left = (
        bench.run_spec(each.job.spec, bundle).read() for each in bench.plan(eyes, bundle)
    )
    assert right.SeriesInstanceUID != left.SeriesInstanceUID
    assert left.SeriesDescription == "AI threshold L (research)"


def test_each_frame_of_a_stereo_photograph_is_referred_to_by_number(bench):
    pixels, bundle = spotted()[0], bench.bundle(2)
    pair = photograph(NumberOfFrames=2, PixelData=np.stack([pixels, pixels[::-1]]).tobytes())
    job = bench.run_spec(bench.plan([pair], bundle)[1].job.spec, bundle)
    assert sources_of(job.read())[0].ReferencedFrameNumber == 2
    assert (seg_masks(job.read())[0, 0] != spotted()[1][::-1]).mean() < 0.01
    assert job.errors() == []
