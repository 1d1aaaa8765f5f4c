"""Fit the thumbnail generator, as the encoder of a denoising auto-encoder."""

from collections.abc import Iterable
from itertools import pairwise

import torch
from numpy.random import Generator
from torch import Tensor, nn

from segmentation.network.dimensions import CONVOLUTION, LINEAR
from segmentation.network.prior import DomainPriorGenerator, ThumbnailGenerator, plain_block
from segmentation.plans import PRIOR_POOL, Prior
from segmentation.predictor import best_device
from training.augment.pipeline import appearance
from training.optimiser import minimise
from training.progress import console
from training.recipe import Recipe
from training.samples import Sample

THUMBNAILS = {2: 400, 3: 60}  # at least; a volume is costly to augment
MOST_COPIES = 16


def fit_thumbnail_generator(
    samples: Iterable[Sample], count: int, prior: Prior, recipe: Recipe, rng: Generator
) -> DomainPriorGenerator:
    """Learn to restore thumbnails of augmented images from damaged copies.

    The augmentation is kept in the target, as it is what the code must describe. The decoder has
    no skip connections, so all that it knows comes through the code.
    """
    dimensions, channels, schedule = recipe.dimensions, len(recipe.channels), recipe.pretraining
    copies = min(MOST_COPIES, -(-THUMBNAILS[dimensions] // count), schedule.steps)
    augment = appearance(recipe.augmentation, dimensions)
    images = (augment(sample, rng).image for sample in samples for _ in range(copies))
    thumbnails = torch.stack([image.normalised().thumbnail(prior.side) for image in images])
    thumbnails = thumbnails.to(best_device())
    generator = ThumbnailGenerator(prior, dimensions=dimensions, channels=channels)
    autoencoder = nn.Sequential(generator, _decoder(prior, dimensions, channels)).to(best_device())

    def loss() -> Tensor:
        clean = thumbnails[rng.integers(len(thumbnails), size=schedule.batch)]
        return nn.functional.mse_loss(autoencoder(_damaged(clean, rng)), clean)

    error = minimise(loss, autoencoder.parameters(), schedule.steps)
    parts = thumbnails[rng.permutation(len(thumbnails))].tensor_split(-(-len(thumbnails) // 32))
    torch.optim.swa_utils.update_bn((p.repeat_interleave(2, 0) for p in parts), generator)
    console.print(f"Pre-trained the domain prior generator: squared error {error:.4f}")
    return generator


def _decoder(prior: Prior, dimensions: int, channels: int) -> nn.Sequential:
    layers: list[nn.Module] = [nn.Unflatten(1, prior.bottom(dimensions))]
    for below, width in pairwise(prior.widths[::-1]):
        larger = nn.Upsample(scale_factor=PRIOR_POOL, mode=LINEAR[dimensions])
        layers += [plain_block(dimensions, below, width), larger]
    return nn.Sequential(*layers, CONVOLUTION[dimensions](prior.widths[0], channels, 1))


def _damaged(clean: Tensor, rng: Generator) -> Tensor:
    """Return copies of the thumbnails with noise added and a box blanked out."""
    damaged = clean + 0.1 * clean.std() * torch.randn_like(clean)
    side = clean.shape[-1]
    for image in damaged:
        image[:, *(slice(c, c + side // 4) for c in rng.integers(side, size=clean.ndim - 2))] = 0
    return damaged
