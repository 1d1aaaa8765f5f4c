"""An organ found in a volume by a first model, and the signs that it is all there."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from segmentation.plans import OrganLimits, VolumeSettings
from segmentation.preprocessing.scan import foreground, gridded, occupied
from segmentation.resampling import blurred
from segmentation.segmenter import Doubt, Segmenter
from segmentation.volume import Grid, Volume

END_MM = 4.0
FEWEST_SLICES = 12
STRIPPED = 0.85  # the share of all that a stripped scan shows in which the organ is found
DENT_SIGMA, DENT_COVER = 3.0, 0.33  # in voxels; and the share of them that must be organ
STRAY = 0.001  # the share of the outermost voxels that is passed over in finding an end


@dataclass(frozen=True)
class Extent:
    """How much of an organ a scan shows.

    Attributes:
        ml: Its size.
        ends: In cm², its section at each end of the scan's axes, under the nearest of the six
            directions of ``Ends``. A whole organ is round there; where the scan stopped short it
            is flat.
        slices: How many of the scan's frames cut it, if all were as far apart as the furthest.
    """

    ml: float
    ends: tuple[float, ...] = (0,) * 6
    slices: float = 0

    @property
    def end(self) -> float:
        """The flattest end."""
        return max(self.ends)


@dataclass(frozen=True)
class Organ:
    """A scan on a model's grid, and the part of it that the model is shown.

    Attributes:
        pixels: float32 (channels, z, y, x), the whole scan on ``grid``.
        mask: bool (z, y, x); all true if no organ was found.
    """

    scan: Volume
    grid: Grid
    pixels: np.ndarray
    mask: np.ndarray
    extent: Extent
    doubts: tuple[Doubt, ...] = ()

    @classmethod
    def whole(cls, scan: Volume, settings: VolumeSettings) -> "Organ":
        """Take all of a scan as the organ, for a model with no extractor.

        Its size is that of the body.
        """
        grid, pixels = gridded(scan, settings)
        ml = np.count_nonzero(foreground(pixels[0])) * prod(grid.spacing) / 1000
        return cls(scan, grid, pixels, np.ones(grid.shape, bool), Extent(ml))

    @property
    def box(self) -> tuple[slice, ...]:
        """The part of the grid that holds the organ, with a margin."""
        return occupied(self.mask[None].view(np.uint8))

    def widened(self) -> "Organ":
        """The organ with what an extractor tends to lose, which is a lesion at its surface.

        A scan that shows little else was stripped before, and is kept whole. Otherwise the mask
        grows by about a voxel, and by more in its dents.
        """
        shown = foreground(self.pixels[0])
        if np.count_nonzero(shown & self.mask) > STRIPPED * np.count_nonzero(shown):
            return replace(self, mask=self.mask | shown)
        box, mask = self.box, self.mask.copy()
        mask[box] |= blurred(mask[box].astype(np.float32), np.full(3, DENT_SIGMA)) > DENT_COVER
        return replace(self, mask=mask)

    def cut_out(self) -> Volume:
        """The box around the organ, with all else at its lowest value."""
        box = self.box
        return self.grid.cropped(box).holding(blanked(self.pixels, self.mask)[:, *box])


@dataclass(frozen=True)
class Extractor:
    """Finds the organ called ``name`` with a segmenter, and checks it against any ``limits``."""

    segmenter: Segmenter
    name: str
    limits: OrganLimits | None

    def find(self, scan: Volume, settings: VolumeSettings) -> Organ:
        grid, pixels = gridded(scan, settings)
        found = self.segmenter.segment(grid.holding(pixels[:1]))
        mask = found.masks[0]
        extent = _extent(mask, grid, scan)
        doubts = self._doubts(extent, unfamiliar=bool(found.doubts))
        return Organ(scan, grid, pixels, mask if mask.any() else ~mask, extent, doubts)

    def _doubts(self, extent: Extent, *, unfamiliar: bool) -> tuple[Doubt, ...]:
        limits, name = self.limits, self.name.lower()
        if not limits:
            return ()
        if np.greater(extent.ends, limits.greatest_end).any() and extent.ml <= limits.greatest_ml:
            message = f"the series covers only part of the {name}, or shows something else"
            return (Doubt("partial-organ", message),)
        if unfamiliar or not 0 < extent.ml <= limits.greatest_ml:
            return (Doubt("no-organ", f"the model finds no {name} that it recognises"),)
        if extent.ml < limits.least_ml:
            message = f"the model finds too little {name}: {extent.ml:.0f} mL"
            return (Doubt("partial-organ", message),)
        if extent.slices < FEWEST_SLICES:
            message = f"the slices are too far apart: {extent.slices:.0f} span the {name}"
            return (Doubt("few-slices", message),)
        return ()


def blanked(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """(channels, z, y, x), with each channel's lowest value outside the mask."""
    return np.where(mask, pixels, pixels.min(axis=(1, 2, 3), keepdims=True))


def _extent(mask: np.ndarray, grid: Grid, scan: Volume) -> Extent:
    if not mask.any():
        return Extent(0)
    voxel = prod(grid.spacing)
    points = (np.argwhere(mask) * grid.spacing)[:, ::-1].astype(np.float32)
    counts = np.zeros((3, 2))  # along x, y and z
    for axis in scan.normal, scan.row_step, scan.column_step:
        nearest = np.abs(axis).argmax()
        direction = axis * np.sign(axis[nearest]) / np.linalg.norm(axis)
        counts[nearest] = np.maximum(counts[nearest], _at_ends(points @ direction))
    ends = tuple((counts.ravel() * voxel / END_MM / 100).tolist())
    slices = np.ptp(points @ scan.normal) / np.diff(np.sort(scan.heights)).max()
    return Extent(len(points) * voxel / 1000, ends, slices)


def _at_ends(heights: np.ndarray) -> tuple[float, float]:
    """How many of the points lie in the lowest slab, and in the highest."""
    counts, edges = np.histogram(heights, bins=round(np.ptp(heights) / 3) + 1)
    below = np.concatenate([[0], counts.cumsum()])
    strays = STRAY * len(heights)
    low, high = np.interp([strays, len(heights) - strays], below, edges)
    within = np.interp([low + END_MM, high - END_MM], edges, below)
    return within[0] - strays, len(heights) - within[1] - strays
