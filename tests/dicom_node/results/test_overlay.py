from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread

from dicom_node.results.preview import preview
from kit.imaging import TUMOUR, seg_masks
from kit.phantoms import AXIAL, SAGITTAL, Geometry, photograph, slices


def green(pixels):
    return pixels[..., 1].astype(int) - pixels[..., 0] > 15


def previewed(job):
    png = preview(job.spec, job.outcome, root=Path(), folder=job.folder)
    return np.asarray(Image.open(BytesIO(png)))


def test_a_photographs_overlay_marks_the_finding_above_a_legend(bench):
    source = photograph(ImageLaterality="L")
    overlay = bench.run([source], bench.bundle(2)).read("overlay")
    picture, legend = np.split(overlay.pixel_array, [614])
    assert np.argwhere(green(picture)).mean(axis=0) == pytest.approx([187, 540], abs=3)
    assert (legend == (60, 200, 90)).all(axis=-1).any()
    assert overlay.Laterality == "L"
    assert overlay.SourceImageSequence[0].ReferencedSOPInstanceUID == source.SOPInstanceUID


def test_a_volumes_overlays_are_its_key_slices_with_square_pixels(bench):
    series = slices(Geometry(SAGITTAL, spacing=(1, 2), shape=(80, 40)))
    job = bench.run(series, overlay=True)
    overlays = list(map(dcmread, job.paths("overlay")))
    largest = series[seg_masks(job.read())[0].sum(axis=(1, 2)).argmax()].SOPInstanceUID
    (key,) = (o for o in overlays if o.SourceImageSequence[0].ReferencedSOPInstanceUID == largest)
    height, width = np.ptp(np.argwhere(green(key.pixel_array[:768])), axis=0)
    assert height == pytest.approx(width, rel=0.1)
    assert key.PatientOrientation == ["P", "F"]
    assert len({overlay.SeriesInstanceUID for overlay in overlays}) == 1


@pytest.mark.parametrize("axes", [AXIAL, SAGITTAL])
def test_the_diameters_are_drawn_across_the_largest_lesion_in_an_axial_section(bench, axes):
    series = slices(Geometry(axes, heights=range(-39, 40, 2)))
    job = bench.run(series, bench.declaring(TUMOUR), overlay=True)
    first, *others = map(dcmread, job.paths("overlay"))
    assert (first.PatientOrientation, first.InstanceNumber) == (["L", "P"], 1)
    assert ("SourceImageSequence" in first) == (axes == AXIAL)
    lines = np.argwhere((first.pixel_array[:730, :730] == 255).all(axis=-1)) * 80 / 768 - 40
    assert lines.mean(axis=0) == pytest.approx([-8, 12], abs=1.5)  # the larger ball's centre
    assert np.hypot(*(lines - [-8, 12]).T).max() == pytest.approx(13, abs=1.5)
    assert others and not any((o.pixel_array[:730, :730] == 255).all(-1).any() for o in others)
    assert job.errors() == []


@pytest.mark.parametrize("seg_type", ["BINARY", "LABELMAP"])
def test_a_preview_shows_the_frame_with_the_most_marked(bench, seg_type):
    job = bench.run(slices(Geometry(shape=(39, 39))), bench.bundle(segments=2), seg_type=seg_type)
    width = np.ptp(np.argwhere(green(previewed(job)[:768]))[:, 1])
    assert width * 78 / 768 == pytest.approx(26, abs=3)  # the larger blob's diameter, in mm


def test_a_preview_needs_no_result(bench):
    job = bench.run(slices())
    job.outcome = None
    assert previewed(job).shape[1:] == (768, 3)
