"""The batch for each step of training, which depends only on the seed and the step's number."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from segmentation.network.unet import AdaptiveUNet, NetworkInput
from segmentation.preprocessing.normalised import NormalisedImage
from training.augment.pipeline import augmenter
from training.loss import completed
from training.patches import cut, random_placement
from training.recipe import Augmentation, Recipe
from training.samples import Sample

POOL = 16
COVER = 0.8  # an image is replaced once patches worth this share of its pixels have been cut
FEWEST_USES = {2: 1, 3: 8}
STUDY_USES = 1.5  # times as many, since each patch takes another subset of a study's series
TILES = {2: 384, 3: 128}


class Batch(NamedTuple):
    """``targets`` and how well each is ``known`` are (images, segments, *space), from 0 to 1."""

    inputs: NetworkInput
    targets: Tensor
    known: Tensor


@dataclass(frozen=True)
class AugmentedImage:
    """A sample as one scanner might have shown it, with the codes and tiles of the whole."""

    sample: Sample
    image: NormalisedImage
    codes: Tensor
    tiles: Tensor


class Batches:
    """Patches from a moving pool of whole, augmented images.

    Augmenting whole images lets the domain code and the statistics be those that inference would
    see. That is costly, so each stays in the pool for several patches.
    """

    def __init__(self, samples: Sequence[Sample], network: AdaptiveUNet, recipe: Recipe) -> None:
        self.samples = [sample for sample in samples for _ in range(sample.case.repeats)]
        self.network, self.recipe = network, recipe
        self.augment = augmenter(recipe.augmentation, recipe.dimensions, samples)
        schedule, settings = recipe.training, recipe.preprocessing
        pixels = np.mean([sample.targets[0].size for sample in samples])
        share = min(prod(schedule.patch) / (COVER * pixels), 1 / FEWEST_USES[recipe.dimensions])
        self.turnover = schedule.batch * share / (STUDY_USES if recipe.inputs else 1)
        self.spacing = np.array(settings.spacing if settings.kind == "volume" else (1, 1))
        self.tiles = TILES[recipe.dimensions]
        self._augmented = lru_cache(POOL + 2 * schedule.batch)(self._make_augmented)

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self.recipe.seed, 0, step])
        pool = [self._augmented(int(step * self.turnover) + place) for place in range(POOL)]
        size = self.recipe.training.batch
        chosen = rng.choice(POOL, size, replace=size > POOL)
        patches = [self._patch(pool[place], number, rng) for number, place in enumerate(chosen)]
        *inputs, targets, known = (
            torch.cat(parts).to(self.network.device) for parts in zip(*patches, strict=True)
        )
        return Batch(NetworkInput(*inputs), targets, known)

    def starting(self, step: int) -> Iterator[Batch]:
        """Yield the batches from this step on.

        Each is made while the network learns from the one before.
        """
        with ThreadPoolExecutor(1) as maker:
            coming = maker.submit(self.__getitem__, step)
            for following in count(step + 1):
                batch, coming = coming.result(), maker.submit(self.__getitem__, following)
                yield batch

    def _make_augmented(self, number: int) -> AugmentedImage:
        epoch, place = divmod(number, len(self.samples))
        order = np.random.default_rng([self.recipe.seed, 1, epoch]).permutation(len(self.samples))
        rng = np.random.default_rng([self.recipe.seed, 2, number])
        sample = self.augment(self.samples[order[place]], rng)
        image = sample.image.normalised()
        tiles = self.network.statistics_tiles(image, 4 * self.tiles)
        return AugmentedImage(sample, image, self.network.codes(image), tiles)

    def _patch(self, whole: AugmentedImage, number: int, rng: Generator) -> tuple[Tensor, ...]:
        """The parts of a batch that holds this patch alone, as its image ``number``."""
        recipe, image, case = self.recipe, whole.image, whole.sample.case
        kept = kept_series(len(image.series), recipe.augmentation, rng)
        inputs = tuple(image.inputs[at] for at in kept) if image.inputs else ()
        channels = np.arange(len(image.pixels)).reshape(-1, len(image.series)).T[kept]
        pixels, targets = cut(
            image.pixels,
            whole.sample.targets,
            centre=self._centre(whole, rng),
            placement=random_placement(recipe.augmentation, self.spacing, rng),
            size=recipe.training.patch,
            channels=channels.ravel().tolist(),
        )
        targets, known = completed(targets, whole.sample.labelled, recipe.segments)
        case = replace(case, channels=inputs or case.channels)
        known[[not case.shows(segment) for segment in recipe.segments]] = 0
        tiles = rng.choice(len(whole.tiles), self.tiles, replace=len(whole.tiles) < self.tiles)
        codes = whole.codes[kept]
        noise = torch.from_numpy(rng.normal(0, recipe.augmentation.code_noise, codes.shape))
        return (
            pixels.unflatten(0, channels.shape),
            codes + noise.to(codes),
            whole.tiles[tiles][None],
            self.network.slots(inputs, number),
            targets[None],
            known[None],
        )

    def _centre(self, whole: AugmentedImage, rng: Generator) -> np.ndarray:
        """On a segment, each as often; or else anywhere, though mostly inside."""
        points, inside = whole.sample.foreground_points, whole.image.inside
        if points and rng.random() < self.recipe.training.foreground:
            jitter = rng.uniform(-0.3, 0.3, inside.ndim) * self.recipe.training.patch
            return rng.choice(points[rng.integers(len(points))]) + jitter
        places = rng.integers(inside.shape, size=(3, inside.ndim))
        return places[inside[tuple(places.T)].argmax()]


def kept_series(count: int, augmentation: Augmentation, rng: Generator) -> list[int]:
    """The numbers of one of a study's series, of any subset of them, or of them all."""
    if count > 1 and (draw := rng.random()) < augmentation.lone_input + augmentation.some_inputs:
        size = 1 if draw < augmentation.lone_input else rng.integers(2, max(count, 3))
        return sorted(rng.choice(count, size, replace=False).tolist())
    return list(range(count))
