import json

import numpy as np
import pytest
import torch

from tests.training import layouts
from training.baselines.entropy import entropy, nuclear_and_contour, tune_normalisation
from training.baselines.sda import adapt_features
from training.data.layouts import open_dataset
from training.recipe import read_settings
from training.shifts import Domain

ROWS = [
    "Direct testing",
    *(f"{name}, {shots}-shot" for name in ("TENT", "RN+CR", "SDA") for shots in ("one", "ten")),
    "The paper's method",
    "Augmentation alone",
    "Per-image statistics, no code",
    "Constant code",
    "Adaptive UNet",
    "Oracle",
]


def test_shifts_between_data_sets(adaptive_unet, tmp_path):
    for index, part in enumerate(["a/train", "a/test", "b/train", "b/test"]):
        layouts.pictures(tmp_path / part, 10 * index)
    recipe = layouts.tiny_recipe(tmp_path, 2)
    recipe.write_text(recipe.read_text() + "[domains.b]\nseed = 7\n")
    options = "--recipe", recipe, "--out", tmp_path / "out"
    printed = adaptive_unet("shifts", tmp_path / "a", tmp_path / "b", "--shift", "a:b", *options)
    column = json.loads((tmp_path / "out/shifts.json").read_text())["dice"]["a → b"]
    assert list(column) == ROWS
    assert [read_settings(tmp_path / f"out/{n}/adaptive/recipe.toml")["seed"] for n in "ab"] == [
        0,
        7,
    ]
    assert min(column[row][0] for row in ("Direct testing", "Adaptive UNet", "Oracle")) > 80
    assert printed.out == (tmp_path / "out/shifts.md").read_text()


def test_shifts_between_the_sequences_of_volumes(adaptive_unet, tmp_path):
    for part in ("train", "test"):
        layouts.brats(tmp_path / "data" / part)
    options = "--recipe", layouts.tiny_recipe(tmp_path, 3), "--steps", 2, "--out", tmp_path / "out"
    adaptive_unet("shifts", tmp_path / "data", "--shift", "flair:t1ce", *options)
    column = json.loads((tmp_path / "out/shifts.json").read_text())["dice"]["flair → t1ce"]
    assert list(column) == [*ROWS, "Oracle, every channel"]
    assert {len(scores) for scores in column.values()} == {3}
    alone = adaptive_unet(
        "shifts", tmp_path / "data", "--shift", "flair:t1ce", "--no-rivals", *options
    )
    assert [line.split("|")[1].strip() for line in alone.out.splitlines()[2:]] == ["Adaptive UNet"]
    refusal = adaptive_unet("shifts", tmp_path / "data", "--shift", "t2:t1ce", *options, status=2)
    assert "t1ce, flair" in refusal.err


@pytest.mark.parametrize("loss", [entropy, nuclear_and_contour, None])
def test_a_baseline_changes_its_own_copy_and_no_convolution(loss, tmp_path):
    data = open_dataset(layouts.pictures(tmp_path))
    domain = Domain(data, data, read_settings(layouts.tiny_recipe(tmp_path, 2)), tmp_path, None)
    model, samples = domain.model("plain"), domain.samples
    image = samples[0].image.normalised()
    before = model.predict(image).logits
    if loss:
        epochs = tune_normalisation(model, samples, domain.recipe, loss)
    else:
        epochs = adapt_features(model, samples, samples, domain.recipe)
    first, second = (next(epochs).predict(image).logits for _ in range(2))
    assert not np.allclose(first, second)
    assert np.array_equal(model.predict(image).logits, before)
    assert torch.equal(next(epochs).network.head.weight, model.network.head.weight)


def test_entropy_is_highest_where_a_pixel_is_undecided():
    assert entropy(torch.zeros(1)) == pytest.approx(np.log(2))
    assert entropy(torch.tensor([-12.0, 12.0])) < 1e-3
