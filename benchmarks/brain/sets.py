"""The public brain data sets, as the recipe of `brain-tumour` describes them."""

from collections.abc import Sequence
from pathlib import Path

from kit.needs import shared_data
from training.data.dataset import Dataset, selected
from training.data.layouts import open_dataset
from training.recipe import Settings, read_settings

RECIPE = Path(__file__).parents[2] / "config/recipes/brain.toml"
SETS = ("brats", "heads-glioma", "heads-after-surgery", "heads-no-tumour")


def open_sets(names: Sequence[str], part: str) -> tuple[Dataset, Settings]:
    """That part of the sets as one data set of studies, and the settings for it."""
    settings = read_settings(RECIPE)
    datasets = [open_dataset(shared_data(f"{name}/{part}"), settings=settings) for name in names]
    return selected(datasets, settings, each_channel=False)
