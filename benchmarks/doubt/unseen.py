"""Train and calibrate briefly without each set in turn, and see how much of that set is held."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import RECIPES
from segmentation.bundle import find_bundle
from segmentation.model import Model
from training.data.dataset import Dataset, selected
from training.recipe import merged, read_settings
from training.stages import Stages
from training.train import plan, train

BRIEF = {"training": {"steps": 600, "validation": 0}, "pretraining": {"steps": 100}}


def left_out(
    sets: dict[str, Dataset], recipe: str, shipped: str, folder: Path
) -> Iterator[tuple[str, list[bool]]]:
    """The models keep the shipped one's extractor, if it has one."""
    settings = merged(read_settings(RECIPES / recipe), BRIEF)
    extractor = Model.load(find_bundle(shipped)).extractor
    if extractor:
        extractor.save(folder / "extractor")
    first = find_bundle(folder / "extractor") if extractor else None
    for name, unseen in sets.items():
        others = [each for each in sets.values() if each is not unseen]
        dataset, own = selected(others, settings, each_channel=True)
        train(dataset, plan(dataset, own), folder / name, Stages(extractor=first))
        model = Model.load(find_bundle(folder / name))
        images = (case.read().image for case in unseen.unstacked().cases)
        yield name, [model.segment(image).doubt is not None for image in images]
