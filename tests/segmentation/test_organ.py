import numpy as np
import pytest

from kit.brains import resliced
from segmentation.organ import Extractor
from segmentation.plans import OrganLimits, VolumeSettings
from segmentation.segmenter import Doubt, Prediction
from segmentation.volume import Grid

GRID = Grid((-80, -80, -80), (2, 2, 2), (81, 81, 81))
Z, Y, X = np.indices(GRID.shape) * 2 - 80
WHOLE = OrganLimits(least_ml=600, greatest_ml=1500, greatest_end=40)


def ball(radius):
    return radius**2 > X**2 + Y**2 + Z**2


class Finding:
    """A segmenter that finds this mask, which lies on GRID."""

    def __init__(self, mask, doubts):
        self.mask, self.doubts = GRID.holding(mask[None]), doubts

    def segment(self, volume):
        grid = Grid.covering(volume, GRID.spacing)
        return Prediction(grid.sample(self.mask) > 0.5, None, 1, self.doubts)


def found(mask, unfamiliar=False, step=1, pixels=100 + X):
    scan = GRID.cropped([slice(None, None, step), slice(None), slice(None)])
    segmenter = Finding(mask, (Doubt("unsure", ""),) * unfamiliar)
    settings = VolumeSettings(spacing=GRID.spacing)
    return Extractor(segmenter, "Brain", WHOLE).find(scan.holding(pixels[None, ::step]), settings)


def reason_of(organ):
    (doubt,) = organ.doubts
    return doubt.message


def test_the_organ_keeps_its_place_and_loses_its_surroundings():
    organ = found(ball(60))
    voxels = organ.cut_out().voxels[0]
    middle = np.array(voxels.shape) // 2
    centre = organ.cut_out().origins[middle[0]] + middle[1:] @ [[0, 2, 0], [2, 0, 0]]
    assert centre.tolist() == [0, 0, 0] and voxels[tuple(middle)] == 100
    assert (voxels > 20).sum() == ball(60).sum()
    assert organ.extent.ml == pytest.approx(905, rel=0.01)
    assert not organ.doubts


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
    assert reason in reason_of(found(mask))


def test_slices_far_apart_are_doubted():
    assert "too far apart" in reason_of(found(ball(60), step=8))


def test_the_extractors_own_doubt_counts():
    assert "no brain" in reason_of(found(ball(60), unfamiliar=True))


def test_a_stripped_scan_keeps_all_that_it_shows():
    dented = ball(60) & (X < 45)
    assert np.array_equal(found(dented, pixels=100 * ball(60)).widened().mask, ball(60))


def test_in_a_whole_head_the_organ_grows_most_in_its_dents():
    dent = (X - 60) ** 2 + Y**2 + Z**2 < 10**2
    mask = found(ball(60) & ~dent).widened().mask
    assert mask[dent & ball(56)].all() and not mask[~ball(65)].any()


@pytest.mark.parametrize("end", range(6))
@pytest.mark.parametrize("plane", range(3))
def test_each_end_is_held_to_its_own_limit_in_any_plane(end, plane):
    cut = ball(65) & ([-X, X, -Y, Y, -Z, Z][end] < 52)
    scan = resliced(GRID.holding((100 + X)[None]), plane)

    def doubts(limits):
        extractor = Extractor(Finding(cut, ()), "Brain", WHOLE.model_copy(update=limits))
        return extractor.find(scan, VolumeSettings(spacing=GRID.spacing)).doubts

    own = np.arange(6) == end
    assert doubts({"greatest_end": tuple(np.where(own, 40, 100))})
    assert not doubts({"greatest_end": tuple(np.where(own, 100, 40))})
