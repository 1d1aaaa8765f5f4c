"""The domain prior generators (DPG): an image in, its domain code out."""

from itertools import pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from segmentation.network.dimensions import (
    BATCH_NORM,
    CONVOLUTION,
    MAX_POOL,
    convolve,
)
from segmentation.network.texture import FEATURES, texture_points
from segmentation.plans import PRIOR_POOL, Prior
from segmentation.preprocessing.normalised import NormalisedImage

CODE_LIMIT = 3.0


class DomainPriorGenerator(nn.Module):
    """A network that ``training.pretrain`` trains and then freezes.

    Each value of the code has mean 0 and deviation 1 over the pre-training images. It is clipped
    at 3, so that a very odd image can't drive the AdaBN layers far from where they were trained.
    """

    def __init__(self, prior: Prior, dimensions: int) -> None:
        super().__init__()
        self.frozen = False
        self.standardise = nn.BatchNorm1d(prior.code_size(dimensions), eps=1e-3, affine=False)

    def describe(self, image: NormalisedImage) -> Tensor:
        """The domain codes of an image, (series, code_size)."""
        return self(self.samples_of(image).to(next(self.parameters()).device))

    def samples_of(self, image: NormalisedImage) -> Tensor:
        """What the generator reads of each series of the image."""
        raise NotImplementedError

    def as_code(self, features: Tensor) -> Tensor:
        return self.standardise(features).clamp(-CODE_LIMIT, CODE_LIMIT)

    def freeze(self) -> Self:
        """Fix the weights and statistics, even while a network around them trains."""
        self.frozen = True
        return self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.frozen)


class ThumbnailGenerator(DomainPriorGenerator):
    """The encoder of an auto-encoder of the whole image, as in the paper."""

    def __init__(self, prior: Prior, *, dimensions: int, channels: int) -> None:
        super().__init__(prior, dimensions)
        self.side = prior.side
        layers: list[nn.Module] = []
        for width in prior.widths:
            layers += [plain_block(dimensions, channels, width), MAX_POOL[dimensions](PRIOR_POOL)]
            channels = width
        self.encoder = nn.Sequential(*layers[:-1], nn.Flatten())

    def samples_of(self, image: NormalisedImage) -> Tensor:
        return image.thumbnail(self.side)[None]

    def forward(self, thumbnails: Tensor) -> Tensor:
        """From (images, channels, side, ...) to (images, code_size)."""
        return self.as_code(self.encoder(thumbnails))


class ContrastGenerator(DomainPriorGenerator):
    """Describes a series by features averaged over its points, which hides its own anatomy.

    ``classifier`` takes a code to a logit for each input of the model, and one for none of them.
    """

    def __init__(self, prior: Prior, *, inputs: int) -> None:
        super().__init__(prior, 3)
        *widths, code_size = prior.widths
        self.pointwise = nn.Sequential()
        for pair in pairwise([FEATURES, *widths]):
            self.pointwise.extend([nn.Linear(*pair), nn.ReLU(inplace=True)])
        self.summary = nn.Sequential(
            nn.BatchNorm1d(widths[-1]),
            nn.Linear(widths[-1], 4 * code_size),
            nn.ReLU(),
            nn.Linear(4 * code_size, code_size),
        )
        self.classifier = nn.Linear(code_size, inputs + 1)

    def samples_of(self, image: NormalisedImage) -> Tensor:
        return torch.from_numpy(np.stack([texture_points(each[0]) for each in image.series]))

    def forward(self, points: Tensor) -> Tensor:
        """From (series, points, features) to (series, code_size)."""
        # The root lets what is rare, such as an enhancing vessel, count beside what is common.
        return self.as_code(self.summary((self.pointwise(points).mean(dim=1) + 1e-4).sqrt()))


def new_generator(
    prior: Prior, dimensions: int, channels: int, inputs: int
) -> DomainPriorGenerator:
    if prior.kind == "contrast":
        return ContrastGenerator(prior, inputs=inputs)
    return ThumbnailGenerator(prior, dimensions=dimensions, channels=channels)


class Convolution(nn.Module):
    """Padded to keep the size, and without a bias."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, x: Tensor) -> Tensor:
        return convolve(x, self.weight, padding=1)


def plain_block(dimensions: int, inputs: int, outputs: int) -> nn.Sequential:
    """Convolution, batch normalisation and ReLU, twice."""
    layers: list[nn.Module] = []
    for width in (inputs, outputs):
        convolution = Convolution(CONVOLUTION[dimensions](width, outputs, 3).weight)
        layers += [convolution, BATCH_NORM[dimensions](outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)
