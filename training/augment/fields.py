"""What the transforms of volumes share: smooth noise, and an image's usual levels."""

import numpy as np
import torch
from numpy.random import Generator

from segmentation.network.dimensions import resize
from segmentation.preprocessing.scan import foreground, robust_levels


def smooth_field(shape: tuple[int, ...], knots: int, rng: Generator) -> np.ndarray:
    """Smooth noise, through ``knots`` standard normal values along each axis."""
    coarse = torch.from_numpy(rng.standard_normal((1, 1, knots, knots, knots), np.float32))
    return resize(coarse, shape)[0, 0].numpy()


def levels(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The median and spread of each channel of (channels, z, y, x), shaped to broadcast."""
    each = [robust_levels(channel, foreground(channel)) for channel in pixels[:, ::3, ::3, ::3]]
    middle, spread = np.transpose(each).astype(np.float32)[..., None, None, None]
    return middle, spread


def floors(pixels: np.ndarray) -> np.ndarray:
    """The lowest value of each channel, which is its background, shaped to broadcast."""
    return pixels.min(axis=(1, 2, 3), keepdims=True)
