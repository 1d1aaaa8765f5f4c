"""The viewer, in Chromium. The phantom's larger blob is left of, before and above its centre."""

from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from pydicom import uid

from kit.bundles import COLOURS
from kit.consoles import console_of, log_in, page_at
from kit.phantoms import CORONAL, SAGITTAL, Geometry, enhanced, phantom, photograph, slices
from kit.simulation import Simulation
from kit.studies import images_in, series_of

STUDY, PHOTOGRAPH, NOTHING, ENHANCED, GAP, APART = range(1, 7)
TOWARDS_THE_BLOB = {"L": 12, "R": -12, "A": 8, "P": -8, "H": 6, "F": -6}
SIDES = {"axial": "ARLP", "coronal": "HRLF", "sagittal": "HAPF"}  # above, left, right, below


def in_a_study_of_its_own():
    return {"StudyInstanceUID": uid.generate_uid()}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A study whose series are stored in four ways, and five more held results."""
    node = Simulation(tmp_path_factory.mktemp("viewer"))
    node.routes["CT"] = {"model": "solid", "seg_type": "LABELMAP"}
    node.route(review=True)
    own = in_a_study_of_its_own() | {"PatientBirthDate": "19610412", "AccessionNumber": "A7"}
    stored = {
        "t1ce": Geometry(),
        "flair": Geometry(SAGITTAL, spacing=(2, 4), shape=(40, 20)),
        "t2": Geometry(((-1, 0, 0), (0, 0, 1))),
        "t1": Geometry(((0, -1, 0), (1, 0, 0)), tilt=0.2, shape=(48, 40)),
    }
    study = [series_of(kind, geometry, **own) for kind, geometry in stored.items()]
    for number, image in enumerate(reversed(study[0]), 101):
        image.InstanceNumber = number
    node.send(images_in(*study))
    node.run()
    node.send([photograph(ImageLaterality="R", **in_a_study_of_its_own())])
    node.run()
    node.send([photograph(np.full((96, 120, 3), 90, np.uint8), **in_a_study_of_its_own())])
    node.run()
    node.send([enhanced(slices(Geometry(CORONAL), Modality="CT", **in_a_study_of_its_own())[::-1])])
    node.run()
    whole = slices(
        field=lambda points: phantom(points) + 50, Modality="CT", **in_a_study_of_its_own()
    )
    node.send(whole[:5] + whole[8:])
    node.run()
    own = in_a_study_of_its_own()
    node.send(series_of("t1ce", **own) + series_of("t2", FrameOfReferenceUID="1.2.3", **own))
    assert node.run() == ["held"] * 6
    with console_of(node) as console:
        yield console


@pytest.fixture(scope="module")
def page(site, browser):
    with page_at(browser, site.url) as page:
        page.goto("/review")
        log_in(page, "rita")
        yield page


def show(page, job):
    page.evaluate("sessionStorage.clear()")
    page.goto(f"/jobs/{job}")
    return pixels(page)


def pixels(page, *keys, pane=".main"):
    """What a pane shows after these keys, as (rows, columns, 3)."""
    for key in keys:
        page.keyboard.press(key)
    page.wait_for_selector("study-viewer[aria-busy=false]")
    url = page.locator(f".pane{pane} canvas").evaluate("canvas => canvas.toDataURL()")
    return np.asarray(Image.open(BytesIO(b64decode(url.partition(",")[2]))))[..., :3].astype(int)


def coloured(image):
    return np.ptp(image, axis=-1) > 8


def near(image, colour):
    return (abs(image - colour) < 4).all(axis=-1)


def middle(mask):
    """The row and column of the middle of its bounding box."""
    places = np.argwhere(mask)
    return (places.min(axis=0) + places.max(axis=0)) / 2


def drag(page, x, y, **button):
    page.mouse.move(300, 400)
    page.mouse.down(**button)
    page.mouse.move(300 + x, 400 + y, steps=2)
    page.mouse.up(**button)


def test_it_opens_on_the_finding_and_one_key_shows_the_pixels_under_the_mask(page):
    outlined = show(page, STUDY)
    expect(page.locator("output")).to_have_text("Slice 111 (11 of 25)")  # 6 mm above the centre
    bare, filled = pixels(page, "m"), pixels(page, "m", "o")
    assert not coloured(bare).any() and all(near(outlined, colour).any() for colour in COLOURS)
    assert np.array_equal(outlined[~coloured(outlined)], bare[~coloured(outlined)])
    assert coloured(outlined).sum() < coloured(filled).sum() / 5
    blob = bare[..., 0] > 127
    assert 2 * (blob & coloured(filled)).sum() / (blob.sum() + coloured(filled).sum()) > 0.8
    without = pixels(page, "3")
    assert not near(without, COLOURS[2]).any() and near(without, COLOURS[1]).any()
    page.get_by_label("Bright 1").uncheck()
    assert np.array_equal(pixels(page, "2"), bare)


def test_the_sides_are_true_in_every_plane_however_a_series_is_stored(page):
    show(page, STUDY)
    for series in ("AX T1 POST", "AX FLAIR", "AX T2", "AX T1"):
        expect(page.locator(".main .title")).to_contain_text(series)
        for plane, sides in SIDES.items():
            pane = f"[data-plane={plane}]"
            marks = page.locator(f".pane{pane} :is(.above, .left, .right, .below)")
            assert "".join(marks.all_text_contents()) == sides
            masked, bare = pixels(page, pane=pane), pixels(page, "m", pane=pane)[..., 0]
            body, blob = bare > 25, bare > 127
            pixels_in_a_mm = np.ptp(np.argwhere(blob), axis=0).mean() / 26
            offset = (middle(blob) - middle(body)) / pixels_in_a_mm
            wanted = [TOWARDS_THE_BLOB[side] for side in (sides[3], sides[2])]
            assert offset == pytest.approx(wanted, abs=2.5), (series, plane)
            apart = (middle(coloured(masked)) - middle(blob)) / pixels_in_a_mm
            assert apart == pytest.approx([0, 0], abs=2.5), (series, plane)
            page.keyboard.press("m")
        pixels(page, "ArrowRight")
    pixels(page, "s", "g", "ArrowRight")
    assert page.locator(".pane[data-plane=sagittal]").count() == 4
    expect(page.locator(".main .place")).to_have_text("L 12 mm Slice 9 of 25")


def test_wheel_trackpad_keys_and_slider_move_through_the_slices_with_no_request(page):
    show(page, STUDY)
    asked, place = [], page.locator("output")
    page.on("request", note := lambda request: asked.append(request.url))
    page.mouse.move(300, 400)
    page.mouse.wheel(0, 120)
    expect(place).to_contain_text("Slice 112")
    page.locator(".pane.main").evaluate(
        """pane => { for (let n = 0; n < 12; n++)
             pane.dispatchEvent(Object.defineProperty(
               new WheelEvent("wheel", { deltaY: -4 }), "timeStamp", { value: 1e9 + 8 * n })) }"""
    )
    expect(place).to_contain_text("Slice 110")
    for key, number in (("ArrowDown", 111), ("PageDown", 116), ("Home", 101), ("f", 111)):
        page.keyboard.press(key)
        expect(place).to_contain_text(f"Slice {number}")
    marks = page.locator(".track canvas").evaluate(
        "bar => [...bar.getContext('2d').getImageData(0, 0, bar.width, 1).data]"
    )[3::4]
    marked, body = [], []
    for index in range(25):
        page.get_by_label("Slice", exact=True).fill(str(index))
        marked.append(coloured(image := pixels(page)).any())
        body.append(np.median(image[image[..., 0] > 10]) if index in (5, 11, 20) else None)
    assert marked == [alpha > 0 for alpha in marks] and 5 < sum(marked) < 20
    assert len(set(body) - {None}) == 1  # one window, with or without a blob in the slice
    page.remove_listener("request", note)
    assert all(url.endswith(f"/jobs/{STUDY}") for url in asked)  # only the page's own refresh


def test_no_mask_is_drawn_on_a_series_in_another_frame_of_reference(page):
    assert coloured(show(page, APART)).any()
    assert not coloured(other := pixels(page, "ArrowRight")).any() and other.max() > 200
    expect(page.locator(".main .notes")).to_have_text("No mask: another frame of reference")


def test_a_drag_sets_the_window_of_the_whole_series(page):
    first, beside = show(page, STUDY), pixels(page, pane="[data-plane=coronal]")
    drag(page, 0, -100)
    assert pixels(page).mean() > first.mean() + 10
    assert pixels(page, pane="[data-plane=coronal]").mean() > beside.mean() + 10
    assert np.array_equal(pixels(page, "0"), first)


@pytest.mark.parametrize("job", [STUDY, PHOTOGRAPH])
def test_zoom_and_pan_take_the_mask_along(page, job):
    def outline(image):
        mask = image[..., 1] > image[..., 0] + 15
        return middle(mask), np.ptp(np.argwhere(mask), axis=0).mean()

    centre, size = outline(show(page, job))
    assert outline(pixels(page, "-"))[1] == pytest.approx(0.8 * size, rel=0.05)
    pixels(page, "0")
    drag(page, -40, 25, button="middle")
    assert outline(pixels(page))[0] == pytest.approx(centre + np.array([25, -40]), abs=2)
    drag(page, 0, -20, button="right")
    assert outline(pixels(page))[1] > 1.08 * size


def test_a_photograph_keeps_its_colours_and_is_given_no_sides(page):
    masked, bare = show(page, PHOTOGRAPH), pixels(page, "m")
    spot = near(bare, (250, 220, 190))
    assert near(bare, (90, 50, 30)).any() and (masked != bare).any(axis=-1)[spot].mean() > 0.9
    assert middle(spot)[0] < len(bare) / 2 and middle(spot)[1] > bare.shape[1] / 2
    assert page.locator(".pane .left").all_text_contents() == [""]
    expect(page.locator("#patient")).to_contain_text("Right eye")


def test_an_enhanced_object_has_its_frame_numbers_and_a_labelmap_is_drawn(page):
    assert near(show(page, ENHANCED), COLOURS[0]).any()
    expect(page.locator(".pane.main")).to_have_attribute("data-plane", "coronal")
    page.keyboard.press("Home")
    expect(page.locator(".main .place")).to_have_text("P 36 mm Slice 1 of 25")


def test_missing_slices_are_left_black(page):
    show(page, GAP)
    column = pixels(page, "m", ",", ",", ",", "c")[:, 40, 0] > 0
    assert np.count_nonzero(np.diff(column.astype(int)) == 1) + column[0] == 2


def test_all_that_a_decision_rests_on_is_in_view_on_a_laptop(page):
    show(page, STUDY)
    facts = ["Phantom, Test", "PHANTOM-1", "1961-04-12", "2024-01-02", "A7", "study 1", "mL"]
    facts += ["holds every result", "AX FLAIR", "Nothing has been sent", "Release", "Skip"]
    for part in [*(page.locator("aside").get_by_text(fact).first for fact in facts)]:
        expect(part).to_be_in_viewport(ratio=0.99)
    expect(page.get_by_label("Slice", exact=True)).to_be_in_viewport(ratio=0.99)
    assert "None found does not mean" not in page.inner_text("aside")
    show(page, NOTHING)
    expect(page.get_by_text("None found does not mean")).to_be_in_viewport(ratio=0.99)


def test_images_are_not_shown_without_their_mask(page):
    page.route("**/masks", lambda route: route.fulfill(status=500), times=1)
    page.goto(f"/jobs/{STUDY}")
    expect(page.locator("study-viewer")).to_contain_text("No picture")
    assert page.locator(".pane").count() == 0
