"""Bring a volume to the model's spacing and intensity, and its result back to the volume."""

from dataclasses import dataclass, replace
from functools import partial
from math import prod

import numpy as np
import torch

from segmentation.dimensions import shrink
from segmentation.manifest import VolumeSettings
from segmentation.symmetry import opposites
from segmentation.view import View
from segmentation.volume import Grid, Volume

LARGEST_GRID = 40_000_000  # voxels; one pass over this many takes several gigabytes
MARGIN = 4  # voxels kept around the part of a volume that isn't padding
CLIP = 8.0
NOTHING = -10.0  # the logit of what was cropped away


@dataclass(frozen=True)
class ScanFrame:
    """A volume resampled along the patient's axes, less its empty margins.

    Attributes:
        pixels: float32 (channels, z, y, x), the ``box`` of ``grid``.
        source: Where the volume's frames lie; its voxels are not kept.
        opposite: (z, y, x), the flat index of each voxel's mirror image, if the model wants it.
    """

    pixels: np.ndarray
    grid: Grid
    box: tuple[slice, ...]
    source: Volume
    settings: VolumeSettings
    opposite: np.ndarray | None = None
    light: float = 1

    @classmethod
    def around(cls, volume: Volume, settings: VolumeSettings, *, channels: int) -> "ScanFrame":
        """Frame a volume. One channel stands in for all of a model's several."""
        if len(volume.voxels) not in (1, channels):
            raise ValueError(f"the model takes {channels} channels, not {len(volume.voxels)}")
        grid, pixels = gridded(volume, settings)
        box = _occupied(pixels)
        pixels = pixels[:, *box].repeat(channels // len(pixels), axis=0)
        opposite = opposites(_outline(pixels[0]), grid.spacing) if settings.symmetric else None
        return cls(pixels, grid, box, _hollow(volume), settings, opposite, _light(volume))

    @property
    def boxed_grid(self) -> Grid:
        """The grid of ``pixels`` alone."""
        start = np.array([side.start or 0 for side in self.box])
        origin = self.grid.origin + start * self.grid.spacing
        return Grid(tuple(origin.tolist()), self.grid.spacing, self.pixels.shape[1:])

    def standing_for(self, whole: Volume) -> "ScanFrame":
        """The frame of a part cut from ``whole``, on whose frames the result then belongs."""
        return replace(self, source=_hollow(whole), light=_light(whole))

    def view(self) -> View:
        """Each channel scaled as the settings say, followed by any mirror images."""
        window = self.settings.intensity
        # Windowed first, so that a scanner's padding value cannot change what counts as body.
        seen = self.pixels.clip(*window) if isinstance(window, tuple) else self.pixels
        inside = np.any([foreground(channel) for channel in seen], axis=0)
        pixels = np.stack([self._scaled(channel, inside) for channel in seen])
        thumbnail = partial(shrink, torch.from_numpy(pixels))
        if self.opposite is not None:
            mirrored = pixels.reshape(len(pixels), -1).take(self.opposite, axis=1, mode="clip")
            pixels = np.concatenate([pixels, mirrored])
        return View(pixels, inside, thumbnail, self.light)

    def carry(self, masks: np.ndarray) -> np.ndarray:
        """Bool (segments, *source) to the share of each framed voxel covered, as 0 to 255."""
        shares = (self.grid.sample(_filled(self.source, mask[None]))[0][self.box] for mask in masks)
        return np.stack([(255 * share).round().clip(0, 255).astype(np.uint8) for share in shares])

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Where framed (segments, z, y, x) values exceed 0: bool (segments, *source)."""
        whole = np.full((len(values), *self.grid.shape), NOTHING, np.float32)
        whole[:, *self.box] = values
        return self.grid.restore(whole, self.source)

    def _scaled(self, channel: np.ndarray, inside: np.ndarray) -> np.ndarray:
        match self.settings.intensity:
            case "range":
                return (channel - channel.min()) / (float(np.ptp(channel)) or 1)
            case "robust":
                middle, spread = robust_levels(channel[::2, ::2, ::2], inside[::2, ::2, ::2])
                ratio = (channel - middle) / spread
                return ratio / np.sqrt(1 + np.abs(ratio) / 2)
            case (low, high):
                return (channel - (low + high) / 2) * (4 / (high - low))
        body = channel[inside] if inside.any() else channel
        spread = max(float(body.std()), 0.02 * float(np.ptp(channel))) or 1
        return ((channel - body.mean()) / spread).clip(-CLIP, CLIP)


def gridded(volume: Volume, settings: VolumeSettings) -> tuple[Grid, np.ndarray]:
    """The grid that covers the volume at the model's spacing, and the volume on it."""
    if not np.isfinite(volume.voxels).all():
        raise ValueError("the volume has voxels that are not finite numbers")
    grid = Grid.covering(volume, settings.spacing)
    if prod(grid.shape) > LARGEST_GRID:
        size = "×".join(map(str, grid.shape))
        raise ValueError(f"the volume is too large: {size} voxels at the model's spacing")
    if settings.intensity == "robust":  # a stray low voxel must not pass for the background
        floor = np.percentile(volume.voxels[:, ::4, ::4, ::4], 0.5, (1, 2, 3), keepdims=True)
        if (volume.voxels.min((1, 2, 3), keepdims=True) < floor).any():
            volume = _filled(volume, np.maximum(volume.voxels, floor.astype(np.float32)))
    return grid, grid.sample(volume)


def foreground(channel: np.ndarray) -> np.ndarray:
    low, high = np.percentile(channel[::2, ::2, ::2], [1, 99.5]).tolist()
    return channel > low + 0.08 * (high - low)


def robust_levels(channel: np.ndarray, inside: np.ndarray) -> tuple[float, float]:
    """The inside's median, and the deviation of a Gaussian with its quartiles."""
    body = channel[inside] if inside.any() else channel
    low, middle, high = np.percentile(body, [25, 50, 75]).tolist()
    return middle, max((high - low) / 1.35, 0.03 * (middle - float(channel.min()))) or 1


def _outline(channel: np.ndarray) -> np.ndarray:
    """The image from 0, without what is brighter than usual, as a lesion may be."""
    coarse = channel[::2, ::2, ::2]
    return channel.clip(max=robust_levels(coarse, foreground(coarse))[0]) - channel.min()


def _light(volume: Volume) -> float:
    """A volume's units are arbitrary, so darkness shows only in how few levels it has."""
    some = np.sort(volume.voxels[0, ::3, ::3, ::3], axis=None)
    return min(1, (1 + np.count_nonzero(np.diff(some[: int(0.995 * len(some))]))) / 256)


def _occupied(pixels: np.ndarray) -> tuple[slice, ...]:
    """The box around all that exceeds its channel's lowest value by more than rounding."""
    low, high = pixels.min((1, 2, 3), keepdims=True), pixels.max((1, 2, 3), keepdims=True)
    filled = (pixels > low + 1e-5 * (high - low)).any(axis=0)
    if not filled.any():
        return (slice(None),) * 3
    spans = (np.flatnonzero(filled.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1)))
    return tuple(slice(max(0, span[0] - MARGIN), span[-1] + 1 + MARGIN) for span in spans)


def _filled(volume: Volume, voxels: np.ndarray) -> Volume:
    voxels = voxels.astype(np.float32, copy=False)
    return Volume(voxels, volume.origins, volume.row_step, volume.column_step)


def _hollow(volume: Volume) -> Volume:
    return _filled(volume, np.broadcast_to(np.float32(0), volume.voxels.shape))
