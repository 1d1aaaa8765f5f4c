"""Train and calibrate briefly without each set in turn, and see how much of that set is held."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import RECIPES
from segmentation.bundle import find_bundle
from segmentation.model import Model
from training.data.dataset import Dataset, selected
from training.evaluate import evaluate
from training.recipe import merged, read_settings
from training.stages import Stages
from training.train import plan, train

Answer = tuple[str | None, float]
"""Any doubt, and the first segment's Dice."""


def left_out(
    sets: dict[str, Dataset], recipe: str, steps: int, shipped: str, folder: Path
) -> Iterator[tuple[str, list[Answer]]]:
    """The models keep any extractor of the shipped one's, and are shown one series at a time."""
    brief = {"training": {"steps": steps, "validation": 0}, "pretraining": {"steps": 100}}
    settings = merged(read_settings(RECIPES / recipe), brief)
    like = Model.load(find_bundle(shipped))
    if like.extractor:
        like.extractor.save(folder / "extractor")
    first = find_bundle(folder / "extractor") if like.extractor else None
    for name, unseen in sets.items():
        others = [each for each in sets.values() if each is not unseen]
        dataset, own = selected(others, settings, each_channel=False)
        train(dataset, plan(dataset, own), out := folder / name, Stages(extractor=first))
        model = Model.load(find_bundle(out))
        results = evaluate(model, unseen.unstacked().cases, model.manifest.segments)
        yield name, [(result.doubt, next(iter(result.dice.values()))) for result in results]
