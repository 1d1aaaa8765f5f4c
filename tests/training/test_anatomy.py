"""The augmentations that change a volume's anatomy must change its labels to match."""

import numpy as np
import pytest
from training.augment.volume import blended, ragged

from segmentation.manifest import VolumeSettings
from segmentation.preprocessing.scan import PreprocessedVolume
from segmentation.volume import Grid
from training.augment.head import in_a_head
from training.augment.lesions import grafted, healed, recontrasted, tinted

GRID = Grid((0, 0, 0), (3, 3, 3), (50, 60, 52))
POINTS = (np.moveaxis(np.indices(GRID.shape), 0, -1) - np.subtract(GRID.shape, 1) / 2) * 3
BRAIN = np.linalg.norm(POINTS / (60, 78, 64), axis=-1) < 1


def patient(x):
    """Tissue near 100, and a lesion near 300 at that distance from the midline."""
    lesion = np.linalg.norm(POINTS - (0, 10, x), axis=-1) < 15
    voxels = np.random.default_rng(0).normal(100 + 200 * lesion, 8) * BRAIN
    settings = VolumeSettings(spacing=GRID.spacing, intensity="robust", symmetric=True)
    frame = PreprocessedVolume.around(GRID.holding(voxels[None]), settings, channels=1)
    return frame, frame.resampled_masks(lesion[None])


def test_a_healed_brain_has_no_lesion_and_no_label():
    frame, targets = healed(*patient(30))
    assert frame.pixels.max() < 150 and not targets.any()


def test_a_lesion_across_the_midline_is_not_healed():
    before = patient(5)
    assert healed(*before)[0] is before[0]


@pytest.mark.parametrize("seed", range(4))
def test_a_graft_is_labelled_where_it_lands(seed):
    host = patient(30)
    frame, targets = grafted(*host, patient(-20), np.random.default_rng(seed))
    assert np.array_equal(frame.pixels > 200, targets > 127)
    assert (targets > 127).sum() > 1.5 * (host[1] > 127).sum()


@pytest.mark.parametrize("change", [lambda *given: recontrasted(*given[:2], 0.5), tinted])
def test_a_new_contrast_changes_the_lesion_alone(change):
    frame, targets = patient(30)
    moved = np.abs(change(frame, targets, np.random.default_rng(1)).pixels - frame.pixels)
    assert moved[targets > 127].mean() > 10 and not moved[..., :20].any()


def test_a_blend_lines_up_channels_that_were_cropped_differently():
    plain, _ = healed(*patient(30))
    lesion = np.linalg.norm(POINTS - (0, 10, 30), axis=-1) < 15
    wider = np.linalg.norm(POINTS / (72, 88, 76), axis=-1) < 1
    voxels = (100.0 + 200 * lesion) * wider
    other = PreprocessedVolume.around(GRID.holding(voxels[None]), plain.settings, channels=1)
    assert other.box != plain.box
    moved = np.abs(blended(plain, other, np.random.default_rng(3)).pixels - plain.pixels)
    assert np.array_equal(moved > 1, plain.resampled_masks(lesion[None]) > 127)


def test_a_ragged_edge_spares_the_middle():
    frame, _ = patient(30)
    moved = ragged(frame, np.random.default_rng(0)).pixels != frame.pixels
    assert moved.any() and not moved[:, 15:-15, 15:-15, 15:-15].any()


@pytest.mark.parametrize("brainless", [False, True])
def test_a_head_surrounds_the_brain(brainless):
    frame, _ = patient(30)
    rng = np.random.default_rng(2)
    head, targets = in_a_head(frame, frame.resampled_masks(BRAIN[None]), rng, brainless=brainless)
    assert head.pixels.shape == targets.shape
    assert (targets > 127).sum() == pytest.approx(0 if brainless else BRAIN.sum(), rel=0.05)
    assert (head.pixels[targets == 0] > 0.3).sum() > 0.3 * BRAIN.sum()
