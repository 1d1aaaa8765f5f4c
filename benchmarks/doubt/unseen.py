"""Train and calibrate briefly without each set in turn, and see how much of that set is held."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import RECIPES
from segmentation.bundle import find_bundle
from segmentation.model import Model
from training.data.dataset import Dataset, Labelled, selected
from training.metrics import dice
from training.recipe import merged, read_settings
from training.stages import Stages
from training.train import plan, train

EXPERTS = {"training": {"steps": 100, "learning_rate": 1e-3}}

Answer = tuple[str | None, float]
"""Any doubt, and the first segment's Dice."""


def left_out(
    sets: dict[str, Dataset], recipe: str, steps: int, shipped: str, folder: Path
) -> Iterator[tuple[str, list[Answer]]]:
    """The models have experts if the shipped one has, and keep any extractor of its."""
    brief = {"training": {"steps": steps, "validation": 0}, "pretraining": {"steps": 100}}
    settings = merged(read_settings(RECIPES / recipe), brief)
    like = Model.load(find_bundle(shipped))
    if like.extractor:
        like.extractor.save(folder / "extractor")
    first = find_bundle(folder / "extractor") if like.extractor else None
    for name, unseen in sets.items():
        others = [each for each in sets.values() if each is not unseen]
        dataset, own = selected(others, settings, each_channel=True)
        train(dataset, plan(dataset, own), out := folder / name, Stages(extractor=first))
        if like.experts:
            stages, out = Stages(find_bundle(out), experts=True), folder / f"{name}-experts"
            train(dataset, plan(dataset, merged(own, EXPERTS)), out, stages)
        model = Model.load(find_bundle(out))
        yield name, [_answer(model, case.read()) for case in unseen.unstacked().cases]


def _answer(model: Model, labelled: Labelled) -> Answer:
    prediction, truth = model.segment(labelled.image), labelled.masks(model.manifest.segments)
    return prediction.doubt, dice(prediction.masks[0], truth[0])
