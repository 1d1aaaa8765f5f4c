"""Fit the contrast generator, by teaching it to name each series' sequence."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from segmentation.network.prior import ContrastGenerator, DomainPriorGenerator
from segmentation.network.texture import POINTS
from segmentation.plans import Prior
from segmentation.predictor import best_device
from training.augment.fields import floors
from training.augment.pipeline import appearance
from training.optimiser import minimise
from training.progress import console
from training.recipe import Recipe
from training.samples import Sample

COPIES = 2  # augmented ones of each sample, beside the sample itself and a negative
SAMPLED = 3000  # of the points of each series, in a step
SMOOTHING = 0.02
CODE_NOISE = 0.3


def fit_contrast_generator(
    samples: Iterable[Sample], count: int, prior: Prior, recipe: Recipe, rng: Generator
) -> DomainPriorGenerator:
    """Every sequence comes up equally often, and so do negatives, as the class "none of them"."""
    generator = ContrastGenerator(prior, inputs=len(recipe.inputs)).to(best_device())
    classes: dict[int, list[Tensor]] = {}
    for sample in samples:
        for number, points in _examples(sample, generator, recipe, rng):
            classes.setdefault(number, []).append(points)

    def batch(size: int) -> tuple[Tensor, Tensor]:
        numbers = np.resize(rng.permutation(list(classes)), size)
        series = [classes[number][rng.integers(len(classes[number]))] for number in numbers]
        starts = rng.integers(POINTS - SAMPLED, size=size)
        points = torch.stack(
            [each[at : at + SAMPLED] for each, at in zip(series, starts, strict=True)]
        )
        return points.to(best_device()), torch.from_numpy(numbers).to(best_device())

    def loss() -> Tensor:
        points, numbers = batch(recipe.pretraining.batch)
        codes = generator(points)
        logits = generator.classifier(codes + CODE_NOISE * torch.randn_like(codes))
        return nn.functional.cross_entropy(logits, numbers, label_smoothing=SMOOTHING)

    error = minimise(loss, generator.parameters(), recipe.pretraining.steps)
    torch.optim.swa_utils.update_bn((batch(40)[0] for _ in range(min(count, 20))), generator)
    console.print(f"Pre-trained the domain prior generator: cross-entropy {error:.3f}")
    return generator


def _examples(
    sample: Sample, generator: ContrastGenerator, recipe: Recipe, rng: Generator
) -> Iterator[tuple[int, Tensor]]:
    """The number of each series' class, and its points."""
    augment = appearance(recipe.augmentation, 3)

    def points(each: Sample) -> Tensor:
        return generator.samples_of(replace(each.volume, opposite=None).normalised())

    numbers = list(map(recipe.inputs.index, sample.volume.inputs))
    for copy in [sample, *(augment(sample, rng) for _ in range(COPIES))]:
        yield from zip(numbers, points(copy), strict=True)
    yield from ((len(recipe.inputs), each) for each in points(augment(_negative(sample), rng)))


def _negative(sample: Sample) -> Sample:
    """The sample inverted, except that the background stays dark."""
    pixels = sample.volume.pixels
    low, high = floors(pixels), pixels.max(axis=(1, 2, 3), keepdims=True)
    return sample.with_pixels(np.where(pixels > low, high - pixels + low, low))
