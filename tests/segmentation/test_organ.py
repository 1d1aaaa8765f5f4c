import numpy as np
import pytest

from segmentation.manifest import OrganLimits
from segmentation.organ import Organ
from segmentation.volume import Grid

GRID = Grid((-80, -80, -80), (2, 2, 2), (81, 81, 81))
Z, Y, X = np.indices(GRID.shape) * 2 - 80
WHOLE = OrganLimits(least_ml=600, greatest_ml=1500, greatest_end=40)


def ball(radius):
    return radius**2 > X**2 + Y**2 + Z**2


def cut_out(mask, unfamiliar=False, step=2):
    pixels = (100 + X[None]).astype(np.float32)
    scan = Grid(GRID.origin, (step, 2, 2), GRID.shape).holding(pixels)
    return Organ.cut_out(pixels, GRID, mask, scan=scan, name="Brain", unfamiliar=unfamiliar)


def test_the_organ_keeps_its_place_and_loses_its_surroundings():
    organ = cut_out(ball(60))
    voxels = organ.volume.voxels[0]
    middle = np.array(voxels.shape) // 2
    centre = organ.volume.origins[middle[0]] + middle[1:] @ [[0, 2, 0], [2, 0, 0]]
    assert centre.tolist() == [0, 0, 0] and voxels[tuple(middle)] == 100
    assert (voxels > 20).sum() == ball(60).sum()
    assert organ.ml == pytest.approx(905, rel=0.01)
    assert organ.doubt(WHOLE) is None


@pytest.mark.parametrize(
    ("mask", "reason"),
    [
        (ball(65) & (Z < 35), "only part of the brain"),
        (ball(65) & (X > -35), "only part of the brain"),
        (ball(40), "too little brain"),
        (ball(0), "no brain"),
        (ball(78), "no brain"),
    ],
)
def test_what_is_no_whole_organ_is_doubted(mask, reason):
    assert reason in cut_out(mask).doubt(WHOLE)


def test_slices_far_apart_are_doubted():
    assert "too far apart" in cut_out(ball(60), step=15).doubt(WHOLE)


def test_the_extractors_own_doubt_counts():
    assert "no brain" in cut_out(ball(60), unfamiliar=True).doubt(WHOLE)
