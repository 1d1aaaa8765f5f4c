import numpy as np
import pytest

from training.patches import cut, random_placement
from training.recipe import Augmentation


@pytest.mark.parametrize("shape", [(30, 41), (20, 31, 26)])
def test_an_unrotated_patch_is_a_plain_crop_kept_within_the_image(shape):
    pixels = np.random.default_rng(0).random((2, *shape), np.float32)
    size = (8, 12, 10)[: len(shape)]
    mirror = np.diag([1.0] * (len(shape) - 1) + [-1])
    patch, _ = cut(pixels, pixels, centre=np.zeros(len(shape)), placement=mirror, size=size)
    assert np.allclose(patch, pixels[:, *map(slice, size)][..., ::-1], atol=1e-4)


@pytest.mark.parametrize("spacing", [(1, 1), (3, 2, 2), (4, 1, 1)])
def test_labels_move_with_pixels_and_a_ball_stays_round(spacing):
    spacing, side = np.array(spacing), 48
    offsets = np.moveaxis(np.indices([side] * len(spacing)), 0, -1) - (side - 1) / 2
    ramp = (255 - 3 * np.linalg.norm(offsets * spacing, axis=-1)).clip(0)[None]
    turning = Augmentation(warp=1, rotation=180, zoom=(1, 1), mirror=(0, 1))
    placement = random_placement(turning, spacing, np.random.default_rng(1))
    middle = np.full(len(spacing), (side - 1) / 2)
    patch, target = cut(
        ramp, ramp.round(), centre=middle, placement=placement, size=[16] * len(middle)
    )
    assert not np.allclose(np.abs(placement), np.eye(len(spacing)), atol=0.1)
    assert np.allclose(patch, 255 * target, atol=2)
    assert np.allclose(patch, ramp[:, *[slice(16, 32)] * len(middle)], atol=4)
