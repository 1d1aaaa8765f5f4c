"""A model of several stages: an extractor, and an expert for each channel."""

import json

import numpy as np
import pytest
import torch

from segmentation.bundle import find_bundle
from segmentation.model import Model
from tests.training import layouts
from training.data.layouts import open_dataset
from training.loss import segmentation_loss


def two_contrasts(folder, seeds):
    """Stripped, with the ball bright in FLAIR and dark in T1 with contrast."""
    for seed in seeds:
        image, labels = layouts.phantom(seed)
        inside = np.pad(np.ones(np.subtract(image.shape, 2), np.int16), 1)
        for name, voxels in {"flair": image, "t1ce": 250 - image, "seg": 2 * labels}.items():
            layouts.write_volume(folder / f"c{seed}/c{seed}_{name}.nii.gz", voxels * inside)
    return folder


def test_each_channel_goes_to_its_own_expert(adaptive_unet, tmp_path):
    data, recipe = two_contrasts(tmp_path / "data", range(8)), layouts.tiny_recipe(tmp_path, 3)
    train = "train", data, "--recipe", recipe, "--each-channel", "--validation", 0
    (outline := tmp_path / "outline.toml").write_text("outline = true" + recipe.read_text())
    adaptive_unet(*train, "--recipe", outline, "--out", tmp_path / "outline")
    adaptive_unet(*train, "--steps", 10, "--out", tmp_path / "general")
    stages = "--start-from", tmp_path / "general", "--experts", "--extractor", tmp_path / "outline"
    adaptive_unet(*train, *stages, "--steps", 80, "--out", tmp_path / "whole")

    model = Model.load(find_bundle(tmp_path / "whole"))
    assert list(model.manifest.experts) == ["t1ce", "flair"]
    assert model.manifest.whole and all(model.manifest.experts.values())
    unseen = two_contrasts(tmp_path / "unseen", [99])
    for case, expert in zip(open_dataset(unseen).unstacked().cases, model.experts, strict=True):
        view = model.frame(case.read().image).view()
        assert model.expert(view, model.code(view)) == (expert, None)
    printed = adaptive_unet("evaluate", tmp_path / "whole", unseen, "--json", "--out", tmp_path)
    assert min(json.loads(line)["dice"]["Whole tumour"] for line in printed.out.splitlines()) > 80

    same = "--steps", 80, "--out", tmp_path / "whole"
    assert "--resume" in adaptive_unet(*train, *stages, *same, status=2).err
    assert "--extractor" in adaptive_unet(*train, *stages[:3], *same, "--resume", status=2).err
    alone = adaptive_unet(*train, "--experts", "--out", tmp_path / "other", status=2)
    assert "--start-from" in alone.err
    few = "train", two_contrasts(tmp_path / "few", [20, 21]), *train[2:], "--experts", "--steps", 1
    adaptive_unet(*few, "--start-from", tmp_path / "whole", "--out", tmp_path / "tuned")
    tuned = Model.load(find_bundle(tmp_path / "tuned"))
    assert torch.equal(tuned.chooser.weight, model.chooser.weight)
    further = "train", data, "--channels", "flair", "--start-from", tmp_path / "whole"
    adaptive_unet(*further, "--steps", 1, "--out", tmp_path / "further")
    assert find_bundle(tmp_path / "further").manifest.extractor == model.manifest.extractor


def test_a_segment_that_an_image_cannot_show_is_left_out_of_the_loss():
    logits, targets = torch.randn(2, 2, 8, 8, requires_grad=True), torch.ones(2, 2, 8, 8)
    shown = torch.tensor([[True, True], [True, False]])
    segmentation_loss(logits, targets, shown, bce_weight=1).backward()
    assert torch.equal(logits.grad.abs().sum((2, 3)) > 0, shown)
    perfect = segmentation_loss(30 * targets, targets, shown, bce_weight=1)
    assert perfect.item() == pytest.approx(0, abs=1e-5)
