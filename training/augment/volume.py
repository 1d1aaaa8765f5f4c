"""Other scanners, coils, slice thicknesses and sequences. Volumes are (channels, z, y, x)."""

import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage

from segmentation.dimensions import resize
from segmentation.manifest import VolumeSettings
from training.recipe import Augmentation


def vary_volume(
    voxels: np.ndarray, settings: VolumeSettings, augmentation: Augmentation, rng: Generator
) -> np.ndarray:
    """Vary each channel in its own way, or one that then stands in for them all."""
    if rng.random() < augmentation.lone_channel:
        lone = _varied(voxels[rng.integers(len(voxels))], settings, augmentation, rng)
        return np.stack([lone] * len(voxels))
    return np.stack([_varied(channel, settings, augmentation, rng) for channel in voxels])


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
    for chance, change in ((0.8, _gamma), (0.6, _biased), (0.3, _thickened), (0.4, _noisy)):
        if rng.random() < chance * min(augmentation.appearance, 1):
            unit = change(unit, augmentation.appearance, rng)
    return (low + span * unit).astype(np.float32, copy=False)


def _on_another_curve(unit: np.ndarray, rng: Generator) -> np.ndarray:
    """Piecewise linear and not monotonic, except that the background stays dark."""
    knots = np.linspace(0, 1, rng.integers(4, 8))
    levels = np.concatenate([[0], rng.uniform(0.2, 1, len(knots) - 1)])
    return np.interp(unit, knots, levels).astype(np.float32)


def _gamma(unit: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    return unit.clip(0) ** float(np.exp(rng.uniform(-0.5, 0.5) * strength))


def _biased(unit: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """A coil's smooth shading."""
    coarse = torch.from_numpy(rng.standard_normal((1, 1, 3, 3, 3), np.float32))
    return unit * resize((0.15 * strength * coarse).exp(), unit.shape)[0, 0].numpy()


def _thickened(unit: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    sigma = rng.uniform(0.5, 0.5 + 1.2 * strength)
    return ndimage.gaussian_filter1d(unit, sigma, axis=rng.integers(3), truncate=2.5)


def _noisy(unit: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    return unit + rng.standard_normal(unit.shape, np.float32) * (rng.uniform(0, 0.03) * strength)
