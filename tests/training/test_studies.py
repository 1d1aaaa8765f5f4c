"""One model from several sets, with missing sequences, other grids and partial labels."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
import torch

from kit.bundles import tiny_manifest
from segmentation.bundle import find_bundle
from segmentation.manifest import Segment
from segmentation.model import Model
from segmentation.volume import Volume
from tests.training import layouts
from training.loss import completed, segmentation_loss
from training.metrics import dice

RECIPE = """
segments = [{ label = "Whole tumour" }, { label = "Enhancing tumour", needs_contrast = true }]
[sets]
wholes = { labels = { "Whole tumour" = [1] } }
well = { empty = true }
[study]
least_agreement = 0
[architecture]
widths = [8, 8]
prior = { widths = [8, 4] }
[training]
steps = 120
batch = 3
learning_rate = 0.02
patch = [16, 16, 16]
validation = 0
[pretraining]
steps = 80
"""
WHOLE, CORE = (
    Segment(**dict(tiny_manifest(dimensions=3).segments[0]) | {"values": values})
    for values in [(1, 4), (4,)]
)


def series(seed, *, lesion=True):
    """A FLAIR that shows the whole ball, a darker T1ce that shows its core, and the labels."""
    labels = layouts.phantom(seed)[1] * lesion
    rng, inside = np.random.default_rng(seed), np.pad(np.ones((14, 22, 18)), 1)
    flair = rng.normal(100 + 80 * (labels > 0), 3) * inside
    stripes = 25 * (np.indices(labels.shape)[2] % 4 < 2)
    return {
        "flair": flair,
        "t1ce": rng.normal(60 + stripes + 120 * (labels > 1), 3) * inside,
    }, labels


def write_case(folder, images, labels=None):
    for name, voxels in (images | ({} if labels is None else {"seg": labels})).items():
        layouts.write_volume(folder / f"{folder.name}_{name}.nii.gz", voxels.astype(np.int16))


def write_sets(folder):
    for seed in range(4):
        images, labels = series(seed)
        write_case(folder / f"full/c{seed}", images, 2 * labels)
        images, labels = series(10 + seed)
        write_case(
            folder / f"wholes/c{seed}",
            images if seed % 2 else {"flair": images["flair"]},
            labels > 0,
        )
    write_case(folder / "well/c0", series(20, lesion=False)[0])
    path = folder / "well/c0/c0_flair.nii.gz"
    sitk.WriteImage(sitk.PermuteAxes(sitk.ReadImage(path), [2, 0, 1]), path)
    (folder / "recipe.toml").write_text(RECIPE)
    return [folder / name for name in ("full", "wholes", "well")]


@pytest.mark.parametrize(("asked", "kind"), [("", "channels"), ('kind = "adabn"', "adabn")])
def test_one_model_learns_from_all_the_sets_and_takes_any_subset(
    asked, kind, adaptive_unet, tmp_path
):
    sets, options = write_sets(tmp_path), ("--recipe", tmp_path / "recipe.toml")
    (tmp_path / "recipe.toml").write_text(f"{RECIPE}[architecture.fusion]\n{asked}")
    adaptive_unet("train", *sets, *options, "--out", tmp_path / "model")
    model = Model.load(find_bundle(tmp_path / "model"))
    images, labels = series(99)
    affine = np.column_stack([np.diag(layouts.SPACING)[::-1], np.zeros(3)])
    volumes = {name: Volume.from_affine(voxels[None], affine) for name, voxels in images.items()}

    assert model.manifest.inputs == ("t1ce", "flair")
    assert model.manifest.unet.architecture.fusion.kind == kind
    assert min(map(dice, model.segment(volumes).masks, [labels > 0, labels > 1])) > 85
    for name, volume in volumes.items():
        assert model.segment(volume).inputs == {name: 0}, "its code names its sequence"
    assert dice(model.segment(volumes["flair"]).masks[0], labels > 0) > 85

    printed = adaptive_unet(
        "evaluate", tmp_path / "model", sets[1], *options, "--json", "--out", tmp_path
    )
    assert {tuple(json.loads(line)["dice"]) for line in printed.out.splitlines()} == {
        ("Whole tumour",)
    }

    layouts.write_seg(
        tmp_path / "seg",
        layouts.write_series(tmp_path / "dicom", images["flair"].astype(np.int16)),
        {"Whole tumour": labels > 0},
    )
    (tmp_path / "seg").rename(tmp_path / "dicom/seg")
    printed = adaptive_unet(
        "evaluate", tmp_path / "model", tmp_path / "dicom", "--json", "--out", tmp_path
    )
    ((label, score),) = json.loads(printed.out)["dice"].items()
    assert label == "Whole tumour" and score > 85, "a FLAIR with no name can't show enhancement"

    tuning = "--start-from", tmp_path / "model", "--steps", 2, "--out", tmp_path / "tuned"
    adaptive_unet("train", sets[0], *options, *tuning)
    assert find_bundle(tmp_path / "tuned").manifest.inputs == model.manifest.inputs

    study = {"StudyInstanceUID": "1.2.3", "PatientID": "unnamed"}
    written = [
        layouts.write_series(tmp_path / "study" / name, voxels.astype(np.int16), **study)
        for name, voxels in images.items()
    ]
    masks = {"Whole tumour": labels > 0, "Enhancing tumour": labels > 1}
    layouts.write_seg(tmp_path / "study/seg", written[0], masks)
    printed = adaptive_unet(
        "evaluate", tmp_path / "model", tmp_path / "study", "--json", "--out", tmp_path
    )
    scores = json.loads(printed.out)["dice"]
    assert list(scores) == list(masks) and min(scores.values()) > 80, "its codes name both series"


def test_an_extractor_learns_from_stripped_volumes_and_then_labels_whole_heads(
    adaptive_unet, tmp_path
):
    for seed in range(4):
        voxels, labels = layouts.phantom(seed)
        write_case(tmp_path / f"stripped/c{seed}", {"t1": voxels * (labels > 0)}, labels > 1)
        write_case(tmp_path / f"heads/c{seed}", {"t1": voxels, "t2": 2 * voxels}, labels > 1)
    recipe = layouts.tiny_recipe(tmp_path, 3)
    recipe.write_text("outline = true\n" + recipe.read_text() + "[sets.heads]\nstripped = false\n")
    train = "train", tmp_path / "stripped", tmp_path / "heads", "--each-channel", "--recipe", recipe

    assert "no outline: 8 cases" in adaptive_unet(*train, "--out", tmp_path / "first").err
    first = "--start-from", tmp_path / "first", "--extractor", tmp_path / "first"
    second = adaptive_unet(*train, *first, "--out", tmp_path / "second")
    assert "no outline" not in second.err
    assert find_bundle(tmp_path / "second").manifest.runtime.extractor is None


@pytest.mark.parametrize(
    ("labelled", "targets", "known"),
    [
        ((True, True), [[0, 1, 1], [0, 0, 1]], [[1, 1, 1], [1, 1, 1]]),
        ((True, False), [[0, 1, 1], [0, 0, 0]], [[1, 1, 1], [1, 0, 0]]),
        ((False, True), [[0, 0, 1], [0, 0, 1]], [[0, 0, 1], [1, 1, 1]]),
    ],
)
def test_an_unlabelled_segment_is_known_only_where_the_labelled_one_tells(labelled, targets, known):
    given = torch.tensor([[0.0, 1, 1], [0, 0, 1]]) * torch.tensor(labelled)[:, None]
    assert [each.tolist() for each in completed(given, labelled, [WHOLE, CORE])] == [targets, known]


def test_what_is_unknown_takes_no_gradient():
    logits = torch.zeros(1, 2, 3, requires_grad=True)
    known = torch.tensor([[[1.0, 1, 1], [1, 0, 0]]])
    segmentation_loss(logits, torch.ones(1, 2, 3), known, bce_weight=1).backward()
    assert torch.equal(logits.grad < 0, known > 0) and not logits.grad[known == 0].any()
