"""The few operations that differ between 2D and 3D, so that nothing else has to."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

CONVOLUTION: dict[int, type[nn.Conv2d | nn.Conv3d]] = {2: nn.Conv2d, 3: nn.Conv3d}
BATCH_NORM: dict[int, type[nn.Module]] = {2: nn.BatchNorm2d, 3: nn.BatchNorm3d}
MAX_POOL: dict[int, type[nn.Module]] = {2: nn.MaxPool2d, 3: nn.MaxPool3d}
CHANNELS_LAST = {2: torch.channels_last, 3: torch.channels_last_3d}
LINEAR = {2: "bilinear", 3: "trilinear"}


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None = None, *, padding: int) -> Tensor:
    if _is_underrated(x):
        return torch.mkldnn_convolution(x, weight, bias, [padding] * 3, [1] * 3, [1] * 3, 1)
    operation = functional.conv2d if x.ndim == 4 else functional.conv3d
    return operation(x, weight, bias, padding=padding)


def _is_underrated(x: Tensor) -> bool:
    """Torch sizes a lone volume without its last axis, and so picks its kernel for tiny ones."""
    plain = x.is_cpu and x.dtype == torch.float32 and not torch.is_grad_enabled()
    return plain and x.ndim == 5 and len(x) == 1 and torch.backends.mkldnn.is_available()


def resize(x: Tensor, size: Sequence[int]) -> Tensor:
    """Interpolate (images, channels, *space) linearly to ``size``."""
    return functional.interpolate(x, size=tuple(size), mode=LINEAR[len(size)])


def to_blocks(x: Tensor, side: int) -> Tensor:
    """Move each block of ``side`` pixels a side into the channels; the result is channels-last."""
    images, _, *space = x.shape
    coarse = [length // side for length in space]
    x = x.reshape(images, -1, *[part for length in coarse for part in (length, side)])
    x = x.permute(0, *range(2, x.ndim, 2), *range(3, x.ndim, 2), 1)
    return x.contiguous().view(images, *coarse, -1).movedim(-1, 1)


def from_blocks(x: Tensor, side: int) -> Tensor:
    """The inverse of ``to_blocks``."""
    images, _, *coarse = x.shape
    count = len(coarse)
    x = x.movedim(1, -1).reshape(images, *coarse, *[side] * count, -1)
    pairs = [axis for first in range(1, count + 1) for axis in (first, first + count)]
    return x.permute(0, -1, *pairs).reshape(images, -1, *[length * side for length in coarse])


def shrink(x: Tensor, side: int) -> Tensor:
    """Average (channels, *space) down to ``side`` pixels along every axis."""
    return functional.interpolate(x[None], size=(side,) * (x.ndim - 1), mode="area")[0]


def pointwise(x: Tensor, convolution: nn.Module) -> Tensor:
    """A 1×1 convolution as a matrix product, whose gradient, unlike torch's, is channels-last."""
    weight, bias = convolution.get_parameter("weight"), getattr(convolution, "bias", None)
    return functional.linear(x.movedim(1, -1), weight.flatten(1), bias).movedim(-1, 1)


def padded(pixels: Tensor, multiple: tuple[int, ...]) -> Tensor:
    """Extend (channels, *space) at its far ends until each side divides by its multiple."""
    lacking = [-length % step for length, step in zip(pixels.shape[1:], multiple, strict=True)]
    if not any(lacking):
        return pixels
    return functional.pad(pixels, [n for lack in lacking[::-1] for n in (0, lack)], "replicate")
