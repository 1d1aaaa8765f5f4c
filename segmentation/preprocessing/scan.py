"""Bring a volume to the model's spacing and intensity, and its result back to the volume."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Self

import numpy as np
import torch

from segmentation.network.dimensions import shrink
from segmentation.plans import VolumeSettings
from segmentation.preprocessing.normalised import NormalisedImage
from segmentation.preprocessing.symmetry import opposites
from segmentation.volume import Grid, Volume

LARGEST_GRID = 40_000_000  # voxels; one pass over this many takes several gigabytes
MARGIN = 4  # voxels kept around the part of a volume that isn't padding
CLIP = 8.0
NOTHING = -10.0  # the logit of what was cropped away


@dataclass(frozen=True)
class PreprocessedVolume:
    """A volume resampled along the patient's axes, less its empty margins.

    Attributes:
        pixels: float32 (channels, z, y, x), the ``box`` of ``grid``.
        source: Where the frames lie that the result belongs on; their voxels are not kept.
        opposite: (z, y, x), the flat index of each voxel's mirror image, if the model wants it.
        light: See ``NormalisedImage``.
        inputs: For a study, the name of the input that each channel is.
    """

    pixels: np.ndarray
    grid: Grid
    box: tuple[slice, ...]
    source: Volume
    settings: VolumeSettings
    opposite: np.ndarray | None = None
    light: float = 1
    inputs: tuple[str, ...] = ()

    @classmethod
    def around(cls, volume: Volume, settings: VolumeSettings, *, channels: int) -> Self:
        """Preprocess a volume. One channel stands in for all of a model's several."""
        if len(volume.voxels) not in (1, channels):
            raise ValueError(f"the model takes {channels} channels, not {len(volume.voxels)}")
        grid, pixels = gridded(volume, settings)
        return cls.on_grid(pixels.repeat(channels // len(pixels), axis=0), grid, volume, settings)

    @classmethod
    def on_grid(
        cls, pixels: np.ndarray, grid: Grid, source: Volume, settings: VolumeSettings
    ) -> Self:
        """Preprocess (channels, z, y, x) ``pixels``, sampled from ``source`` on ``grid``."""
        box = occupied(pixels)
        pixels = np.ascontiguousarray(pixels[:, *box])
        opposite = opposites(_outline(pixels[0]), grid.spacing) if settings.symmetric else None
        return cls(pixels, grid, box, _hollow(source), settings, opposite, light_of(source))

    @property
    def boxed_grid(self) -> Grid:
        """The grid of ``pixels`` alone."""
        return self.grid.cropped(self.box)

    def standing_for(self, whole: Volume) -> Self:
        """A part that was cut from ``whole``, on whose frames the result then belongs."""
        return replace(self, source=_hollow(whole), light=light_of(whole))

    def subset(self, inputs: Sequence[str]) -> Self:
        """A study with only these of its inputs."""
        places = [self.inputs.index(name) for name in inputs]
        return replace(self, pixels=self.pixels[places], inputs=tuple(inputs))

    def normalised(self) -> NormalisedImage:
        """Each channel scaled as the settings say, followed by any mirror images."""
        window = self.settings.intensity
        # Windowed first, so that a scanner's padding value cannot change what counts as body.
        seen = self.pixels.clip(*window) if isinstance(window, tuple) else self.pixels
        own = [foreground(channel) for channel in seen]
        inside = np.any(own, axis=0)
        # A series of a study is scaled alike whichever other series come with it.
        bodies = own if self.inputs else [inside] * len(seen)
        pixels = np.stack(list(map(self._scaled, seen, bodies)))
        thumbnail = partial(shrink, torch.from_numpy(pixels))
        if self.opposite is not None:
            mirrored = pixels.reshape(len(pixels), -1).take(self.opposite, axis=1, mode="clip")
            pixels = np.concatenate([pixels, mirrored])
        return NormalisedImage(pixels, inside, thumbnail, self.light, self.inputs)

    def resampled_masks(self, masks: np.ndarray) -> np.ndarray:
        """Resample bool (segments, *source) masks, as each voxel's covered share from 0 to 255."""
        shares = (self.boxed_grid.sample(self.source.holding(mask[None]))[0] for mask in masks)
        return np.stack([(255 * share).round().clip(0, 255).astype(np.uint8) for share in shares])

    def restore(self, logits: np.ndarray) -> np.ndarray:
        """Where (segments, z, y, x) logits exceed 0, as bool (segments, *source)."""
        whole = np.full((len(logits), *self.grid.shape), NOTHING, np.float32)
        whole[:, *self.box] = logits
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
    return grid, grid.sample(floored(volume, settings))


def floored(volume: Volume, settings: VolumeSettings) -> Volume:
    """The volume without stray low voxels, which robust scaling would take for the background."""
    if settings.intensity != "robust":
        return volume
    floor = np.percentile(volume.voxels[:, ::4, ::4, ::4], 0.5, (1, 2, 3), keepdims=True)
    if (volume.voxels.min((1, 2, 3), keepdims=True) >= floor).all():
        return volume
    return volume.holding(np.maximum(volume.voxels, floor.astype(np.float32)))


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


def light_of(volume: Volume) -> float:
    """A volume's units are arbitrary, so darkness shows only in how few levels it has."""
    some = np.sort(volume.voxels[0, ::3, ::3, ::3], axis=None)
    return min(1, (1 + np.count_nonzero(np.diff(some[: int(0.995 * len(some))]))) / 256)


def occupied(pixels: np.ndarray) -> tuple[slice, ...]:
    """The box around all that exceeds its channel's lowest value by more than rounding."""
    low, high = pixels.min((1, 2, 3), keepdims=True), pixels.max((1, 2, 3), keepdims=True)
    filled = (pixels > low + 1e-5 * (high - low)).any(axis=0)
    if not filled.any():
        return (slice(None),) * 3
    spans = (np.flatnonzero(filled.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1)))
    return tuple(slice(max(0, span[0] - MARGIN), span[-1] + 1 + MARGIN) for span in spans)


def _hollow(volume: Volume) -> Volume:
    return volume.holding(np.broadcast_to(np.float32(0), volume.voxels.shape))
