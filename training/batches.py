"""The batch for each step of training, which depends only on the seed and the step's number."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from segmentation.model import Model
from segmentation.network import TILE
from segmentation.view import View
from training.patches import cut, random_placement
from training.recipe import Recipe
from training.samples import Sample, disguised

POOL = 16
COVER = 0.8  # a guise is replaced once patches worth this share of its pixels have been cut
FEWEST_USES = {2: 1, 3: 8}
TILES = {2: 384, 3: 128}


class Batch(NamedTuple):
    """The network's three arguments, the targets, and which of them count: (images, segments)."""

    pixels: Tensor
    codes: Tensor
    surveys: Tensor
    targets: Tensor
    shown: Tensor


@dataclass(frozen=True)
class Guise:
    """A sample as one scanner might have shown it, with the code and survey of the whole."""

    sample: Sample
    view: View
    code: Tensor
    survey: Tensor


class Batches:
    """Patches from a moving pool of whole, augmented images.

    Augmenting whole images lets the domain code and the statistics be those that inference would
    see. That is costly, so each stays in the pool for several patches.
    """

    def __init__(self, samples: Sequence[Sample], model: Model, recipe: Recipe) -> None:
        self.samples, self.model, self.recipe = samples, model, recipe
        schedule, settings = recipe.training, recipe.preprocessing
        pixels = np.mean([sample.targets[0].size for sample in samples])
        share = prod(schedule.patch) / (COVER * pixels)
        self.turnover = schedule.batch * min(share, 1 / FEWEST_USES[recipe.dimensions])
        self.spacing = np.array(settings.spacing if settings.kind == "volume" else (1, 1))
        self.tiles = TILES[recipe.dimensions]
        self._guise = lru_cache(POOL + 2 * schedule.batch)(self._make_guise)

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self.recipe.seed, 0, step])
        pool = [self._guise(int(step * self.turnover) + place) for place in range(POOL)]
        size = self.recipe.training.batch
        chosen = rng.choice(POOL, size, replace=size > POOL)
        patches = [self._patch(pool[place], rng) for place in chosen]
        return Batch(*(torch.stack(p).to(self.model.device) for p in zip(*patches, strict=True)))

    def starting(self, step: int) -> Iterator[Batch]:
        """Each is made while the one before is being learnt from."""
        with ThreadPoolExecutor(1) as maker:
            coming = maker.submit(self.__getitem__, step)
            for following in count(step + 1):
                batch, coming = coming.result(), maker.submit(self.__getitem__, following)
                yield batch

    def _make_guise(self, number: int) -> Guise:
        epoch, place = divmod(number, len(self.samples))
        order = np.random.default_rng([self.recipe.seed, 1, epoch]).permutation(len(self.samples))
        rng = np.random.default_rng([self.recipe.seed, 2, number])
        augmentation = self.recipe.augmentation
        sample, view = disguised(self.samples[order[place]], self.samples, augmentation, rng)
        survey = view.survey(TILE * self.recipe.architecture.stem, points=4 * self.tiles)
        return Guise(sample, view, self.model.code(view)[0], survey)

    def _patch(self, guise: Guise, rng: Generator) -> Batch:
        pixels, targets = cut(
            guise.view.pixels,
            guise.sample.targets,
            centre=self._centre(guise, rng),
            placement=random_placement(self.recipe.augmentation, self.spacing, rng),
            size=self.recipe.training.patch,
        )
        tiles = rng.choice(len(guise.survey), self.tiles, replace=len(guise.survey) < self.tiles)
        noise = rng.normal(0, self.recipe.augmentation.code_noise, len(guise.code))
        code = guise.code + torch.from_numpy(noise).to(guise.code)
        return Batch(pixels, code, guise.survey[tiles], targets, torch.tensor(guise.sample.shown))

    def _centre(self, guise: Guise, rng: Generator) -> np.ndarray:
        """On a segment, each as often; or else anywhere, though mostly inside."""
        spots, inside = guise.sample.spots, guise.view.inside
        if spots and rng.random() < self.recipe.training.foreground:
            jitter = rng.uniform(-0.3, 0.3, inside.ndim) * self.recipe.training.patch
            return rng.choice(spots[rng.integers(len(spots))]) + jitter
        places = rng.integers(inside.shape, size=(3, inside.ndim))
        return places[inside[tuple(places.T)].argmax()]
