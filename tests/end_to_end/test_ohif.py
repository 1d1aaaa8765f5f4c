"""OHIF, on Orthanc, shows our results. Set SCREENSHOTS to a folder to keep pictures of them."""

import os
import re
import time
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread
from skimage import data

from dicom_node.reader.instance import IDENTITY
from kit.imaging import TUMOUR, Bench, dciodvfy_errors, scanner_files, seg_masks
from kit.needs import shared_data
from kit.nodes import Node, route
from kit.ohif import viewer
from kit.peers import Orthanc, eventually, free_port
from kit.phantoms import Geometry, as_jpeg, changed, photograph, slices
from kit.studies import series_of, series_uids, series_used
from segmentation.bundle import find_bundle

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
    study, series = sources[0].StudyInstanceUID, sources[0].SeriesInstanceUID
    page.goto(f"/viewer?StudyInstanceUIDs={study}&initialSeriesInstanceUID={series}")
    page.locator(CANVAS).first.wait_for()
    eventually(lambda: page.evaluate(LOAD_IMAGES) >= len(sources))
    page.locator("[data-cy=viewport-overlay-bottom-right]").get_by_text(
        f"/{len(sources)}"
    ).wait_for()
    page.locator(THUMBNAIL).filter(has_text=re.compile(f"^{modality}")).dblclick()


def hydrate(page):
    page.click("[data-cy=yes-hydrate-btn]")
    page.click("[data-cy=panelSegmentation-btn]")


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


def viewport(page):
    shot = page.locator(CANVAS).first.screenshot()
    return np.asarray(Image.open(BytesIO(shot)).convert("RGB"), int)


def coloured_pixels(page):
    """In the middle half of the viewport, where OHIF writes nothing of its own."""
    rows, columns, _ = (shown := viewport(page)).shape
    middle = shown[rows // 8 : -rows // 8, columns // 4 : -columns // 4]
    return np.count_nonzero(np.ptp(middle, axis=2) > 30)


def green_pixels(page):
    """How many pixels of the viewport are green, which neither kind of image is by itself."""
    red, green, blue = viewport(page).transpose(2, 0, 1)
    return np.count_nonzero((green > red + 20) & (green > blue + 10))


def keep(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.wait_for_timeout(2000)
        page.screenshot(path=Path(folder, name), quality=80)


def mr_series(bench):
    geometry = Geometry(spacing=(0.8, 0.8), shape=(100, 100), heights=range(-33, 46, 3))
    return slices(geometry), bench.declaring(TUMOUR, segments=3, spacing=1.0)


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
        hydrate(page)
        for segment, mask in zip(seg.SegmentSequence, seg_masks(seg), strict=True):
            assert eventually(partial(shown_count, page, segment.SegmentLabel), 60) == mask.sum()
        page.get_by_text(seg.SegmentSequence[0].SegmentLabel, exact=True).first.click()
        leave_panel(page)
        eventually(lambda: green_pixels(page) > 1000)
        keep(page, f"ohif-{case.__name__.replace('_', '-')}.jpg")

        open_result(page, sources, "SR")
        for measured in job.outcome.measurements:
            page.get_by_text(f"{measured.value} {measured.unit}").wait_for()
            if measured.long_axis_mm:
                page.get_by_text(
                    re.compile(rf"{measured.long_axis_mm:g}(\.0)? mm")
                ).first.wait_for()
        page.get_by_text(re.compile("Left")).first.wait_for()


def test_a_study_that_orthanc_sends_with_pauses_gets_one_seg_that_ohif_draws(tmp_path):
    study = shared_data("studies/glioma-ge")
    t2, flair, t1, t1ce = (list(map(dcmread, sorted((study / n).iterdir()))) for n in "4569")
    shared = {keyword: t1[0].get(keyword) for keyword in (*IDENTITY, "FrameOfReferenceUID")}
    localizer = [changed(dcmread(f), **shared) for f in scanner_files("mr-ge-3plane-localizer")]
    diffusion = series_of("diffusion", ScanningSequence="EP", **shared)
    port, routes = free_port(), [route("brain-tumour", "MR", review=True)]
    settings = {"quiet_seconds": 1, "study_quiet_seconds": 600}
    with (
        Orthanc(tmp_path / "orthanc", dicomweb=True, node_port=port) as pacs,
        Node(tmp_path, port=port, pacs_port=pacs.port, routes=routes, node=settings) as node,
    ):
        for series in (localizer, t2, flair, diffusion, t1):
            pacs.route(series)
            time.sleep(2)
        node.reaches("skipped", "skipped")
        pacs.route(t1ce)
        node.reaches("skipped", "skipped", "held")
        assert node.cli("jobs", "release", 3).returncode == 0
        node.reaches("skipped", "skipped", "delivered")
        uids = series_uids({"t1ce": t1ce, "flair": flair, "t2": t2, "t1": t1})
        job = node.listed_jobs()[-1]
        assert (job["inputs"], job["series_uid"]) == (uids, uids["t1ce"])
        (seg,), (_report,) = pacs.datasets("SEG"), pacs.datasets("SR")
        assert series_used(seg) == list(uids.values()) and len(seg.SegmentSequence) == 3
        seg.save_as(tmp_path / "seg.dcm")
        assert dciodvfy_errors(tmp_path / "seg.dcm") == []
        node.kill()

        with viewer(pacs) as page:
            open_result(page, t1ce, "SEG")
            hydrate(page)
            whole, count = seg.SegmentSequence[0].SegmentLabel, seg_masks(seg)[0].sum()
            assert eventually(partial(shown_count, page, whole), 60) == count > 0
            page.get_by_text(whole, exact=True).first.click()
            leave_panel(page)
            eventually(lambda: coloured_pixels(page) > 1000)
            keep(page, "ohif-study.jpg")
