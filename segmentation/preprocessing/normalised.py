"""An image as the network sees it, whether it was a photograph or a volume."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

STATISTICS_POINTS = 4096
FEWEST_TILES = 64


@dataclass(frozen=True)
class NormalisedImage:
    """A whole image at the model's scale and contrast.

    Attributes:
        pixels: float32 (channels, *space), followed by any mirror images of those channels.
        inside: bool (*space), the field of view or the body.
        thumbnail: Gives the image as (channels, side, ...) for the domain prior generator; a
            photograph's has the colours that normalising removes.
        light: From 0 to 1: a photograph's mean level in its brightest channel, or how many of
            256 grey levels a volume has.
        inputs: For a study, the name of the input that each channel is.
    """

    pixels: np.ndarray
    inside: np.ndarray
    thumbnail: Callable[[int], Tensor]
    light: float = 1
    inputs: tuple[str, ...] = ()

    @property
    def series(self) -> np.ndarray:
        """(series, channels, *space). An image that is not a study is one series."""
        return self.pixels.reshape(-1, len(self.inputs) or 1, *self.inside.shape).swapaxes(0, 1)

    def statistics_tiles(self, side: int, *, points: int = STATISTICS_POINTS) -> Tensor:
        """(tiles, channels, side, ...) from fixed places scattered over the inside."""
        pixels, space = self.pixels, np.array(self.inside.shape)
        if space.min() < side:
            pixels = np.pad(pixels, [(0, 0), *[(0, max(0, side - n)) for n in space]], "edge")
        places = np.random.default_rng(0).random((points, len(space)))
        corners = (places * np.maximum(space - side + 1, 1)).astype(int)
        within = self.inside[tuple(np.minimum(corners + side // 2, space - 1).T)]
        if within.sum() >= FEWEST_TILES:
            corners = corners[within]
        windows = sliding_window_view(pixels, (len(pixels), *[side] * len(space)))
        return torch.from_numpy(windows[(0, *corners.T)])
