import cv2
import numpy as np
import pytest
import skimage.data

from kit.needs import shared_data
from segmentation.preprocessing.field import Field, find_field
from training.data.layouts import open_dataset

TEXTURE = cv2.resize(skimage.data.retina()[330:1080, 250:1150], (900, 700))
ROWS, COLUMNS = np.mgrid[:700, :900] + 0.5


def photograph(*, surround=0, radius=320, band=0, shadow=False, text=False, frame=False):
    """An image and its true field."""
    inside = (np.hypot(COLUMNS - 470, ROWS - 340) < radius) & (np.abs(ROWS - 350) < 350 - band)
    light = ((COLUMNS[..., None] - 150) / 500).clip(0, 1) ** 2 if shadow else 1
    image = np.where(inside[..., None], TEXTURE * light, surround)
    image = (image + np.random.default_rng(0).normal(0, 1, image.shape)).clip(0, 255).astype("u1")
    if text:
        for row in (25, 60, 690):
            cv2.putText(image, "NAME 2020-01-01 OS", (5, row), 0, 1, (255, 255, 255), 2)
    if frame:
        cv2.rectangle(image, (0, 0), (899, 699), (255, 255, 255), 24)
    return image, inside


@pytest.mark.parametrize(
    "variation",
    [
        {},
        {"surround": (20, 40, 25), "band": 70},
        {"surround": 255},
        {"surround": 128},
        {"radius": 180},
        {"radius": 440},
        {"radius": 520},
        {"shadow": True},
        {"text": True, "band": 70},
        {"frame": True},
    ],
    ids=str,
)
def test_the_field_is_found_whatever_surrounds_it(variation):
    image, inside = photograph(**variation)
    field, found = find_field(image), np.zeros_like(inside)
    found[field.box] = field.mask(*found[field.box].shape)
    assert field.radius == pytest.approx(variation.get("radius", 320), rel=0.02)
    assert (found & ~inside).sum() < 0.006 * inside.sum()
    assert (inside & ~found).sum() < 0.04 * inside.sum()


def test_a_photograph_on_a_white_page_keeps_its_field():
    retina = skimage.data.retina()
    page = np.pad(retina, [(150, 150), (300, 300), (0, 0)], constant_values=255)
    assert find_field(page).radius == pytest.approx(find_field(retina).radius, rel=0.01)


@pytest.mark.parametrize(
    "image",
    [TEXTURE, 0 * TEXTURE, np.random.default_rng(0).integers(256, size=(99, 70, 1), dtype="u1")],
    ids=["no rim", "blank", "noise"],
)
def test_an_image_with_no_rim_is_all_field(image):
    assert find_field(image) == Field.whole(*image.shape[:2])


@pytest.mark.parametrize("name", ["chase", "stare"])
def test_real_fields_hold_the_labelled_vessels(name):
    for case in open_dataset(shared_data(f"fundus/{name}")).cases:
        labelled = case.read()
        field = find_field(labelled.image)
        vessels = labelled.labels[0][field.box] > 0
        assert np.isfinite(field.radius)
        assert vessels[field.mask(*vessels.shape)].sum() > 0.98 * (labelled.labels > 0).sum()
