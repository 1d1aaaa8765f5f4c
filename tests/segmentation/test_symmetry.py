import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from segmentation.preprocessing.symmetry import midplane, opposites

SPACING = (2.0, 1.5, 1.5)
POINTS = np.moveaxis(np.indices((60, 100, 90)), 0, -1) * SPACING


def skull_like(turn, centre):
    """An egg with two hollows, symmetric about its own x alone."""
    z, y, x = np.moveaxis((POINTS - centre) @ turn, -1, 0)
    egg = (z / 32) ** 2 + (y / 60) ** 2 + (x / (46 + 0.2 * y + 0.2 * z)) ** 2 < 1
    return (egg & ((z - 5) ** 2 + (y + 15) ** 2 + (abs(x) - 14) ** 2 > 80)).astype(np.float32)


@pytest.mark.parametrize("seed", range(5))
def test_the_midline_is_found_however_the_head_lies(seed):
    rng = np.random.default_rng(seed)
    turn = Rotation.from_rotvec(rng.uniform(-20, 20, 3), degrees=True).as_matrix()
    centre = POINTS[-1, -1, -1] / 2 + rng.uniform(-5, 5, 3)
    image = skull_like(turn, centre)
    normal, offset = midplane(image, SPACING)
    assert np.degrees(np.arccos(min(1, normal @ turn[:, 2]))) < 2
    assert abs(normal @ centre - offset) < 0.75
    assert np.abs(image.take(opposites(image, SPACING)) - image).sum() < 0.06 * image.sum()


def test_an_empty_volume_is_mirrored_about_its_middle():
    places = np.arange(4 * 5 * 6).reshape(4, 5, 6)
    assert np.array_equal(opposites(np.zeros((4, 5, 6), np.float32), SPACING), places[..., ::-1])
