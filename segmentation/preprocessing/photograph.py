"""Bring a 2D image to the model's scale and contrast, and its result back to the image."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch

from segmentation.plans import PhotographSettings
from segmentation.preprocessing.field import Field, find_field
from segmentation.preprocessing.illumination import local_light, mean_light
from segmentation.preprocessing.normalised import NormalisedImage

COARSE = 8  # illumination is estimated at one pixel in 8
LIGHT_SIGMA = 0.02  # of the field's width
CLIP = 8.0
SMALLEST_SIDE = 8


@dataclass(frozen=True)
class PreprocessedPhotograph:
    """The field of view, cut out and scaled.

    Attributes:
        pixels: uint8 (rows, columns, channels).
        inside: bool (rows, columns).
        shape: Rows and columns of the source image, in which ``field`` lies.
    """

    pixels: np.ndarray
    inside: np.ndarray
    field: Field
    shape: tuple[int, int]
    settings: PhotographSettings

    @classmethod
    def around(
        cls, image: np.ndarray, settings: PhotographSettings, *, channels: int
    ) -> "PreprocessedPhotograph":
        """Preprocess an image of shape (rows, columns, samples), of any numeric type."""
        pixels = _as_bytes(_checked(image, channels))
        shape = pixels.shape[0], pixels.shape[1]
        field = find_field(pixels) if settings.circular else Field.whole(*shape)
        crop = pixels[field.box]
        rows, columns = (max(1, round(n * settings.size / field.width)) for n in crop.shape[:2])
        pixels = _with_channels(scaled(crop, rows, columns), channels)
        return cls(pixels, field.mask(rows, columns), field, shape, settings)

    def normalised(self) -> NormalisedImage:
        """Each channel as its contrast against its surroundings, on one scale; 0 outside."""
        rows, columns = self.inside.shape
        light = self._light(*self._reduced(max(1, rows // COARSE), max(1, columns // COARSE)))
        gain = 1 / (light + 0.25 * light.mean() + 4) if self.settings.flatten else 1 + 0 * light

        pixels = cv2.subtract(self.pixels, scaled(light, rows, columns), dtype=cv2.CV_32F)
        pixels = pixels.reshape(rows, columns, -1)
        pixels *= scaled(gain, rows, columns)
        pixels = cv2.copyTo(pixels, self.inside.view(np.uint8)).reshape(pixels.shape)
        typical = np.abs(pixels[::5, ::5]).mean() / max(self.inside[::5, ::5].mean(), 1e-3)
        # Half a grey level keeps a blank image from being amplified into noise.
        pixels *= 1 / (1.5 * typical + 0.5 * gain.min())
        pixels.clip(-CLIP, CLIP, out=pixels)
        level = float(light.mean((0, 1)).max()) / 255
        return NormalisedImage(pixels.transpose(2, 0, 1), self.inside, self._thumbnail, level)

    def resampled_masks(self, masks: np.ndarray) -> np.ndarray:
        """Resample bool (segments, *shape) masks, as each pixel's covered share from 0 to 255."""
        crops = (mask[self.field.box][..., None] * np.uint8(255) for mask in masks)
        return np.stack([scaled(crop, *self.inside.shape)[..., 0] for crop in crops])

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Where (segments, rows, columns) values exceed 0, as bool (segments, *shape)."""
        masks = np.zeros((len(values), *self.shape), bool)
        for mask, value in zip(masks, values, strict=True):
            crop = mask[self.field.box]
            np.greater(scaled(value[..., None], *crop.shape)[..., 0], 0, out=crop)
            crop &= self.field.mask(*crop.shape)
        return masks

    def field_mask(self) -> np.ndarray:
        """The field of view in the source image: bool (*shape)."""
        mask = np.zeros(self.shape, bool)
        mask[self.field.box] = self.field.mask(*mask[self.field.box].shape)
        return mask

    def _reduced(self, rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
        """The pixels at a smaller size, and 1 where they lie wholly inside; both float32."""
        cover = scaled(self.inside.view(np.uint8) * np.uint8(255), rows, columns) == 255
        return scaled(self.pixels, rows, columns).astype(np.float32), cover.astype(np.float32)

    def _thumbnail(self, side: int) -> torch.Tensor:
        small, cover = self._reduced(side, side)
        return torch.from_numpy(small * cover / 255).permute(2, 0, 1)

    def _light(self, coarse: np.ndarray, cover: np.ndarray) -> np.ndarray:
        if not self.settings.flatten:
            return mean_light(coarse, cover)
        return local_light(coarse, cover, LIGHT_SIGMA * self.settings.size / COARSE)


def scaled(pixels: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Resize (rows, columns, samples). Halving first is anti-aliasing at its cheapest."""
    while pixels.shape[0] > 1.7 * rows and pixels.shape[1] > 1.7 * columns:
        half = pixels.shape[1] // 2, pixels.shape[0] // 2
        pixels = cv2.resize(pixels, half, interpolation=cv2.INTER_LINEAR)
    resized = cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_LINEAR)
    return resized.reshape(rows, columns, -1)


def _checked(image: np.ndarray, channels: int) -> np.ndarray:
    if image.ndim != 3 or image.shape[2] not in (1, 3, channels):
        raise ValueError(f"expected (rows, columns, 1 or 3 samples), not the shape {image.shape}")
    if image.shape[2] != channels and image.shape[2] != 1 and channels != 1:
        raise ValueError(f"the model takes {channels} channels, not {image.shape[2]}")
    if min(image.shape[:2]) < SMALLEST_SIDE:
        raise ValueError(f"the image is too small: {image.shape[1]}×{image.shape[0]} pixels")
    return image


def _as_bytes(image: np.ndarray) -> np.ndarray:
    """Deeper pixels have no known white, so their range, less hot pixels, becomes 0 to 255."""
    if image.dtype == np.uint8:
        return image
    if not np.isfinite(image).all():
        raise ValueError("the image has pixels that are not finite numbers")
    step = 1 + max(image.shape) // 512
    low, high = np.percentile(image[::step, ::step], [0, 99.9]).tolist()
    stretched = (image.astype(np.float32) - low) * (255 / (high - low) if high > low else 0)
    return stretched.clip(0, 255, out=stretched).round().astype(np.uint8)


def _with_channels(pixels: np.ndarray, channels: int) -> np.ndarray:
    if pixels.shape[2] == channels:
        return pixels
    if channels == 1:
        return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[..., None]
    return pixels.repeat(channels, axis=2)
