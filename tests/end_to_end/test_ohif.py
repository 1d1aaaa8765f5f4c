"""OHIF, on Orthanc, shows our results. Set SCREENSHOTS to a folder to keep pictures of them."""

import os
import re
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread
from skimage import data

from segmentation.bundle import find_bundle
from tests.imaging import Bench, seg_masks
from tests.ohif import viewer
from tests.peers import Orthanc, eventually
from tests.phantoms import Geometry, as_jpeg, photograph, slices

# OHIF counts voxels once, and only if every image has loaded; its own prefetch sometimes stops.
LOAD_IMAGES = """async () => {
    const ids = services.displaySetService.getActiveDisplaySets().flatMap(s => s.imageIds ?? []);
    const loads = [...new Set(ids)].map(id => cornerstone.imageLoader.loadAndCacheImage(id));
    return (await Promise.all(loads)).length;
}"""
CANVAS = "[data-cy=viewport-pane] canvas"
THUMBNAIL = "[data-cy=study-browser-thumbnail-no-image]"


@pytest.fixture
def pacs(tmp_path):
    with Orthanc(tmp_path / "orthanc", dicomweb=True) as orthanc:
        yield orthanc


def open_result(page, sources, modality):
    """Once the source is on the screen: OHIF can lose a double click that comes before that."""
    page.goto(f"/viewer?StudyInstanceUIDs={sources[0].StudyInstanceUID}")
    page.locator(CANVAS).first.wait_for()
    eventually(lambda: page.evaluate(LOAD_IMAGES) >= len(sources))
    page.locator("[data-cy=viewport-overlay-bottom-right]").get_by_text(
        f"/{len(sources)}"
    ).wait_for()
    page.locator(THUMBNAIL).filter(has_text=re.compile(f"^{modality}")).dblclick()


def leave_panel(page):
    page.mouse.move(0, 0)
    page.get_by_text("Voxel Count").wait_for(state="detached")


def shown_count(page, label):
    """The number of voxels that the segmentation panel gives for this segment, once it does."""
    leave_panel(page)
    page.get_by_text(label, exact=True).last.hover()
    page.wait_for_timeout(1500)
    found = re.search(r"Voxel Count\s*(\d+)", page.inner_text("body"))
    return found and int(found[1])


def green_pixels(page):
    """How many pixels of the viewport are green, which neither kind of image is by itself."""
    shot = page.locator(CANVAS).first.screenshot()
    red, green, blue = np.asarray(Image.open(BytesIO(shot)).convert("RGB"), int).transpose(2, 0, 1)
    return np.count_nonzero((green > red + 20) & (green > blue + 10))


def keep(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.wait_for_timeout(2000)
        page.screenshot(path=Path(folder, name), quality=80)


def mr_series(bench):
    geometry = Geometry(spacing=(0.8, 0.8), shape=(100, 100), heights=range(-33, 46, 3))
    return slices(geometry), bench.bundle(segments=3, spacing=1.0)


def retina(_):
    source = photograph(data.retina(), ImageLaterality="L", SeriesDescription="Colour fundus")
    return [as_jpeg(source)], find_bundle("retinal-vessels")


@pytest.mark.parametrize("case", [mr_series, retina])
def test_ohif_draws_our_seg_with_our_voxel_count_and_shows_our_report(pacs, tmp_path, case):
    bench = Bench(tmp_path)
    sources, bundle = case(bench)
    job = bench.run(sources, bundle, report=True, overlay=False)
    pacs.upload([*sources, *map(dcmread, job.paths())])
    seg = job.read()

    with viewer(pacs) as page:
        open_result(page, sources, "SEG")
        page.click("[data-cy=yes-hydrate-btn]")
        page.click("[data-cy=panelSegmentation-btn]")
        for segment, mask in zip(seg.SegmentSequence, seg_masks(seg), strict=True):
            assert eventually(partial(shown_count, page, segment.SegmentLabel), 60) == mask.sum()
        page.get_by_text(seg.SegmentSequence[0].SegmentLabel, exact=True).first.click()
        leave_panel(page)
        eventually(lambda: green_pixels(page) > 1000)
        keep(page, f"ohif-{case.__name__.replace('_', '-')}.jpg")

        open_result(page, sources, "SR")
        for measured in job.outcome.measurements:
            page.get_by_text(f"{measured.value} {measured.unit}").wait_for()
