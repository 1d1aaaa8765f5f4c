"""A stack of frames where they truly lie in the patient, and the grid a model reads it on.

Positions are in millimetres along the patient's left, posterior and superior axes (LPS).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Self

import numpy as np
import SimpleITK as sitk

from segmentation.resampling import POSITION_TOLERANCE, blurred, placed, resampled, shifted

MAX_GRID_VOXELS = 2**28
AXIAL_TOLERANCE = 1e-3  # the sine of the angle within which frames count as axial


@dataclass(frozen=True, eq=False)
class Volume:
    """Parallel frames in any plane and order, with any tilt and any steps between them.

    Voxel (f, r, c) lies at `origins[f] + r · row_step + c · column_step`.

    Attributes:
        voxels: float32, (channels, frames, rows, columns).
        origins: (frames, 3), the centre of each frame's first pixel.
        row_step: (3,), from one row to the next.
        column_step: (3,), from one column to the next.
    """

    voxels: np.ndarray
    origins: np.ndarray
    row_step: np.ndarray
    column_step: np.ndarray

    def __post_init__(self) -> None:
        if self.voxels.ndim != 4 or self.origins.shape != (self.voxels.shape[1], 3):
            raise ValueError(
                "a volume is (channels, frames, rows, columns), with an origin a frame"
            )
        if not np.linalg.norm(np.cross(self.column_step, self.row_step)) > 0:
            raise ValueError("the rows and columns of a volume must span a plane")
        if len(self.origins) < 2 or not np.diff(np.sort(self.heights)).min() > 0:
            raise ValueError("a volume needs two frames or more, each at a position of its own")

    @classmethod
    def from_affine(cls, voxels: np.ndarray, affine: np.ndarray) -> Self:
        """`affine` is 4×4 and takes (frame, row, column, 1) to LPS."""
        frame_step, row_step, column_step, origin = np.asarray(affine, dtype=float)[:3].T
        origins = origin + np.arange(voxels.shape[1])[:, None] * frame_step
        return cls(np.asarray(voxels, dtype=np.float32), origins, row_step, column_step)

    @property
    def normal(self) -> np.ndarray:
        across = np.cross(self.column_step, self.row_step)
        return across / np.linalg.norm(across)

    @property
    def heights(self) -> np.ndarray:
        """(frames,), each frame's position along the normal."""
        return self.origins @ self.normal

    @property
    def is_axial(self) -> bool:
        """Whether each frame lies in one of the patient's axial planes."""
        return bool(np.hypot(*self.normal[:2]) < AXIAL_TOLERANCE)

    @property
    def voxel_volumes(self) -> np.ndarray:
        """(frames,) in mm³. A frame reaches half way to each neighbour, and as far at an end."""
        order = np.argsort(self.heights)
        depths = np.empty(len(order))
        depths[order] = np.gradient(self.heights[order])
        return depths * np.linalg.norm(np.cross(self.column_step, self.row_step))

    def moved(self, matrix: np.ndarray) -> "Volume":
        """The same voxels, placed elsewhere by a 4×4 rigid transform."""
        turn = matrix[:3, :3]
        origins = self.origins @ turn.T + matrix[:3, 3]
        return Volume(self.voxels, origins, turn @ self.row_step, turn @ self.column_step)

    def holding(self, voxels: np.ndarray) -> "Volume":
        """Other (channels, frames, rows, columns) voxels in the same place."""
        voxels = voxels.astype(np.float32, copy=False)
        return Volume(voxels, self.origins, self.row_step, self.column_step)

    def in_plane(self, offsets: np.ndarray) -> np.ndarray:
        """Displacements (..., 3) in LPS as (..., 2) in rows and columns."""
        return offsets @ np.linalg.pinv(np.stack([self.row_step, self.column_step]))

    def points_at(self, indices: np.ndarray) -> np.ndarray:
        """LPS (..., 3) of (..., 3) indices, which may lie between or beyond ordered frames."""
        frames = indices[..., 0]
        before = np.floor(frames).astype(int).clip(0, len(self.origins) - 2)
        steps = np.diff(self.origins, axis=0)[before]
        origins = self.origins[before] + (frames - before)[..., None] * steps
        return origins + indices[..., 1:] @ np.stack([self.row_step, self.column_step])

    def indices_at(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `points_at`."""
        direction = np.sign(self.heights[-1] - self.heights[0])
        heights, wanted = direction * self.heights, direction * (points @ self.normal)
        before = (np.searchsorted(heights, wanted) - 1).clip(0, len(heights) - 2)
        frames = (before + (wanted - heights[before]) / np.diff(heights)[before])[..., None]
        within = self.in_plane(points - self.points_at(frames * (1, 0, 0)))
        return np.concatenate([frames, within], axis=-1)


@dataclass(frozen=True)
class Grid:
    """Points along the patient's axes. Every attribute is in the order (z, y, x)."""

    origin: tuple[float, ...]
    spacing: tuple[float, ...]
    shape: tuple[int, ...]

    @classmethod
    def covering(cls, volume: Volume, spacing: tuple[float, float, float]) -> Self:
        """The grid centred on the volume, which is the same however the volume is stored."""
        rows, columns = volume.voxels.shape[2:]
        corners = np.array(list(product((0, rows - 1), (0, columns - 1))))
        points = volume.origins[:, None] + corners @ [volume.row_step, volume.column_step]
        low, high = points.min(axis=(0, 1))[::-1], points.max(axis=(0, 1))[::-1]
        intervals = np.floor((high - low) / spacing + 0.01).clip(1)
        shape = tuple(int(count) + 1 for count in intervals)
        if prod(shape) > MAX_GRID_VOXELS:
            extent = "×".join(f"{length:.0f}" for length in (high - low)[::-1])
            raise ValueError(f"the stack spans {extent} mm, which is too much for the model's grid")
        origin = (low + high - intervals * spacing) / 2
        return cls(tuple(origin.tolist()), tuple(map(float, spacing)), shape)

    def sample(self, volume: Volume) -> np.ndarray:
        """float32 (channels, z, y, x): linear, blurred first along any axis that shrinks.

        Points outside the volume get the channel's lowest value.
        """
        even = _evened(volume)
        frame_step = (even.origins[-1] - even.origins[0]) / (len(even.origins) - 1)
        steps = np.stack([frame_step, even.row_step, even.column_step])
        shrink = np.linalg.norm(steps * self.spacing[::-1], axis=1) / (steps**2).sum(axis=1)
        sampled = np.empty((len(even.voxels), *self.shape), np.float32)
        for channel, voxels in enumerate(even.voxels):
            image = placed(blurred(voxels, (shrink - 1) / 2), even.origins[0], steps)
            sampled[channel] = resampled(
                image, self.shape, self._first_point, self._steps, outside=float(voxels.min())
            )
        return sampled

    def holding(self, pixels: np.ndarray) -> Volume:
        """The volume of (channels, z, y, x) ``pixels`` that lie on this grid."""
        return Volume.from_affine(pixels, np.column_stack([*self._steps, self._first_point]))

    def as_itk(self, values: np.ndarray) -> sitk.Image:
        """The ITK image of (z, y, x) ``values`` that lie on this grid."""
        return placed(values, self._first_point, self._steps)

    def cropped(self, box: Sequence[slice]) -> "Grid":
        """The grid of ``pixels[box]``."""
        spans = [range(length)[side] for length, side in zip(self.shape, box, strict=True)]
        origin = self.origin + np.array([span.start for span in spans]) * self.spacing
        spacing = np.array([span.step for span in spans]) * self.spacing
        return Grid(tuple(origin.tolist()), tuple(spacing.tolist()), tuple(map(len, spans)))

    def restore(self, values: np.ndarray, volume: Volume) -> np.ndarray:
        """bool (segments, frames, rows, columns): where `values`, interpolated linearly, are > 0.

        `values` is (segments, z, y, x). Only the box around the positive ones is visited.
        """
        masks = np.zeros((len(values), *volume.voxels.shape[1:]), bool)
        for mask, segment in zip(masks, values, strict=True):
            if (box := _positive_box(segment)) is not None:
                corners = self._first_point + np.array(list(product(*box))) @ self._steps
                _draw(mask, self.as_itk(segment), corners, volume)
        return masks

    @property
    def _first_point(self) -> np.ndarray:
        return np.array(self.origin[::-1])

    @property
    def _steps(self) -> np.ndarray:
        """(3, 3): the step in LPS along each axis of the array."""
        return np.diag(self.spacing)[:, ::-1]


def _evened(volume: Volume) -> Volume:
    """The volume as frames at equal steps along a straight line."""
    if _is_even(volume):
        return volume
    order = np.argsort(volume.heights)
    heights, origins = volume.heights[order], volume.origins[order]
    wanted = round((heights[-1] - heights[0]) / np.diff(heights).min()) + 1
    line = np.linspace(origins[0], origins[-1], min(wanted, 3 * len(order)))
    places = np.interp(line @ volume.normal, heights, np.arange(len(order)))
    voxels = np.zeros((len(volume.voxels), len(line), *volume.voxels.shape[2:]), np.float32)
    for index, place in enumerate(places):
        below = min(int(place), len(order) - 2)
        for source, weight in ((below, below + 1 - place), (below + 1, place - below)):
            shift = volume.in_plane(line[index] - origins[source])
            for channel, frames in enumerate(volume.voxels):
                voxels[channel, index] += float(weight) * shifted(frames[order[source]], shift)
    return Volume(voxels, line, volume.row_step, volume.column_step)


def _is_even(volume: Volume) -> bool:
    line = np.linspace(volume.origins[0], volume.origins[-1], len(volume.origins))
    steps = np.linalg.norm([line[1] - line[0], volume.row_step, volume.column_step], axis=1)
    return bool(np.abs(volume.origins - line).max() <= POSITION_TOLERANCE * steps.min())


def _positive_box(values: np.ndarray) -> list[tuple[int, int]] | None:
    """Along each axis, the indices just outside the positive values; None if there are none."""
    positive = values > 0
    footprint = np.asarray(positive.any(axis=0))
    hits = map(np.flatnonzero, (positive.any((1, 2)), footprint.any(1), footprint.any(0)))
    return [(hit[0] - 1, hit[-1] + 1) for hit in hits] if footprint.any() else None


def _draw(mask: np.ndarray, image: sitk.Image, corners: np.ndarray, volume: Volume) -> None:
    """Mark, in the frames that cut the box with these (8, 3) corners, where `image` is > 0."""
    steps = np.stack([volume.normal, volume.row_step, volume.column_step])
    reach, heights = corners @ steps[0], volume.heights
    places = volume.in_plane(corners - volume.origins[:, None])
    starts = np.clip(np.floor(places.min(axis=1)), 0, mask.shape[1:]).astype(int)
    stops = np.clip(np.ceil(places.max(axis=1)) + 1, 0, mask.shape[1:]).astype(int)
    cut = (heights >= reach.min()) & (heights <= reach.max()) & (stops > starts).all(axis=1)
    for frame in np.flatnonzero(cut):
        (top, left), (bottom, right) = starts[frame], stops[frame]
        origin = volume.origins[frame] + starts[frame] @ steps[1:]
        patch = resampled(image, (1, bottom - top, right - left), origin, steps, outside=-1)
        mask[frame, top:bottom, left:right] = patch[0] > 0
