"""An organ cut out of a volume by a first model, and the signs that it is all there."""

from dataclasses import dataclass
from math import prod
from typing import Self

import numpy as np
from scipy import ndimage

from segmentation.manifest import WholeOrgan
from segmentation.scan import MARGIN
from segmentation.volume import Grid, Volume

END_MM = 4.0
FEWEST_SLICES = 12
STRAY = 0.001  # the share of the outermost voxels that is passed over in finding an end


@dataclass(frozen=True)
class Organ:
    """What the main model is shown.

    Attributes:
        name: The label of the first model's segment.
        volume: On the model's grid, with all else at its lowest value; whole if none was found.
        ml: Its size.
        end: In cm², its largest section at an end, along the axes of the scan. A whole organ is
            round there; where the scan stopped short it is flat.
        slices: How many of the scan's frames cut it, if all were as far apart as the furthest.
        unfamiliar: Whether the first model doubted the input.
    """

    name: str
    volume: Volume
    ml: float
    end: float
    slices: float
    unfamiliar: bool

    @classmethod
    def cut_out(
        cls,
        pixels: np.ndarray,
        grid: Grid,
        mask: np.ndarray,
        *,
        scan: Volume,
        name: str,
        unfamiliar: bool,
    ) -> Self:
        """From the (channels, z, y, x) ``pixels`` and the ``mask`` of ``scan`` on ``grid``."""
        if not mask.any():
            return cls(name, grid.holding(pixels), 0, 0, 0, unfamiliar)
        (tight,) = ndimage.find_objects(mask.view(np.uint8))
        box = tuple(slice(max(0, side.start - MARGIN), side.stop + MARGIN) for side in tight)
        kept = np.where(mask[box], pixels[:, *box], pixels.min(axis=(1, 2, 3), keepdims=True))
        voxel = prod(grid.spacing)
        points = (np.argwhere(mask[box]) * grid.spacing)[:, ::-1].astype(np.float32)
        axes = scan.normal, scan.row_step, scan.column_step
        end = max(_at_ends(points @ (axis / np.linalg.norm(axis))) for axis in axes)
        volume = grid.holding(kept, start=[side.start for side in box])
        slices = np.ptp(points @ scan.normal) / np.diff(np.sort(scan.heights)).max()
        ml, area = len(points) * voxel / 1000, end * voxel / END_MM / 100
        return cls(name, volume, ml, area, slices, unfamiliar)

    def doubt(self, whole: WholeOrgan) -> str | None:
        """Why it doesn't pass for a whole organ, in plain words."""
        name = self.name.lower()
        if whole.greatest_end < self.end and self.ml <= whole.greatest_ml:
            return f"the series covers only part of the {name}, or shows something else"
        if self.unfamiliar or not 0 < self.ml <= whole.greatest_ml:
            return f"the model finds no {name} that it recognises"
        if self.ml < whole.least_ml:
            return f"the model finds too little {name}: {self.ml:.0f} mL"
        if self.slices < FEWEST_SLICES:
            return f"the slices are too far apart: {self.slices:.0f} span the {name}"
        return None


def _at_ends(heights: np.ndarray) -> float:
    """How many of the points lie in the fuller of the two end slabs."""
    counts, edges = np.histogram(heights, bins=round(np.ptp(heights) / 3) + 1)
    below = np.concatenate([[0], counts.cumsum()])
    strays = STRAY * len(heights)
    low, high = np.interp([strays, len(heights) - strays], below, edges)
    within = np.interp([low + END_MM, high - END_MM], edges, below)
    return float(max(within[0], len(heights) - within[1]) - strays)
