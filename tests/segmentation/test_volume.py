from itertools import permutations

import numpy as np
import pytest

from segmentation.volume import Grid, Volume

SLOPE = np.array([0.3, -0.2, 0.5])


def points_of(volume):
    rows, columns = np.indices(volume.voxels.shape[2:])[..., None]
    return volume.origins[:, None, None] + rows * volume.row_step + columns * volume.column_step


def grid_points(grid):
    return (np.moveaxis(np.indices(grid.shape), 0, -1) * grid.spacing + grid.origin)[..., ::-1]


def filled(origins, row_step, column_step, field, size=(40, 36)):
    blank = np.zeros((1, len(origins), *size), np.float32)
    volume = Volume(blank, np.array(origins, float), np.array(row_step), np.array(column_step))
    blank[0] = field(points_of(volume))
    return volume


HEIGHTS = np.cumsum([0, 4, 4, 4, 1.1, 7, 7, 7, 7])
STACKS = {
    "axial": ([[0, 0, z] for z in range(0, 40, 2)], [0, 1.0, 0], [1.2, 0, 0]),
    "descending": ([[0, 0, -z] for z in range(0, 40, 2)], [0, 1.0, 0], [1.2, 0, 0]),
    "shuffled": ([[0, 0, z * 7 % 40] for z in range(40)], [0, 1.0, 0], [1.2, 0, 0]),
    "sagittal": ([[x, 0, 0] for x in range(0, 40, 3)], [0, 0, -1.0], [0, 1.2, 0]),
    "tilted and uneven": ([[0, 0, z] for z in HEIGHTS], [0, 0.948, -0.317], [1.2, 0, 0]),
    "wandering": ([[z % 4 * 1.2, 0, z] for z in range(0, 40, 2)], [0, 1.0, 0], [1.2, 0, 0]),
}


@pytest.mark.parametrize("stack", STACKS.values(), ids=STACKS)
def test_a_linear_field_is_sampled_at_its_true_positions(stack):
    volume = filled(*stack, lambda points: points @ SLOPE)
    grid = Grid.covering(volume, (2.0, 1.5, 2.5))
    points = grid_points(grid)
    inside = np.linalg.norm(points - points.mean(axis=(0, 1, 2)), axis=-1) < 10
    assert grid.sample(volume)[0][inside] == pytest.approx((points @ SLOPE)[inside], abs=0.02)


@pytest.mark.parametrize("stack", STACKS.values(), ids=STACKS)
def test_a_ball_is_restored_to_its_true_position(stack):
    volume = filled(*stack, lambda points: 0)
    grid = Grid.covering(volume, (1.0, 1.5, 1.0))
    centre = points_of(volume).mean(axis=(0, 1, 2)) + np.array([5, -3, 2])
    depth = 8 - np.linalg.norm(grid_points(grid) - centre, axis=-1)
    ball, nothing = grid.restore(np.stack([depth, depth - 100]).astype(np.float32), volume)
    true_depth = 8 - np.linalg.norm(points_of(volume) - centre, axis=-1)
    clear = np.abs(true_depth) > 0.1
    assert ball.sum() > 100
    assert np.array_equal(ball[clear], true_depth[clear] > 0)
    assert not nothing.any()


@pytest.mark.parametrize("axes", list(permutations(range(3))))
def test_the_samples_do_not_depend_on_how_the_volume_is_stored(axes):
    voxels = np.random.default_rng(0).random((20, 30, 25), np.float32)
    affine = np.diag([2.0, 0.7, 1.1, 1])
    stored = affine[:, [*axes, 3]]
    stored[:, 3] += stored[:, 0] * (voxels.shape[axes[0]] - 1)
    stored[:, 0] *= -1
    plain = Volume.from_affine(voxels[None], affine)
    turned = Volume.from_affine(voxels.transpose(axes)[None, ::-1], stored)
    samples = [Grid.covering(each, (2.0, 2.0, 2.0)).sample(each) for each in (plain, turned)]
    assert samples[0] == pytest.approx(samples[1], abs=1e-4)


def test_a_volume_on_the_grid_comes_back_unchanged():
    voxels = np.random.default_rng(0).normal(size=(2, 6, 7, 8)).astype(np.float32)
    volume = Volume.from_affine(voxels, np.diag([1.5, 1.5, 1.5, 1])[[2, 1, 0, 3]])
    grid = Grid.covering(volume, (1.5, 1.5, 1.5))
    assert grid.sample(volume) == pytest.approx(voxels)
    assert np.array_equal(grid.restore(voxels, volume), voxels > 0)


def test_stripes_finer_than_the_grid_do_not_alias():
    volume = filled(*STACKS["axial"], lambda points: np.cos(np.pi * points[..., 1]), size=(41, 36))
    assert np.abs(Grid.covering(volume, (2.0, 4.0, 2.0)).sample(volume)[0, :, 1:-1]).max() < 0.01


def test_voxel_volumes_follow_the_positions():
    volume = filled([[0, 0, 6], [0, 0, 0], [0, 5, 2]], [0, 1.0, 0], [2.0, 0, 0], lambda points: 0)
    assert volume.voxel_volumes == pytest.approx([8, 4, 6])


def test_frames_at_one_position_are_refused():
    with pytest.raises(ValueError, match="position of its own"):
        filled([[0, 0, 0], [1, 0, 0]], [0, 1.0, 0], [1.0, 0, 0], lambda points: 0)


def test_an_absurd_extent_is_refused_before_it_is_allocated():
    volume = filled([[0, 0, 0], [0, 0, 900]], [0, 900.0, 0], [900.0, 0, 0], lambda points: 0)
    with pytest.raises(ValueError, match="too much for the model's grid"):
        Grid.covering(volume, (1.0, 1.0, 1.0))
