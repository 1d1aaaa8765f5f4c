"""The structure set, as plastimatch and a plain rasteriser read it."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.ndimage import binary_fill_holes, label
from scipy.spatial.transform import Rotation
from skimage.measure import points_in_poly

from dicom_node.results.contours import polygons
from kit.imaging import seg_masks, seg_points
from kit.needs import program
from kit.phantoms import CORONAL, SAGITTAL, Geometry, enhanced, photograph, slices
from segmentation.resampling import placed

GRID = Geometry(spacing=(1.5, 2), shape=(54, 40))
OBLIQUE = tuple(Rotation.from_euler("xyz", (35, 20, 50), degrees=True).as_matrix()[:2])
GRIDS = {
    "axial": GRID,
    "feet first": replace(GRID, axes=((-1, 0, 0), (0, 1, 0))),
    "coronal": replace(GRID, axes=CORONAL),
    "sagittal": replace(GRID, axes=SAGITTAL),
    "oblique": replace(GRID, axes=OBLIQUE),
}


def nested(points):
    """A hollow ball with an island in its hole, and a small ball apart from both."""
    radius, apart = (np.linalg.norm(points - at, axis=-1) for at in ((-4, 2, 0), (25, -22, 3)))
    return 1000.0 * (((radius < 25) & (radius > 17)) | (radius < 8) | (apart < 7))


def covering(outlines, shape):
    """(outlines, rows, columns): the pixels whose centres lie in each."""
    centres = np.argwhere(np.ones(shape))
    return np.reshape([points_in_poly(centres, each) for each in outlines], (-1, *shape))


def by_plastimatch(job, folder, *options):
    """The masks that it draws on the SEG's grid."""
    seg = job.read()
    points = seg_points(seg)
    steps = np.array([points[1, 0, 0], points[0, 1, 0], points[0, 0, 1]]) - points[0, 0, 0]
    sitk.WriteImage(placed(np.zeros(points.shape[:3]), points[0, 0, 0], steps), folder / "grid.mha")
    command = [program("plastimatch"), "convert", "--input", *job.paths("rtstruct"), *options]
    command += ["--fixed", folder / "grid.mha", "--output-prefix", folder / "rois"]
    subprocess.run(command, check=True, capture_output=True)
    paths = (folder / "rois" / f"{each.SegmentLabel}.mha" for each in seg.SegmentSequence)
    return np.array([sitk.GetArrayFromImage(sitk.ReadImage(path)) > 0 for path in paths])


def rasterised(job):
    """The masks of the contours, each of which must lie in the frame that it refers to."""
    seg, structures = job.read(), job.read("rtstruct")
    points, masks = seg_points(seg), np.zeros_like(seg_masks(seg))
    sources = [
        (image.ReferencedSOPInstanceUID, image.get("ReferencedFrameNumber"))
        for frame in seg.PerFrameFunctionalGroupsSequence
        for image in frame.DerivationImageSequence[0].SourceImageSequence
    ]
    steps = np.array([points[0, 1, 0], points[0, 0, 1]]) - points[0, 0, 0]
    for mask, roi in zip(masks, structures.ROIContourSequence, strict=True):
        for contour in roi.ContourSequence:
            (image,) = contour.ContourImageSequence
            at = sources.index((image.ReferencedSOPInstanceUID, image.get("ReferencedFrameNumber")))
            offsets = np.reshape(contour.ContourData, (contour.NumberOfContourPoints, 3))
            offsets -= points[at, 0, 0]
            polygon = offsets @ np.linalg.pinv(steps)
            assert polygon @ steps == pytest.approx(offsets, abs=1e-3)
            mask[at] ^= covering([polygon], mask.shape[1:])[0]
    return masks


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=14)))
@settings(max_examples=150)
def test_each_marked_pixel_lies_in_one_polygon_and_no_other_in_any(mask):
    for most_points in (1000, 12):
        for each in (mask, ~mask):
            outlines = polygons(each, most_points)
            assert np.array_equal(covering(outlines, mask.shape).sum(axis=0), each)
            assert all(3 <= len(outline) <= most_points for outline in outlines)


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_plastimatch_reads_back_the_segs_voxels_with_holes_and_islands(bench, tmp_path, grid):
    job = bench.run(slices(grid, field=nested), bench.bundle(segments=2), rtstruct=True)
    masks = seg_masks(job.read())
    middle = masks[0, 12]
    assert label(middle)[1] > label(binary_fill_holes(middle))[1]  # so a hole has an island
    assert np.array_equal(by_plastimatch(job, tmp_path), masks)
    assert job.errors() == []


def test_a_reader_that_takes_the_exclusive_or_gets_the_same(bench, tmp_path):
    job = bench.run(slices(GRID, field=nested), rtstruct=True)
    assert np.array_equal(by_plastimatch(job, tmp_path, "--xor-contours"), seg_masks(job.read()))


@pytest.mark.parametrize("stored", [list, lambda series: [enhanced(series[::-1])]])
def test_each_contour_lies_on_its_own_frame_of_a_tilted_uneven_stack(bench, stored):
    grid = replace(GRID, axes=OBLIQUE, tilt=0.3, heights=(*range(-30, 0, 3), *range(0, 30, 4)))
    job = bench.run(stored(slices(grid, field=nested)), rtstruct=True)
    assert np.array_equal(rasterised(job), seg_masks(job.read()))
    assert job.errors() == []


def test_a_long_outline_stays_within_what_an_element_can_hold(bench, tmp_path):
    def sieve(points):
        return 1000.0 * (np.cos(points[..., 0]) + np.cos(points[..., 1]) < 1)

    grid = Geometry(spacing=(1, 1), shape=(200, 200), heights=range(5))
    job = bench.run(slices(grid, field=sieve), bench.bundle(spacing=1.0), rtstruct=True)
    contours = job.read("rtstruct").ROIContourSequence[0].ContourSequence
    assert sum(len("/".join(map(str, each.ContourData))) for each in contours) > 5 * 2**16
    assert np.array_equal(by_plastimatch(job, tmp_path), seg_masks(job.read()))


def test_it_is_unapproved_research_and_always_the_same_bytes(bench):
    series = slices(PatientName="Müller^Jörg", SpecificCharacterSet="ISO_IR 100")
    job = bench.run(series, rtstruct=True)
    structures, again = job.read("rtstruct"), bench.run_spec(job.spec)
    assert (structures.ApprovalStatus, structures.ContentQualification) == (
        "UNAPPROVED",
        "RESEARCH",
    )
    assert structures.SeriesDescription == "AI threshold T1 #3 contours (research)"
    assert structures.PatientName == "Müller^Jörg"
    assert structures.FrameOfReferenceUID == series[0].FrameOfReferenceUID
    assert job.paths("rtstruct")[0].read_bytes() == again.paths("rtstruct")[0].read_bytes()
    other = bench.run(slices(field=nested), rtstruct=True).read("rtstruct")
    assert other.SOPInstanceUID != structures.SOPInstanceUID


def test_a_photograph_gets_none(bench):
    assert not bench.run([photograph()], bench.bundle(2), rtstruct=True).paths("rtstruct")
