"""The augmentations that change a volume's anatomy must change its labels to match."""

import numpy as np
import pytest

from segmentation.plans import VolumeSettings
from segmentation.preprocessing.scan import PreprocessedVolume
from segmentation.volume import Grid
from training.augment import brain, intensity
from training.augment.channels import RandomBlend
from training.augment.head import RandomHead
from training.augment.lesions import (
    RandomLesionContrast,
    RandomLesionGraft,
    RandomLesionLevels,
    RandomLesionRemoval,
)
from training.data.cases import Case
from training.samples import Sample

GRID = Grid((0, 0, 0), (3, 3, 3), (50, 60, 52))
POINTS = (np.moveaxis(np.indices(GRID.shape), 0, -1) - np.subtract(GRID.shape, 1) / 2) * 3
BRAIN = np.linalg.norm(POINTS / (60, 78, 64), axis=-1) < 1


def ball(*centre, radius=15):
    return np.linalg.norm(POINTS - centre, axis=-1) < radius


def sample_of(voxels, mask, *, sequence="flair", labelled=(True,), **case):
    settings = VolumeSettings(spacing=GRID.spacing, intensity="robust", symmetric=True)
    image = PreprocessedVolume.around(GRID.holding(voxels[None]), settings, channels=1)
    targets = image.resampled_masks(np.stack([mask] * len(labelled)))
    return Sample(Case("c", "p", None, (sequence,), **case), image, targets, labelled)


def patient(x, **options):
    """Tissue near 100, and a lesion near 300 at that distance from the midline."""
    voxels = np.random.default_rng(0).normal(100 + 200 * ball(0, 10, x), 8) * BRAIN
    return sample_of(voxels, ball(0, 10, x), **options)


def with_ventricles(sequence, fluid):
    ventricles = ball(12, 0, 9, radius=8) | ball(12, 0, -9, radius=8)
    voxels = np.random.default_rng(0).normal(np.where(ventricles, fluid, 100), 4) * BRAIN
    voxels[ball(0, 45, 30)] = 170
    return sample_of(voxels, ball(0, 45, 30), sequence=sequence)


def changed(transform, sample, seed=0):
    """The sample transformed, having checked that the original is as it was."""
    pixels, targets = sample.image.pixels.copy(), sample.targets.copy()
    result = transform(sample, np.random.default_rng(seed))
    assert np.array_equal(sample.image.pixels, pixels) and np.array_equal(sample.targets, targets)
    return result


def test_a_healed_brain_has_no_lesion_and_no_label():
    healed = changed(RandomLesionRemoval(1), patient(30))
    assert healed.image.pixels.max() < 150 and not healed.targets.any()


@pytest.mark.parametrize("before", [patient(5), patient(30, labelled=(False, True))])
def test_a_lesion_across_the_midline_or_labelled_in_part_is_not_removed(before):
    assert changed(RandomLesionRemoval(1), before) is before


def test_a_graft_is_labelled_where_it_lands():
    host, graft = patient(30), RandomLesionGraft(1, [patient(-20)])
    results = [changed(graft, host, seed) for seed in range(6)]
    for result in results:
        assert np.array_equal(result.image.pixels > 200, result.targets > 127)
    sizes = {round((each.targets > 127).sum() / (host.targets > 127).sum()) for each in results}
    assert sizes == {1, 2}, "the host's own lesion is kept some of the time"


def test_a_graft_comes_only_from_the_same_sequences_with_all_the_labels():
    host = patient(30, labelled=(True, True))
    donors = [
        patient(20, labelled=(True, True), sequence="t1"),
        patient(20, labelled=(True, False)),
    ]
    assert changed(RandomLesionGraft(1, donors), host) is host


@pytest.mark.parametrize("transform", [RandomLesionContrast(1, (0.5, 0.5)), RandomLesionLevels(1)])
def test_a_new_contrast_changes_the_lesion_alone(transform):
    before = patient(30)
    moved = np.abs(changed(transform, before, 1).image.pixels - before.image.pixels)
    assert moved[before.targets > 127].mean() > 10 and not moved[..., :20].any()


def test_a_blend_lines_up_channels_that_were_cropped_differently():
    plain, lesion = changed(RandomLesionRemoval(1), patient(30, study="s")), ball(0, 10, 30)
    wider = np.linalg.norm(POINTS / (72, 88, 76), axis=-1) < 1
    other = sample_of((100.0 + 200 * lesion) * wider, lesion, study="s")
    assert other.image.box != plain.image.box
    moved = np.abs(
        changed(RandomBlend(1, [plain, other]), plain, 3).image.pixels - plain.image.pixels
    )
    assert np.array_equal(moved > 1, plain.image.resampled_masks(lesion[None]) > 127)


def test_a_ragged_edge_spares_the_middle():
    before = patient(30)
    moved = changed(brain.RandomExtractionError(1), before).image.pixels != before.image.pixels
    assert moved.any() and not moved[:, 15:-15, 15:-15, 15:-15].any()


@pytest.mark.parametrize("brainless", [0, 1])
def test_a_head_surrounds_the_brain(brainless):
    head = changed(RandomHead(1, brainless), sample_of(100.0 * BRAIN, BRAIN), 2)
    assert head.image.pixels.shape == head.targets.shape
    assert (head.targets > 127).sum() == pytest.approx(0 if brainless else BRAIN.sum(), rel=0.05)
    assert (head.image.pixels[head.targets == 0] > 0.3).sum() > 0.3 * BRAIN.sum()


@pytest.mark.parametrize(("sequence", "fluid"), [("flair", 20), ("t1", 40), ("t2", 260)])
def test_wide_ventricles_are_more_fluid_and_spare_the_lesion(sequence, fluid):
    before = with_ventricles(sequence, fluid)
    after = [changed(brain.RandomWideVentricles(1), before, seed) for seed in range(4)]
    brains = (each.image.pixels[each.image.pixels > 0] for each in (before, *after))
    was, *now = (np.count_nonzero(np.abs(brain - fluid) < np.abs(brain - 100)) for brain in brains)
    assert np.mean(now) > 1.3 * was
    lesion = before.targets > 127
    assert all(np.array_equal(s.image.pixels[lesion], before.image.pixels[lesion]) for s in after)


@pytest.mark.parametrize(("sequence", "sign"), [("flair", 1), ("t1", -1)])
def test_white_matter_disease_is_bright_or_dark_by_sequence_on_both_sides(sequence, sign):
    before = with_ventricles(sequence, 20)
    after = changed(brain.RandomWhiteMatterDisease(1), before)
    moved = sign * (after.image.pixels - before.image.pixels)
    assert moved.min() == 0 and all(half.max() > 5 for half in np.array_split(moved, 2, axis=-1))
    assert np.array_equal(after.targets, before.targets)


def test_a_cavity_holds_fluid_and_takes_the_labels_with_it():
    before = patient(45)
    after = changed(brain.RandomCavity(1), before, 2)
    removed = (before.targets > 127) & (after.targets == 0)
    assert removed.any() and np.median(after.image.pixels[removed]) < 60


@pytest.mark.parametrize("transform", [intensity.RandomMotion(1), intensity.RandomGhosting(1)])
def test_an_artefact_spreads_beyond_its_source_but_not_beyond_the_brain(transform):
    unit = (0.3 * BRAIN + 0.7 * ball(0, 10, 30)).astype(np.float32)
    after = transform(unit, np.random.default_rng(0))
    assert np.abs(after - unit)[BRAIN & ~ball(0, 10, 30, radius=21)].max() > 0.02
    assert not after[~BRAIN].any() and after.sum() == pytest.approx(unit.sum(), rel=0.15)
