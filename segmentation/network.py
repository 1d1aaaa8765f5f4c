"""The Adaptive UNet, in two or three dimensions."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from segmentation.adabn import AdaBN, Moments, moments_of
from segmentation.dimensions import (
    CHANNELS_LAST,
    CONVOLUTION,
    MAX_POOL,
    convolve,
    from_blocks,
    padded,
    pointwise,
    resize,
    to_blocks,
)
from segmentation.manifest import Architecture
from segmentation.prior import DomainPriorGenerator
from segmentation.view import View

RARE = -3.0  # the logit that training starts from, as most pixels are background
TILE = 5
"""What the first block's two convolutions see of the input, in blocks of the stem a side."""


class Layer(nn.Module):
    """Convolution, AdaBN, ReLU."""

    def __init__(self, convolution: nn.Conv2d | nn.Conv3d, norm: AdaBN, *, own: bool) -> None:
        super().__init__()
        self.convolution, self.norm, self.own_moments = convolution, norm, own

    def forward(self, x: Tensor, code: Tensor, moments: Moments | None = None) -> Tensor:
        if len(x) == 1 and not (self.training or self.own_moments):
            # For one image AdaBN is a scale and a shift, which the convolution can apply.
            scale, shift = self.norm.coefficients(code, moments)
            weight = self.convolution.weight * scale.view(-1, *[1] * (x.ndim - 1))
            return convolve(x, weight, shift[0], padding=1).relu_()
        x = self.convolution(x)
        return self.norm(x, code, moments_of(x) if self.own_moments else moments).relu_()

    def survey(self, tiles: Tensor, code: Tensor) -> tuple[Tensor, Moments]:
        """Pass (images · tiles, channels, *tile) through, unpadded, and measure each image."""
        tiles = convolve(tiles, self.convolution.weight, padding=0)
        pixels = tiles.movedim(1, -1).reshape(len(code), -1, tiles.shape[1]).mT
        moments = moments_of(pixels)
        pixels = self.norm(pixels, code, moments).relu_()
        return pixels.mT.reshape(len(tiles), *tiles.shape[2:], -1).movedim(-1, 1), moments


class Block(nn.ModuleList):
    """Two layers. Given tiles of the whole image, they take their moments from those."""

    def forward(self, x: Tensor, code: Tensor, tiles: Tensor | None = None) -> Tensor:
        moments = None
        for layer in self:
            if tiles is not None:
                tiles, moments = layer.survey(tiles, code)  # type: ignore[operator]
            x = layer(x, code, moments)
        return x


class AdaptiveUNet(nn.Module):
    """A UNet whose every normalisation is an AdaBN, with the frozen DPG that feeds them."""

    def __init__(
        self,
        architecture: Architecture,
        *,
        dimensions: int,
        channels: int,
        segments: int,
        mirrored: bool = False,
    ) -> None:
        super().__init__()
        self.architecture, self.dimensions = architecture, dimensions
        widths, prior = architecture.widths, architecture.prior
        block_size = architecture.stem**dimensions
        inputs = channels * block_size * (2 if mirrored else 1)
        joined = 2 if architecture.skips == "concatenate" else 1
        convolution = CONVOLUTION[dimensions]

        self.prior = None
        if prior:
            self.prior = DomainPriorGenerator(prior, dimensions=dimensions, channels=channels)
            self.prior.freeze()
        self.encoder = nn.ModuleList(self._block(*pair) for pair in pairwise([inputs, *widths]))
        self.pools = nn.ModuleList(map(MAX_POOL[dimensions], architecture.pooling(dimensions)))
        self.narrow = nn.ModuleList(
            convolution(below, width, 1, bias=False) for width, below in pairwise(widths)
        )
        self.decoder = nn.ModuleList(self._block(joined * width, width) for width in widths[:-1])
        self.head = convolution(widths[0], segments * block_size, 1)
        nn.init.constant_(self.head.get_parameter("bias"), RARE)
        self.to(memory_format=CHANNELS_LAST[dimensions])  # type: ignore[call-overload]

    def code(self, thumbnails: Tensor) -> Tensor:
        """The domain codes, (images, code_size); of size 0 for a plain UNet."""
        return self.prior(thumbnails) if self.prior else thumbnails.new_zeros(len(thumbnails), 0)

    def forward(self, x: Tensor, code: Tensor, survey: Tensor) -> Tensor:
        """Logits, (images, segments, *space).

        Args:
            x: (images, channels, *space), each side a multiple of ``architecture.multiple``.
            code: (images, code_size).
            survey: (images, tiles, channels, *tile), small tiles from all over each image. The
                first block measures μ(X) and σ(X) on them, so a patch is normalised in training
                just as it will be inside the whole image.
        """
        return self.trace(x, code, survey)[0]

    def trace(self, x: Tensor, code: Tensor, survey: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and the features of the deepest level."""
        *skips, x = self.encode(x, code, survey)
        deepest = x
        for level in reversed(range(len(skips))):
            x = self._join(pointwise(x, self.narrow[level]), skips.pop())
            x = self.decoder[level](x, code)
        return from_blocks(pointwise(x, self.head), self.architecture.stem), deepest

    def encode(self, x: Tensor, code: Tensor, survey: Tensor) -> list[Tensor]:
        """The features of each level."""
        stem = self.architecture.stem
        surveyed = self.architecture.statistics == "first-block"
        tiles = to_blocks(survey.flatten(0, 1), stem) if surveyed else None
        levels = [self.encoder[0](to_blocks(x, stem), code, tiles)]
        for level, pool in enumerate(self.pools, start=1):
            levels.append(self.encoder[level](pool(levels[-1]), code))
        return levels

    def inputs(self, view: View) -> tuple[Tensor, Tensor]:
        """``x`` and ``survey`` for one whole image."""
        pixels = padded(torch.from_numpy(view.pixels), self.architecture.multiple(self.dimensions))
        survey, device = view.survey(TILE * self.architecture.stem), self.head.weight.device
        return pixels[None].to(device), survey[None].to(device)

    def survey(self, survey: Tensor, code: Tensor) -> list[Moments]:
        """What each layer of the first block measures."""
        tiles, measured = to_blocks(survey.flatten(0, 1), self.architecture.stem), []
        for layer in self.encoder[0].children():
            tiles, moments = layer.survey(tiles, code)  # type: ignore[operator]
            measured.append(moments)
        return measured

    def _join(self, below: Tensor, skip: Tensor) -> Tensor:
        x = resize(below, skip.shape[2:])
        return x.add_(skip) if self.architecture.skips == "add" else torch.cat([x, skip], dim=1)

    def _block(self, inputs: int, outputs: int) -> Block:
        prior = self.architecture.prior
        return Block(
            Layer(
                CONVOLUTION[self.dimensions](width, outputs, 3, padding=1, bias=False),
                AdaBN(outputs, code_size=prior.code_size(self.dimensions) if prior else 0),
                own=self.architecture.statistics == "every-layer",
            )
            for width in (inputs, outputs)
        )
