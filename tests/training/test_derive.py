from pathlib import Path

import numpy as np
import pytest

from training.data.dataset import Dataset
from training.derive import complete
from training.errors import TrainingError
from training.fingerprint import CaseFingerprint
from training.recipe import merged, read_settings

RECIPES = Path(__file__).parents[2] / "config" / "recipes"


def derived(shape, spacing, amounts, settings=None, *, channels=1, **known):
    spacing = np.array(spacing, float)
    case = CaseFingerprint(
        channels, shape * spacing, spacing, amounts, np.arange(20, 200), overlap=False
    )
    return complete(settings or {}, Dataset("set", (), **known), [case])


def test_a_small_volume_keeps_its_spacing_and_gets_a_segment_for_each_value():
    recipe = derived((35, 50, 35), (1, 1, 1), {1: 1700, 2: 1500})
    assert recipe.preprocessing.spacing == (1, 1, 1)
    assert [segment.values for segment in recipe.segments] == [(1,), (2,)]
    assert recipe.exclusive


def test_a_large_ct_is_coarsened_in_plane_and_gets_a_fixed_window():
    recipe = derived((90, 512, 512), (5, 0.8, 0.8), {1: 200_000}, modalities=("CT",))
    z, y, x = recipe.preprocessing.spacing
    assert z == 5 and 1.5 < y == x < 3
    low, high = recipe.preprocessing.intensity
    assert low < 20 and high > 200


def test_thick_slices_are_pooled_late():
    recipe = derived((20, 320, 320), (4, 0.6, 0.6), {1: 30_000})
    assert recipe.architecture.pools == ((1, 2, 2), (1, 2, 2), (2, 2, 2))
    assert recipe.training.patch[0] < recipe.training.patch[1]


def test_overlapping_regions_are_not_exclusive_and_sides_are_not_mirrored():
    segments = [{"label": "left kidney", "values": [1, 2]}, {"label": "cyst", "values": [2]}]
    recipe = derived((64, 64, 64), (2, 2, 2), {1: 9000, 2: 900}, segments=segments)
    assert not recipe.exclusive
    assert recipe.augmentation.mirror == ()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"training": {"stepz": 1}}, "training.stepz"),
        ({"training": {"patch": [30, 30]}}, r"multiple of \[16, 16\]"),
        ({"segments": [{"label": "disc", "values": [9]}]}, "no case has 'disc'"),
        ({"segments": "disc"}, "recipe"),
        ({"architecture": {"statistics": "mine"}}, "first-block"),
    ],
)
def test_a_wrong_recipe_names_the_cause(settings, message):
    with pytest.raises(TrainingError, match=message):
        derived((600, 600), (1, 1), {1: 500}, settings)


@pytest.mark.parametrize("path", sorted(RECIPES.glob("*.toml")), ids=lambda path: path.stem)
def test_each_shipped_recipe_is_valid_and_survives_being_written(path, tmp_path):
    brain = "brain" in path.name
    data = ((155, 240, 240), (1, 1, 1)) if brain else ((960, 999), (1, 1))
    data = (*data, {1: 9000, 2: 9000, 4: 9000} if brain else {255: 9000})
    beneath = RECIPES / "brain.toml" if path.stem == "brain-first" else None
    settings = merged(read_settings(beneath), read_settings(path))
    settings.pop("domains", None)  # only `shifts` reads these
    if settings.get("inputs"):
        settings["channels"] = settings["inputs"]  # as choosing them from a data set does
    recipe = derived(*data, settings, channels=1 if brain else 3)
    (tmp_path / "whole.toml").write_text(recipe.to_toml())
    assert (
        derived(*data, read_settings(tmp_path / "whole.toml"), channels=len(recipe.channels))
        == recipe
    )
