"""Other scanners, coils, slice thicknesses and sequences. Volumes are (channels, z, y, x)."""

from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage

from segmentation.dimensions import resize
from segmentation.manifest import VolumeSettings
from segmentation.resampling import blurred
from segmentation.scan import ScanFrame, foreground, robust_levels
from training.recipe import Augmentation


def vary_volume(
    voxels: np.ndarray, settings: VolumeSettings, augmentation: Augmentation, rng: Generator
) -> np.ndarray:
    """Vary each channel in its own way, or one that then stands in for them all."""
    if rng.random() < augmentation.lone_channel:
        lone = _varied(voxels[rng.integers(len(voxels))], settings, augmentation, rng)
        return np.stack([lone] * len(voxels))
    return np.stack([_varied(channel, settings, augmentation, rng) for channel in voxels])


def ragged(frame: ScanFrame, rng: Generator) -> ScanFrame:
    """A stripped brain with some of its edge lost, and some fluid, dura and marrow left on."""
    pixels, low = frame.pixels, frame.pixels.min()
    inside = pixels[0] > low
    coarse = ndimage.gaussian_filter(inside[::2, ::2, ::2].astype(np.float32), 1)
    near = resize(torch.from_numpy(coarse)[None, None], inside.shape)[0, 0].numpy()
    kept = near > (rng.uniform(0.1, 0.5) + 0.15 * cloud(inside.shape, 8, rng)).clip(0.03, 0.8)
    usual = np.median(pixels[:, ::3, ::3, ::3][:, inside[::3, ::3, ::3]] - low, axis=1)
    rim = np.exp(rng.uniform(-1.5, 0) + 0.5 * cloud(inside.shape, 24, rng))
    filled = np.where(inside, pixels, low + usual[:, None, None, None] * rim)
    return replace(frame, pixels=np.where(kept, filled, low))


def blended(frame: ScanFrame, other: ScanFrame, rng: Generator) -> ScanFrame:
    """With a little of another sequence of the same anatomy added, or taken away.

    Tissues and lesions then differ from each other in a new way, as under another protocol.
    """
    (_, spread), (other_middle, other_spread) = map(levels, (frame, other))
    beside = frame.boxed_grid.sample(other.boxed_grid.holding(other.pixels))
    contrast = 3 * np.tanh((beside - other_middle) / (3 * other_spread))
    low, weight = frame.pixels.min(), float(np.clip(rng.normal(0, 0.2), -0.4, 0.4))
    change = weight * spread * contrast * (frame.pixels > low)
    return replace(frame, pixels=(frame.pixels + change).clip(low))


def levels(frame: ScanFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's middle and spread, shaped to broadcast over the pixels."""
    coarse = frame.pixels[:, ::2, ::2, ::2]
    each = np.array([robust_levels(channel, foreground(channel)) for channel in coarse])
    middle, spread = each.T.astype(np.float32)[..., None, None, None]
    return middle, spread


def cloud(shape: tuple[int, ...], knots: int, rng: Generator) -> np.ndarray:
    """Smooth noise, through ``knots`` standard normal values along each axis."""
    coarse = torch.from_numpy(rng.standard_normal((1, 1, knots, knots, knots), np.float32))
    return resize(coarse, shape)[0, 0].numpy()


def _varied(
    channel: np.ndarray, settings: VolumeSettings, augmentation: Augmentation, rng: Generator
) -> np.ndarray:
    if isinstance(settings.intensity, tuple):
        low, high = settings.intensity
        channel = channel.clip(low, high)
    else:
        low, high = float(channel.min()), float(np.percentile(channel[::2, ::2, ::2], 99.9))
    span = (high - low) or 1
    unit = (channel - low) / span
    if rng.random() < augmentation.curves:
        unit = _on_another_curve(unit, rng)
    if augmentation.folded and rng.random() < augmentation.folded:
        unit = _folded(unit, rng)
    for chance, change in ((0.8, _gamma), (0.6, _biased), (0.3, _thickened), (0.4, _noisy)):
        if rng.random() < chance * min(augmentation.appearance, 1):
            unit = change(unit, augmentation.appearance, rng)
    if augmentation.coarse and rng.random() < augmentation.coarse:
        unit = _coarse(unit, rng)
    return (low + span * unit).astype(np.float32, copy=False)


def _on_another_curve(unit: np.ndarray, rng: Generator) -> np.ndarray:
    """Piecewise linear and not monotonic, except that the background stays dark."""
    knots = np.linspace(0, 1, rng.integers(4, 8))
    levels = np.concatenate([[0], rng.uniform(0.2, 1, len(knots) - 1)])
    return np.interp(unit, knots, levels).astype(np.float32)


def _folded(unit: np.ndarray, rng: Generator) -> np.ndarray:
    """What is brighter than most tissue turned darker instead, as if no contrast had been given."""
    coarse = unit[::3, ::3, ::3]
    middle, spread = robust_levels(coarse, foreground(coarse))
    knee = middle + rng.uniform(0.5, 1.2) * spread
    fall = rng.uniform(0.5, 2.5) * spread * np.tanh((unit - knee).clip(0) / (2 * spread))
    return (unit.clip(max=knee) - fall).clip(0) / knee


def _gamma(unit: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    return unit.clip(0) ** float(np.exp(rng.uniform(-0.5, 0.5) * strength))


def _biased(unit: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """A coil's smooth shading: mostly slight, at times strong."""
    return unit * np.exp(rng.exponential(0.15) * strength * cloud(unit.shape, 3, rng))


def _thickened(unit: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    sigma = rng.uniform(0.5, 0.5 + 1.6 * strength)
    return blurred(unit, sigma * np.eye(3)[rng.integers(3)])


def _coarse(unit: np.ndarray, rng: Generator) -> np.ndarray:
    """A quick scan, resampled: its noise is as smooth as its anatomy."""
    sigmas = rng.uniform(0.2, 0.9, 3)
    sigmas[rng.integers(3)] = rng.uniform(0.5, 2.2)
    return blurred(_noisy(unit, 2.5, rng), sigmas)


def _noisy(unit: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """Stripped or padded parts stay empty."""
    noise = rng.standard_normal(unit.shape, np.float32) * (rng.uniform(0, 0.03) * strength)
    return np.abs(unit + noise * (unit > 0))
