"""An image as the network sees it, whether it was a photograph or a volume."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from segmentation.dimensions import shrink

SURVEY_POINTS = 4096
FEWEST_TILES = 64


@dataclass(frozen=True)
class View:
    """A whole image at the model's scale.

    Attributes:
        pixels: float32 (channels, *space), normalised.
        inside: bool (*space), the field of view or the body.
        overview: float32 (channels, *any size), the image with the colours or contrast that
            normalising removes, from which the domain code is made.
    """

    pixels: np.ndarray
    inside: np.ndarray
    overview: np.ndarray

    def thumbnail(self, side: int) -> Tensor:
        """(channels, side, ...), for the domain prior generator."""
        return shrink(torch.from_numpy(self.overview), side)

    def survey(self, side: int, *, points: int = SURVEY_POINTS) -> Tensor:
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
