"""Series in other planes and places become one study."""

import numpy as np
import pytest
from scipy import ndimage

from kit.brains import movement, part_of, resliced
from kit.bundles import study_bundle
from segmentation.alignment import align, align_study
from segmentation.bundle import find_bundle
from segmentation.plans import StudyLimits
from segmentation.segmenter import load_segmenter
from segmentation.volume import Grid
from training.metrics import dice

GRID = Grid((-60, -70, -60), (2, 2, 2), (60, 70, 60))
POINTS = np.moveaxis(np.indices(GRID.shape), 0, -1) * 2 + GRID.origin
HEAD = np.linalg.norm(POINTS / (50, 62, 52), axis=-1) < 1
LESION = np.linalg.norm(POINTS - (5, 15, 20), axis=-1) < 14


def scan(levels, patient=0):
    """A head of three tissues at these levels, and for patient 0 a bright lesion."""
    noise = ndimage.gaussian_filter(np.random.default_rng(patient).normal(size=GRID.shape), 2)
    tissues = np.take(levels, np.digitize(noise / noise.std(), [-0.5, 0.5]))
    return GRID.holding((np.where(LESION & (patient == 0), 400, tissues) * HEAD)[None])


T1, T2 = scan([40, 70, 100]), scan([100, 50, 70])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    limits = StudyLimits(least_agreement=0.1, least_coverage=0.7)
    return load_segmenter(find_bundle(study_bundle(tmp_path_factory.mktemp("b"), study=limits)))


def error_mm(matrix):
    points = np.insert(POINTS[HEAD][::50, ::-1], 3, 1, axis=1)
    return np.linalg.norm(points @ matrix.T - points, axis=1).mean()


@pytest.mark.parametrize("seed", range(6))
def test_a_thick_series_in_any_plane_is_moved_back_to_within_a_millimetre(seed, model):
    moved = movement(np.zeros(3), np.random.default_rng(seed))
    series = model.preprocessor.organ(resliced(T2, seed % 3, 5).moved(moved))
    assert error_mm(align(series, model.preprocessor.organ(T1)).matrix @ moved) < 1


def test_a_series_in_another_frame_of_reference_is_found(model):
    far = np.eye(4)
    far[:3, 3] = 150, -40, 300
    organs = map(model.preprocessor.organ, (T2.moved(far), T1))
    assert error_mm(align(*organs).matrix @ far) < 1


def test_series_that_are_aligned_already_are_not_resampled(model):
    assert np.array_equal(align(*map(model.preprocessor.organ, (T2, T1))).matrix, np.eye(4))


def test_the_masks_lie_on_the_preferred_series_wherever_the_others_were(model):
    moved = resliced(T2, 1, 4).moved(movement(np.zeros(3), np.random.default_rng(0)))
    prediction = model.segment({"t2": moved, "t1ce": T1})
    assert (prediction.inputs, prediction.reference) == ({"t1ce": 1, "t2": 0}, 1)
    assert dice(prediction.masks[2], LESION) > 90 and not prediction.doubts
    assert model.segment({"t2": moved, "t1": T1}).masks.shape[1:] == moved.voxels.shape[1:]


@pytest.mark.parametrize("other", [scan([100, 50, 70], patient=1), T1.holding(0 * T1.voxels)])
def test_a_series_that_cannot_be_aligned_is_left_out_with_a_doubt(other, model):
    prediction = model.segment({"t1ce": T1, "flair": other})
    assert prediction.inputs == {"t1ce": 0} and "aligned" in prediction.left_out[1]
    assert [doubt.code for doubt in prediction.doubts] == ["unaligned"]
    assert np.array_equal(prediction.masks, model.segment({"t1ce": T1}).masks)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ({"dwi": T1}, "no input 'dwi', only: t1ce, flair, t2, t1"),
        ({}, "no image"),
        ({"t1": np.zeros((9, 9, 1))}, "takes a volume"),
        (T1.holding(T1.voxels.repeat(2, axis=0)), "one channel"),
    ],
)
def test_unusable_inputs_are_refused(images, message, model):
    with pytest.raises(ValueError, match=message):
        model.segment(images)


def test_a_slab_beside_a_whole_series_is_doubted_whichever_the_masks_lie_on(model):
    slab = part_of(T2, HEAD, 0, 0, 0.64)
    (doubt,) = model.segment({"t1ce": slab, "t1": T1}).doubts
    assert doubt.message == "the t1ce covers much less than the t1"
    assert model.segment({"t1ce": T1, "t2": slab}).doubts


def test_a_series_that_shares_nothing_with_the_first_is_aligned_through_another(model):
    other = scan([100, 50, 70], patient=1)
    moved = movement(np.zeros(3), np.random.default_rng(0))
    both = T1.holding(T1.voxels.clip(max=100) + other.voxels).moved(moved)
    series = dict(
        zip("abc", map(model.preprocessor.organ, (T1, other.moved(moved), both)), strict=True)
    )
    assert list(align_study({name: series[name] for name in "ab"}, 0.1)) == ["a"]
    assert error_mm(align_study(series, 0.1)["b"] @ moved) < 1
