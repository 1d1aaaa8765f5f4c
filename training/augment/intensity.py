"""Other scanners, coils, slice thicknesses and sequences.

Each transform takes one channel, (z, y, x), scaled so that its background is 0 and its brightest
tissue about 1. Stripped or padded parts stay empty.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import fft

from segmentation.preprocessing.scan import foreground, robust_levels
from segmentation.resampling import blurred
from training.augment.compose import Transform
from training.augment.fields import smooth_field


@dataclass(frozen=True)
class IntensityTransform(Transform[np.ndarray]):
    strength: float = 1


class RandomCurve(IntensityTransform):
    """A piecewise linear curve that is not monotonic, as of another sequence."""

    def apply(self, item: np.ndarray, rng: Generator) -> np.ndarray:
        knots = np.linspace(0, 1, rng.integers(4, 8))
        levels = np.concatenate([[0], rng.uniform(0.2, 1, len(knots) - 1)])
        return np.interp(item, knots, levels).astype(np.float32)


class RandomFold(IntensityTransform):
    """Turns what is brighter than most tissue darker instead, as if no contrast had been given."""

    def apply(self, item: np.ndarray, rng: Generator) -> np.ndarray:
        coarse = item[::3, ::3, ::3]
        middle, spread = robust_levels(coarse, foreground(coarse))
        knee = middle + rng.uniform(0.5, 1.2) * spread
        fall = rng.uniform(0.5, 2.5) * spread * np.tanh((item - knee).clip(0) / (2 * spread))
        return (item.clip(max=knee) - fall).clip(0) / knee


class RandomGamma(IntensityTransform):
    def apply(self, item: np.ndarray, rng: Generator) -> np.ndarray:
        return item.clip(0) ** float(np.exp(rng.uniform(-0.5, 0.5) * self.strength))


class RandomBiasField(IntensityTransform):
    """A coil's smooth shading, which is mostly slight and at times strong."""

    def apply(self, item: np.ndarray, rng: Generator) -> np.ndarray:
        depth = rng.exponential(0.15) * self.strength
        return item * np.exp(depth * smooth_field(item.shape, 3, rng))


class RandomAnisotropy(IntensityTransform):
    """Thick slices in any plane."""

    def apply(self, item: np.ndarray, rng: Generator) -> np.ndarray:
        sigma = rng.uniform(0.5, 0.5 + 1.6 * self.strength)
        return blurred(item, sigma * np.eye(3)[rng.integers(3)])


class RandomNoise(IntensityTransform):
    def apply(self, item: np.ndarray, rng: Generator) -> np.ndarray:
        deviation = rng.uniform(0, 0.03) * self.strength
        return np.abs(item + rng.standard_normal(item.shape, np.float32) * deviation * (item > 0))


class RandomQuickScan(IntensityTransform):
    """A coarse scan after resampling, whose noise is as smooth as its anatomy."""

    def apply(self, item: np.ndarray, rng: Generator) -> np.ndarray:
        sigmas = rng.uniform(0.2, 0.9, 3)
        sigmas[rng.integers(3)] = rng.uniform(0.5, 2.2)
        return blurred(RandomNoise(1, 2.5).apply(item, rng), sigmas)


class RandomMotion(IntensityTransform):
    """The patient moves while some lines of k-space are read, which blurs and rings."""

    def apply(self, item: np.ndarray, rng: Generator) -> np.ndarray:
        axis = int(rng.integers(1, 3))
        frequencies = fft.rfftfreq(item.shape[axis])
        moments = np.sort(rng.uniform(0.04, 0.4, 3))
        shifts = np.concatenate([[0], rng.normal(0, 1.2, 3)])[np.searchsorted(moments, frequencies)]
        return _filtered(item, np.exp(-2j * np.pi * frequencies * shifts), axis)


class RandomGhosting(IntensityTransform):
    """Faint copies along the phase-encoding axis, from pulsation or another periodic change."""

    def apply(self, item: np.ndarray, rng: Generator) -> np.ndarray:
        axis = int(rng.integers(1, 3))
        gains = np.ones(item.shape[axis] // 2 + 1)
        period = int(rng.integers(2, 7))
        gains[period::period] = 1 - rng.uniform(0.1, 0.6)
        return _filtered(item, gains, axis)


class RandomMisalignment(IntensityTransform):
    """A shift by one voxel, as registration may leave between the series of a study."""

    def apply(self, item: np.ndarray, rng: Generator) -> np.ndarray:
        return np.roll(item, rng.choice([-1, 1]), int(rng.integers(3)))


def _filtered(unit: np.ndarray, gains: np.ndarray, axis: int) -> np.ndarray:
    """The image with its spatial frequencies along ``axis`` multiplied by ``gains``."""
    spectrum = fft.rfft(unit, axis=axis)
    spectrum *= gains.astype(np.complex64).reshape(-1, *[1] * (2 - axis))
    return np.abs(fft.irfft(spectrum, unit.shape[axis], axis=axis)) * (unit > 0)
