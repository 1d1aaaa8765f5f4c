"""Images as the arrays that nnU-Net's own readers would give, and its labels back on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from segmentation.nnunet.settings import AXES
from segmentation.resampling import POSITION_TOLERANCE, placed, resampled
from segmentation.volume import Grid, Volume

THICK = 2  # times the other steps
LEAN = (1e-3, 2e-3, 4e-3)  # decides between two senses that are equally far from a direction
STEP_DECIMALS = 6  # what lies beyond is the rounding of the positions


@dataclass(frozen=True)
class OrientedVolume:
    """A volume as a (z, y, x) array whose axes point as those of the training images did.

    Frames at even steps are only reordered and flipped, so every value stays as it is. Tilted or
    uneven ones are first resampled to ``grid``.

    Attributes:
        origin, steps: In LPS, the place of the first voxel, and (3, 3) the step along each axis.
        axes, flipped: For each axis, the one of the sorted frames that it is; and the reversed.
    """

    array: np.ndarray
    origin: np.ndarray
    steps: np.ndarray
    source: Volume
    grid: Grid | None
    axes: tuple[int, ...]
    flipped: tuple[int, ...]

    @classmethod
    def of(cls, source: Volume, orientation: str, thick_axis: int | None = None) -> Self:
        """The first channel of the volume.

        Args:
            thick_axis: The axis along which the training images had thick slices, in whatever
                direction. A volume that has such slices gets them there too.
        """
        grid = None if _is_regular(source) else _grid_for(source)
        volume = grid.holding(grid.sample(source)) if grid else source
        order = np.argsort(volume.heights)
        steps = _steps(volume)
        own = thick_axis_of(np.linalg.norm(steps, axis=1).tolist())
        pinned = None if own is None or thick_axis is None else (thick_axis, own)
        axes, signs = _nearest(steps, _directions(orientation) + LEAN, pinned)
        flipped = tuple(np.flatnonzero(signs < 0).tolist())
        array, steps = np.flip(volume.voxels[0, order].transpose(axes), flipped), steps[list(axes)]
        origin = volume.origins[order[0]] + ((signs < 0) * (np.array(array.shape) - 1)) @ steps
        return cls(array, origin, steps * signs[:, None], source, grid, axes, flipped)

    @property
    def spacing(self) -> list[float]:
        return np.linalg.norm(self.steps, axis=1).round(STEP_DECIMALS).tolist()

    def has_the_grid_of(self, other: "OrientedVolume") -> bool:
        apart = np.abs(self.origin - other.origin) + self.array.shape @ np.abs(
            self.steps - other.steps
        )
        is_near = apart.max() <= POSITION_TOLERANCE * min(self.spacing)
        return self.array.shape == other.array.shape and bool(is_near)

    def on_the_grid_of(self, other: "OrientedVolume", *, outside: float) -> np.ndarray:
        image = placed(self.array, self.origin, self.steps)
        return resampled(image, other.array.shape, other.origin, other.steps, outside=outside)

    def restored(self, mask: np.ndarray) -> np.ndarray:
        """A bool (z, y, x) mask on the source's own (frames, rows, columns)."""
        frames = np.flip(mask, self.flipped).transpose(np.argsort(self.axes))
        if self.grid:  # whose frames are in rising order
            signed = np.where(frames, np.float32(1), np.float32(-1))
            return self.grid.restore(signed[None], self.source)[0]
        return frames[np.argsort(np.argsort(self.source.heights))]


def thick_axis_of(spacing: Sequence[float]) -> int | None:
    """The axis across the slices, if those are thick."""
    _, middle, longest = sorted(spacing)
    return spacing.index(longest) if longest >= THICK * middle else None


def orientation_of(steps: np.ndarray) -> str:
    """The code, such as "RAS", of an array with these (3, 3) steps in LPS along (z, y, x)."""
    axes, signs = _nearest(np.eye(3), steps)
    return "".join(AXES[axis][int(sign > 0)] for axis, sign in zip(axes, signs, strict=True))[::-1]


def picture_array(picture: np.ndarray, channels: int) -> np.ndarray:
    """(channels, 1, rows, columns), from a grey or RGB picture."""
    if picture.ndim != 3 or picture.shape[2] not in (1, 3):
        raise ValueError("a picture is (rows, columns, 1 or 3 samples)")
    samples: np.ndarray = picture.astype(np.float32)
    if picture.shape[2] > channels:
        samples = cv2.cvtColor(samples, cv2.COLOR_RGB2GRAY)[..., None]
    return np.moveaxis(np.broadcast_to(samples, (*samples.shape[:2], channels)), 2, 0)[:, None]


def _directions(orientation: str) -> np.ndarray:
    """(3, 3), the unit vectors in LPS of an array's axes (z, y, x)."""
    signs = [[ends.find(letter) for ends in AXES] for letter in orientation[::-1]]
    return np.choose(np.add(signs, 1), [0, -1, 1])


def _nearest(
    steps: np.ndarray, wanted: np.ndarray, pinned: tuple[int, int] | None = None
) -> tuple[tuple[int, ...], np.ndarray]:
    """For each wanted direction, the number of the step that is nearest, and its sign.

    Args:
        pinned: The numbers of a direction and a step that are paired in any case.
    """
    units = [each / np.linalg.norm(each, axis=1, keepdims=True) for each in (wanted, steps)]
    cosines = units[0] @ units[1].T
    nearness = np.abs(cosines)
    if pinned:
        nearness[pinned] = 3
    rows, columns = linear_sum_assignment(nearness, maximize=True)
    return tuple(columns.tolist()), np.where(cosines[rows, columns] < 0, -1, 1)


def _steps(volume: Volume) -> np.ndarray:
    """(3, 3), along the frames in rising order, the rows and the columns."""
    first, last = volume.origins[[volume.heights.argmin(), volume.heights.argmax()]]
    return np.stack(
        [(last - first) / (len(volume.origins) - 1), volume.row_step, volume.column_step]
    )


def _is_regular(volume: Volume) -> bool:
    """Whether its frames lie squarely behind each other, at even steps."""
    origins, steps = volume.origins[np.argsort(volume.heights)], _steps(volume)
    along = np.outer(np.arange(len(origins)), steps[0] @ volume.normal * volume.normal)
    apart = np.abs(origins - origins[0] - along).max()
    return bool(apart <= 0.5 * np.linalg.norm(steps, axis=1).min())


def _grid_for(volume: Volume) -> Grid:
    """Along the patient's axes, and about as fine as the volume."""
    lengths = [
        float(np.median(np.diff(np.sort(volume.heights)))),
        *np.linalg.norm([volume.row_step, volume.column_step], axis=1).tolist(),
    ]
    z, y, x = (lengths[axis] for axis in _nearest(_steps(volume), _directions("LPS"))[0])
    return Grid.covering(volume, (z, y, x))
