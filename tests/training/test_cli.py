import json
import tomllib

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from kit.bundles import threshold_bundle
from segmentation.bundle import WEIGHTS, find_bundle
from segmentation.model import Model
from tests.training import layouts
from training import fit


@pytest.fixture
def train(adaptive_unet, tmp_path):
    data, recipe = layouts.pictures(tmp_path / "data"), layouts.tiny_recipe(tmp_path, 2)

    def run(name, *options, status=0):
        arguments = "train", data, "--recipe", recipe, "--out", tmp_path / name, *options
        return adaptive_unet(*arguments, status=status)

    return run


def test_a_run_leaves_a_scored_bundle_and_its_record(train, adaptive_unet, tmp_path):
    train("a")
    assert find_bundle(tmp_path / "a").manifest.scores["Foreground, validation"] > 85
    split = json.loads((tmp_path / "a/run/split.json").read_text())
    assert (len(split["training"]), len(split["validation"])) == (3, 1)
    for name in ("README.md", "run/loss.png", "run/overlays.png", "run/recipe.toml"):
        assert (tmp_path / "a" / name).stat().st_size

    printed = adaptive_unet("evaluate", tmp_path / "a", tmp_path / "data", "--out", tmp_path / "e")
    rows = [line.split(",") for line in (tmp_path / "e/scores.csv").read_text().splitlines()]
    assert [row[0] for row in rows] == ["Case", "case0", "case1", "case2", "case3", "Mean"]
    assert float(rows[-1][1]) == pytest.approx(sum(float(r[1]) for r in rows[1:-1]) / 4, abs=0.1)
    assert rows[-1][1] in printed.out


def test_a_run_that_is_stopped_and_resumed_equals_one_that_is_not(train, monkeypatch, tmp_path):
    train("whole", "--steps", 12)
    train("reseeded", "--steps", 12, "--seed", 1)
    step = fit.Trainer.step

    def interrupted(trainer, batch):
        if len(trainer.history.losses) == 7:
            raise KeyboardInterrupt
        return step(trainer, batch)

    with monkeypatch.context() as patch:
        patch.setattr(fit, "CHECKPOINT_SECONDS", 0)
        patch.setattr(fit.Trainer, "step", interrupted)
        train("parts", "--steps", 12, status=130)
    assert "--resume" in train("parts", "--steps", 12, status=2).err
    assert "differ" in train("parts", "--steps", 13, "--resume", status=2).err
    assert "Resuming at step 7" in train("parts", "--steps", 12, "--resume").err

    whole, parts, other = (find_bundle(tmp_path / n).digest for n in ("whole", "parts", "reseeded"))
    assert whole == parts != other


def test_a_bundle_is_never_overwritten(train, tmp_path):
    threshold_bundle(tmp_path / "a", dimensions=2)
    assert "already holds a bundle" in train("a", status=2).err


def test_mixed_precision_learns_too(train, monkeypatch, tmp_path):
    """CUDA's path, as nearly as a CPU can run it."""
    monkeypatch.setattr(fit, "MIXED_PRECISION", {"cpu"})
    train("a")
    assert find_bundle(tmp_path / "a").manifest.scores["Foreground, validation"] > 85


def test_a_time_budget_ends_an_endless_run(train, tmp_path):
    assert "100%" in train("a", "--minutes", 0.005).err
    assert find_bundle(tmp_path / "a")


def test_a_pretrained_prior_stays_frozen(train, adaptive_unet, tmp_path):
    path, recipe = tmp_path / "prior.safetensors", tmp_path / "tiny.toml"
    adaptive_unet("pretrain", tmp_path / "data/images", "--recipe", recipe, "--out", path)
    train("a", "--prior", path, "--steps", 5)
    weights = load_file(tmp_path / "a" / WEIGHTS)
    for name, value in load_file(path).items():
        assert torch.equal(weights[f"network.prior.{name}"], value)
    assert weights["network.decoder.0.1.norm.style"].any()


def test_a_dry_run_prints_the_recipe_derived_from_the_data_alone(adaptive_unet, tmp_path):
    data = layouts.decathlon(tmp_path / "data")
    recipe = tomllib.loads(adaptive_unet("train", data, "--out", tmp_path / "a", "--dry-run").out)
    assert recipe["preprocessing"]["spacing"] == list(layouts.SPACING)
    assert [segment["label"] for segment in recipe["segments"]] == ["shell", "core"]
    assert recipe["accepts"]["modalities"] == ["MR"]
    assert not (tmp_path / "a").exists()


def test_bad_data_stops_the_command_before_anything_is_written(train, tmp_path):
    (tmp_path / "data/labels/case1.png").unlink()
    assert train("a", status=2).err.count("\n") == 1
    assert not (tmp_path / "a").exists()


def test_training_teaches_a_bundle_what_to_doubt(train, tmp_path):
    for first in (4, 8):
        layouts.pictures(tmp_path / "data", first)
    train("a")
    model = Model.load(find_bundle(tmp_path / "a"))
    unseen = layouts.phantom(99, (40, 48))[0].astype(np.uint8)[..., None]
    assert model.segment(unseen).doubt is None
    assert model.segment(
        np.random.default_rng(0).permutation(unseen.ravel()).reshape(40, 48, 1)
    ).doubt
