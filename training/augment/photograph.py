"""Other colours, lighting, optics and sensors. Images are uint8 (rows, columns, channels)."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from segmentation.preprocessing.photograph import scaled
from training.augment.compose import Transform
from training.samples import Sample

NOISE_TILE = 192


@dataclass(frozen=True)
class PhotographTransform(Transform[Sample]):
    strength: float

    def apply(self, item: Sample, rng: Generator) -> Sample:
        pixels = item.image.pixels
        return item.with_pixels(self.change(pixels, rng).reshape(pixels.shape))

    def change(self, pixels: np.ndarray, rng: Generator) -> np.ndarray:
        raise NotImplementedError


def smooth_noise(shape: tuple[int, ...], cells: int, rng: Generator) -> np.ndarray:
    """float32 (rows, columns, 1), of deviation near 1, with about ``cells`` bumps a side."""
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)[..., None]


def shaded(pixels: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Multiply by a gain of 0 to 2, given at any size for all channels or for each."""
    levels = (128 * gain).clip(0, 255).astype(np.uint8)
    levels = levels.repeat(pixels.shape[2] // levels.shape[2], axis=2)
    return cv2.multiply(pixels, scaled(levels, *pixels.shape[:2]), scale=1 / 128).reshape(
        pixels.shape
    )


class RandomMottling(PhotographTransform):
    """Winding bands, like those of the choroid seen through a pale retina."""

    def change(self, pixels: np.ndarray, rng: Generator) -> np.ndarray:
        bands = np.abs(smooth_noise((256, 256), int(rng.integers(15, 70)), rng)).clip(0, 1) - 0.6
        depth = rng.uniform(-0.15, 0.15) * self.strength * rng.uniform(0.3, 1.3, pixels.shape[2:])
        return shaded(pixels, 1 + bands * np.asarray(depth, np.float32))


class RandomLighting(PhotographTransform):
    """Shadows, and haze that lowers the contrast in places."""

    def change(self, pixels: np.ndarray, rng: Generator) -> np.ndarray:
        light, haze = (smooth_noise((64, 64), int(rng.integers(3, 7)), rng) for _ in range(2))
        haze = (rng.uniform(0, 0.45) * self.strength * (1 + 0.6 * haze)).clip(0, 0.75)
        colour = pixels[::16, ::16].mean((0, 1)) * rng.uniform(0.8, 1.6, pixels.shape[2])
        veil = (haze * colour).clip(0, 255).astype(np.uint8)
        lit = shaded(pixels, np.exp(0.25 * self.strength * light).clip(0.2, 1.3) * (1 - haze))
        return cv2.add(lit, scaled(veil, *pixels.shape[:2]))


class RandomBlur(PhotographTransform):
    def change(self, pixels: np.ndarray, rng: Generator) -> np.ndarray:
        return cv2.GaussianBlur(pixels, (0, 0), 0.5 + min(rng.exponential(0.8), 3) * self.strength)


class RandomColour(PhotographTransform):
    def change(self, pixels: np.ndarray, rng: Generator) -> np.ndarray:
        channels = pixels.shape[2]
        if channels == 3:
            pixels = cv2.transform(pixels, _mixing(self.strength, rng))
        gamma = np.exp(
            self.strength * (rng.uniform(-0.45, 0.45) + rng.uniform(-0.15, 0.15, channels))
        )
        gain = np.exp(self.strength * (rng.uniform(-0.5, 0.2) + rng.uniform(-0.25, 0.25, channels)))
        table = 255 * gain * np.linspace(0, 1, 256)[:, None, None] ** gamma
        return cv2.LUT(pixels, table.clip(0, 255).round().astype(np.uint8))


class RandomNoise(PhotographTransform):
    """One tile of noise, repeated: a patch hardly spans two, and it is far cheaper."""

    def change(self, pixels: np.ndarray, rng: Generator) -> np.ndarray:
        rows, columns, channels = pixels.shape
        grain = int(NOISE_TILE / rng.uniform(1, 2.5))
        tile = rng.standard_normal((grain, grain, rng.choice([1, channels])), np.float32)
        tile = scaled(tile, NOISE_TILE, NOISE_TILE) * (0.5 + rng.exponential(0.9) * self.strength)
        tile = tile.round().astype(np.int8).repeat(channels // tile.shape[2], axis=2)
        noise = np.tile(tile, (rows // NOISE_TILE + 1, columns // NOISE_TILE + 1, 1))
        return cv2.add(pixels, noise[:rows, :columns], dtype=cv2.CV_8U)


class RandomCompression(PhotographTransform):
    """Fewer pixels, and JPEG."""

    def change(self, pixels: np.ndarray, rng: Generator) -> np.ndarray:
        rows, columns, channels = pixels.shape
        factor = 1 + rng.uniform(0.1, 1.2) * self.strength
        small = scaled(pixels, max(1, round(rows / factor)), max(1, round(columns / factor)))
        if channels in (1, 3) and rng.random() < 0.5:
            _, data = cv2.imencode(
                ".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 95))]
            )
            small = np.atleast_3d(np.asarray(cv2.imdecode(data, cv2.IMREAD_UNCHANGED)))
        return scaled(small, rows, columns)


class RandomSharpening(PhotographTransform):
    def change(self, pixels: np.ndarray, rng: Generator) -> np.ndarray:
        amount = rng.uniform(0.3, 1.5) * self.strength
        soft = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(1, 2.5))
        return cv2.addWeighted(pixels, 1 + amount, soft, -amount, 0)


def _mixing(strength: float, rng: Generator) -> np.ndarray:
    """A 3×3 matrix: mostly a change of saturation, sometimes a camera that lacks a colour."""
    kind = rng.random() / min(strength, 1)
    if kind < 0.12:
        return np.tile(rng.choice([[0.3, 0.59, 0.11], [0.0, 1.0, 0.0]]), (3, 1))
    if kind < 0.2:
        return np.diag([rng.uniform(0.5, 1), rng.uniform(1, 1.5), 0])
    towards = rng.uniform(-0.1, 0.4, (3, 1)) * strength
    return (1 - towards) * np.eye(3) + towards * rng.dirichlet([1, 2, 1], 3)
