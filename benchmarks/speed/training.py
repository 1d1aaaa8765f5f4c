"""Training steps with augmentation, beside the same steps on a batch that is already in memory."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, repeat
from pathlib import Path

from benchmarks import RECIPES
from benchmarks.speed.race import Row, race, timed
from kit.needs import shared_data
from segmentation.predictor import Predictor
from segmentation.preprocessor import Preprocessor
from training.batches import Batch, Batches
from training.data.dataset import selected
from training.data.layouts import open_dataset
from training.fit import Trainer
from training.recipe import read_settings
from training.samples import prepare
from training.train import plan

CASES = 4
STEPS = 20


def training(folder: Path) -> Iterator[Row]:
    for name, data in (("retina", "fundus/chase"), ("brain", "brats")):
        whole = open_dataset(shared_data(data))
        some = replace(whole, cases=whole.cases[:CASES])
        dataset, settings = selected([some], read_settings(RECIPES / f"{name}.toml"), False)
        recipe = plan(dataset, settings)
        predictor = Predictor(recipe.manifest())
        samples = prepare(dataset.cases, Preprocessor(predictor.manifest), recipe.segments)
        batches = Batches(samples, predictor.network, recipe).starting(0)
        steps = partial(_seconds_a_step, Trainer(predictor, recipe, folder / "unused"))
        seconds = race(partial(steps, batches), partial(steps, repeat(next(batches))))
        yield Row(f"A training step of `{name}.toml`, augmented", "A batch in memory", *seconds)


def _seconds_a_step(trainer: Trainer, batches: Iterator[Batch]) -> float:
    return timed(lambda: list(map(trainer.step, islice(batches, STEPS)))) / STEPS
