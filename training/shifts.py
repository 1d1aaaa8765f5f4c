"""The paper's experiment: train on one domain, test on another, beside baselines and ablations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from segmentation.predictor import Predictor
from segmentation.preprocessor import Preprocessor
from training.baselines.entropy import entropy, nuclear_and_contour, tune_normalisation
from training.baselines.sda import adapt_features
from training.data.dataset import Dataset
from training.metrics import dice
from training.progress import console
from training.recipe import Augmentation, Recipe, Settings, merged
from training.run import claim, fitted
from training.samples import Sample, prepare
from training.train import plan

Scores = list[float]
"""Mean Dice over the test cases, for each segment."""

NO_CODE: Settings = {"architecture": {"prior": None}}
PLAIN: Settings = {"architecture": {"prior": None, "statistics": "stored"}}
KEPT = {"warp", "rotation", "mirror", "lone_channel", "code_noise"}
UNCHANGED = Augmentation(appearance=0, zoom=(1, 1))
RIGID: Settings = {"augmentation": UNCHANGED.model_dump(exclude=KEPT)}
PUBLISHED: Settings = {
    "architecture": {"statistics": "every-layer"},
    "augmentation": {"code_noise": 0},
}
VARIANTS = {
    "plain": PLAIN | RIGID,
    "published": merged(RIGID, PUBLISHED),
    "augmented": PLAIN,
    "statistics": NO_CODE,
    "adaptive": {},
}
SHOTS = {"one-shot": 1, "ten-shot": 10}


@dataclass
class Domain:
    """A camera or a sequence: its cases, and the models trained on them, kept under ``folder``."""

    training: Dataset
    testing: Dataset
    settings: Settings
    folder: Path
    prior: Path | None

    @cached_property
    def recipe(self) -> Recipe:
        return plan(
            self.training, merged(self.settings, {"inputs": (), "training": {"validation": 0}})
        )

    @cached_property
    def samples(self) -> list[Sample]:
        preprocessor = Preprocessor(self.recipe.manifest())
        return prepare(self.training.cases, preprocessor, self.recipe.segments)

    def model(self, variant: str) -> Predictor:
        """Trained if it isn't yet. Every variant has the same preprocessing, seed and steps."""
        recipe = Recipe.model_validate(merged(self.recipe.model_dump(), VARIANTS[variant]))
        console.print(f"{self.folder.name}: {variant}")
        claim(self.folder / variant, recipe, resume=True)
        return fitted(recipe, self.samples, folder=self.folder / variant, prior=self.prior)

    @cached_property
    def oracle(self) -> Scores:
        model = self.model("adaptive")
        return Evaluation(self.testing, model).score(model)


class Evaluation:
    """A domain's test cases, preprocessed once for all the models that share a preprocessing."""

    def __init__(self, dataset: Dataset, model: Predictor) -> None:
        segments = dataset.marking(model.manifest.segments)
        self.samples = prepare(dataset.cases, Preprocessor(model.manifest), segments)
        self.images = [sample.image.normalised() for sample in self.samples]
        self.truths = [case.masks(case.read(), segments) for case in dataset.cases]

    def score(self, model: Predictor, code: Tensor | None = None) -> Scores:
        """At the labels' own resolution, with each image's own code unless one is given."""
        rows = []
        for sample, image, truth in zip(self.samples, self.images, self.truths, strict=True):
            logits = model.predict(image, code).logits
            rows.append(list(map(dice, sample.image.restore(logits), truth)))
        return np.mean(rows, axis=0).tolist()


def shift_rows(source: Domain, target: Domain) -> dict[str, Scores]:
    """Score every method on one shift, which gives one column of the table."""
    models = {variant: source.model(variant) for variant in VARIANTS}
    plain, adaptive = models["plain"], models["adaptive"]
    evaluation = Evaluation(target.testing, plain)
    codes = [adaptive.network.codes(sample.image.normalised()) for sample in source.samples]
    return {
        "Direct testing": evaluation.score(plain),
        **dict(_baseline_rows(plain, source, evaluation)),
        "The paper's method": evaluation.score(models["published"]),
        "Augmentation alone": evaluation.score(models["augmented"]),
        "Per-image statistics, no code": evaluation.score(models["statistics"]),
        "Constant code": evaluation.score(adaptive, torch.stack(codes).mean(dim=0)),
        "Adaptive UNet": evaluation.score(adaptive),
        "Oracle": target.oracle,
    }


def adaptive_row(source: Domain, target: Domain) -> dict[str, Scores]:
    """Score only the Adaptive UNet on one shift, which needs only one model trained."""
    model = source.model("adaptive")
    return {"Adaptive UNet": Evaluation(target.testing, model).score(model)}


def _baseline_rows(
    plain: Predictor, source: Domain, evaluation: Evaluation
) -> Iterator[tuple[str, Scores]]:
    targets: Sequence[Sample] = evaluation.samples
    methods = {
        "TENT": partial(tune_normalisation, plain, targets, source.recipe, entropy),
        "RN+CR": partial(tune_normalisation, plain, targets, source.recipe, nuclear_and_contour),
        "SDA": partial(adapt_features, plain, source.samples, targets, source.recipe),
    }
    shots = {epochs: name for name, epochs in SHOTS.items()}
    for method, adapt in methods.items():
        for epoch, model in enumerate(islice(adapt(), max(shots)), start=1):
            if epoch in shots:
                yield f"{method}, {shots[epoch]}", evaluation.score(model)
