"""Pre-train the domain prior generator as the encoder of a denoising auto-encoder."""

from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from segmentation.dimensions import CONVOLUTION, LINEAR
from segmentation.manifest import PRIOR_POOL, Prior
from segmentation.model import Frame, Model, best_device
from segmentation.prior import DomainPriorGenerator, plain_block
from training.census import take_census
from training.data.dataset import Dataset
from training.derive import complete
from training.errors import TrainingError
from training.progress import console, tracked
from training.recipe import Recipe, Settings
from training.samples import varied

THUMBNAILS = {2: 400, 3: 60}  # at least; a volume is costly to vary
MOST_GUISES = 16
LEARNING_RATE = 3e-3


def pretrain_on(dataset: Dataset, settings: Settings) -> DomainPriorGenerator:
    """Pre-train on a data set's images, reading one at a time."""
    unlabelled = settings | {"segments": [{"label": "Any"}]}
    recipe = complete(unlabelled, dataset, take_census(dataset))
    blank = Model.untrained(recipe.manifest())
    frames = (blank.frame(case.read().image) for case in tracked(dataset.cases, "Preparing"))
    return pretrain(frames, len(dataset.cases), recipe)


def pretrain(frames: Iterable[Frame], count: int, recipe: Recipe) -> DomainPriorGenerator:
    """Learn to restore thumbnails of ``count`` images, in many guises, from damaged copies.

    The guise is kept in the target, as it is what the code must describe. The decoder has no skip
    connections, so all that it knows comes through the code.
    """
    prior, rng = prior_of(recipe), np.random.default_rng([recipe.seed, 3])
    guises = min(MOST_GUISES, -(-THUMBNAILS[recipe.dimensions] // count), recipe.pretraining.steps)
    thumbnails = torch.stack(
        [
            varied(frame, recipe.augmentation, rng).thumbnail(prior.side)
            for frame in frames
            for _ in range(guises)
        ]
    ).to(best_device())
    torch.manual_seed(recipe.seed)
    channels, steps = len(recipe.channels), recipe.pretraining.steps
    generator = DomainPriorGenerator(prior, dimensions=recipe.dimensions, channels=channels)
    autoencoder = nn.Sequential(generator, _decoder(prior, recipe.dimensions, channels))
    optimiser = torch.optim.Adam(autoencoder.to(best_device()).parameters(), LEARNING_RATE)
    decay = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in tracked(range(steps), "Pre-training"):
        clean = thumbnails[rng.integers(len(thumbnails), size=recipe.pretraining.batch)]
        loss = nn.functional.mse_loss(autoencoder(_damaged(clean, rng)), clean)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        decay.step()
    parts = thumbnails[rng.permutation(len(thumbnails))].tensor_split(-(-len(thumbnails) // 32))
    torch.optim.swa_utils.update_bn((p.repeat_interleave(2, 0) for p in parts), generator)
    console.print(f"Pre-trained the domain prior generator: squared error {loss.item():.4f}")
    return generator.freeze()


def prior_of(recipe: Recipe) -> Prior:
    if recipe.architecture.prior is None:
        raise TrainingError("the recipe has no architecture.prior")
    return recipe.architecture.prior


def save_prior(generator: DomainPriorGenerator, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    weights = {name: value.contiguous() for name, value in generator.state_dict().items()}
    path.write_bytes(save(weights, {"format": "1"}))


def load_prior(generator: DomainPriorGenerator, path: Path) -> None:
    try:
        generator.load_state_dict(load_file(path))
    except (OSError, SafetensorError) as error:
        raise TrainingError(f"{path} can't be read: {error}") from error
    except RuntimeError as error:
        raise TrainingError(f"{path} was made for other channels or another prior") from error


def _decoder(prior: Prior, dimensions: int, channels: int) -> nn.Sequential:
    layers: list[nn.Module] = [nn.Unflatten(1, prior.bottom(dimensions))]
    for below, width in pairwise(prior.widths[::-1]):
        larger = nn.Upsample(scale_factor=PRIOR_POOL, mode=LINEAR[dimensions])
        layers += [plain_block(dimensions, below, width), larger]
    return nn.Sequential(*layers, CONVOLUTION[dimensions](prior.widths[0], channels, 1))


def _damaged(clean: Tensor, rng: Generator) -> Tensor:
    """With noise, and a box blanked."""
    damaged = clean + 0.1 * clean.std() * torch.randn_like(clean)
    side = clean.shape[-1]
    for image in damaged:
        image[:, *(slice(c, c + side // 4) for c in rng.integers(side, size=clean.ndim - 2))] = 0
    return damaged
