"""The Adaptive UNet, in two or three dimensions."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from segmentation.network.adabn import AdaBN, Moments, moments_of
from segmentation.network.dimensions import (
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
from segmentation.network.fusion import SeriesFusion
from segmentation.network.prior import new_generator
from segmentation.plans import Architecture
from segmentation.preprocessing.normalised import STATISTICS_POINTS, NormalisedImage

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

    def measure(self, tiles: Tensor, code: Tensor) -> tuple[Tensor, Moments]:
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
                tiles, moments = layer.measure(tiles, code)  # type: ignore[operator]
            x = layer(x, code, moments)
        return x


class NetworkInput(NamedTuple):
    """What the network reads. An image is one series, unless it is a study.

    Attributes:
        pixels: (series, channels, *space), each side a multiple of ``architecture.multiple``.
        codes: (series, code_size).
        tiles: (images, tiles, channels, *tile), small tiles from all over each image. The first
            block measures μ(X) and σ(X) on them, so a patch is normalised in training just as it
            will be inside the whole image.
        slots: (series, 2), the number of each series' image and of the input that it is.
    """

    pixels: Tensor
    codes: Tensor
    tiles: Tensor
    slots: Tensor


class AdaptiveUNet(nn.Module):
    """A UNet whose every normalisation is an AdaBN, with the frozen generator that feeds them."""

    def __init__(
        self,
        architecture: Architecture,
        *,
        dimensions: int,
        channels: int,
        segments: int,
        mirrored: bool = False,
        inputs: tuple[str, ...] = (),
    ) -> None:
        super().__init__()
        self.architecture, self.dimensions, self.input_names = architecture, dimensions, inputs
        widths, prior, fusion = architecture.widths, architecture.prior, architecture.fusion
        block_size = architecture.stem**dimensions
        first = channels * block_size * (2 if mirrored else 1)
        joined = 2 if architecture.skips == "concatenate" else 1
        convolution = CONVOLUTION[dimensions]

        self.code_size = prior.code_size(dimensions) if prior else 0
        self.prior = None
        if prior:
            self.prior = new_generator(prior, dimensions, channels, len(inputs)).freeze()
        self.fusion = None
        if fusion:
            self.fusion = SeriesFusion(fusion, first, widths[0], len(inputs), self.code_size)
            first, self.code_size = widths[0], self.fusion.code_size
        self.encoder = nn.ModuleList(self._block(*pair) for pair in pairwise([first, *widths]))
        self.pools = nn.ModuleList(map(MAX_POOL[dimensions], architecture.pooling(dimensions)))
        self.narrow = nn.ModuleList(
            convolution(below, width, 1, bias=False) for width, below in pairwise(widths)
        )
        self.decoder = nn.ModuleList(self._block(joined * width, width) for width in widths[:-1])
        self.head = convolution(fusion.width if fusion else widths[0], segments * block_size, 1)
        nn.init.constant_(self.head.get_parameter("bias"), RARE)
        self.to(memory_format=CHANNELS_LAST[dimensions])  # type: ignore[call-overload]

    @property
    def device(self) -> torch.device:
        return self.head.weight.device

    @torch.no_grad()
    def codes(self, image: NormalisedImage) -> Tensor:
        """The domain codes, (series, code_size); of size 0 for a plain UNet."""
        return self.prior.describe(image) if self.prior else torch.zeros(1, 0, device=self.device)

    def read(self, image: NormalisedImage, codes: Tensor | None = None) -> NetworkInput:
        """The input for one whole image, with its own domain codes unless others are given."""
        multiple = self.architecture.multiple(self.dimensions)
        pixels = torch.stack([padded(torch.from_numpy(each), multiple) for each in image.series])
        if self.fusion and not self.fusion.shared:
            codes = torch.zeros(0)  # they have already chosen each series' input
        codes = (self.codes(image) if codes is None else codes).expand(len(pixels), -1)
        parts = pixels, codes, self.statistics_tiles(image)[None], self.slots(image.inputs)
        return NetworkInput(*(part.to(self.device) for part in parts))

    def statistics_tiles(self, image: NormalisedImage, points: int = STATISTICS_POINTS) -> Tensor:
        """(tiles, channels, *tile); empty unless the first block measures the image."""
        if self.architecture.statistics != "first-block":
            return torch.zeros(1, 0)
        return image.statistics_tiles(TILE * self.architecture.stem, points=points)

    def slots(self, inputs: tuple[str, ...], image: int = 0) -> Tensor:
        """The slots of the series of one image, which has these inputs if it is a study."""
        numbers = [self.input_names.index(name) for name in inputs] or [0]
        return torch.tensor([[image, number] for number in numbers])

    def forward(self, given: NetworkInput) -> Tensor:
        """Logits, (images, segments, *space)."""
        return self.trace(given)[0]

    def trace(self, given: NetworkInput) -> tuple[Tensor, Tensor]:
        """The logits, and the features of the deepest level."""
        stem = self.architecture.stem
        x, code = to_blocks(given.pixels, stem), given.codes
        if self.fusion:
            x, detail, code = self.fusion(x, code, given.slots)
        *skips, x = self.encode(x, code, given.tiles)
        deepest = x
        for level in reversed(range(len(skips))):
            x = self._join(pointwise(x, self.narrow[level]), skips.pop())
            x = self.decoder[level](x, code)
        if self.fusion:
            x = self.fusion.refined(x, detail)
        return from_blocks(pointwise(x, self.head), stem), deepest

    def encode(self, blocks: Tensor, code: Tensor, tiles: Tensor) -> list[Tensor]:
        """The features of each level, from the image in blocks of the stem."""
        measured = self.architecture.statistics == "first-block"
        tile_blocks = to_blocks(tiles.flatten(0, 1), self.architecture.stem) if measured else None
        levels = [self.encoder[0](blocks, code, tile_blocks)]
        for level, pool in enumerate(self.pools, start=1):
            levels.append(self.encoder[level](pool(levels[-1]), code))
        return levels

    def _join(self, below: Tensor, skip: Tensor) -> Tensor:
        x = resize(below, skip.shape[2:])
        return x.add_(skip) if self.architecture.skips == "add" else torch.cat([x, skip], dim=1)

    def _block(self, inputs: int, outputs: int) -> Block:
        return Block(
            Layer(
                CONVOLUTION[self.dimensions](width, outputs, 3, padding=1, bias=False),
                AdaBN(outputs, code_size=self.code_size),
                own=self.architecture.statistics == "every-layer",
            )
            for width in (inputs, outputs)
        )
