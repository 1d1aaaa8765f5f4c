import cv2
import numpy as np
import pytest
import skimage.data

from segmentation.bundle import find_bundle
from segmentation.model import Model

RETINA = cv2.resize(skimage.data.retina(), (700, 700), interpolation=cv2.INTER_AREA)
NOISE = np.random.default_rng(0).integers(256, size=RETINA.shape, dtype=np.uint8)


@pytest.fixture(scope="module")
def model():
    return Model.load(find_bundle("retinal-vessels"))


@pytest.mark.parametrize(
    ("image", "reason"),
    [
        (RETINA // 30, "nearly black"),
        (NOISE, "little or nothing"),
        (0 * RETINA + 128, "little or nothing"),
        (255 - RETINA, "the model"),
        (skimage.data.astronaut(), "unlike those"),
    ],
    ids=["dark", "noise", "blank", "inverted", "portrait"],
)
def test_what_is_no_usable_retina_is_doubted(image, reason, model):
    assert reason in model.segment(image).doubt
