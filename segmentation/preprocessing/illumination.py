"""Estimate how a photograph is lit."""

import cv2
import numpy as np


def mean_light(pixels: np.ndarray, cover: np.ndarray) -> np.ndarray:
    """The mean colour, (1, 1, channels), of the pixels where ``cover`` is 1."""
    return (pixels * cover).sum((0, 1), keepdims=True) / max(cover.sum(), 1)


def local_light(pixels: np.ndarray, cover: np.ndarray, sigma: float) -> np.ndarray:
    """At each pixel, the value of a plane fitted to the covered pixels around it.

    That is a Gaussian blur, except at the rim. There a blur sees only the brighter inside of a
    vignetted field, and so leaves a dark ring that looks like a vessel.

    Args:
        pixels: float32 (rows, columns, channels).
        cover: float32 (rows, columns, 1), 1 inside the field of view and 0 outside.
        sigma: Of the Gaussian weights, in pixels.
    """

    def blurred(values: np.ndarray) -> np.ndarray:
        blur = cv2.GaussianBlur(values, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)
        return blur.reshape(values.shape)

    weight = blurred(cover)

    def average(values: np.ndarray) -> np.ndarray:
        return blurred(values * cover) / np.maximum(weight, 1e-6)

    y, x = np.indices(cover.shape, np.float32)[:2]
    level, mid_x, mid_y = average(pixels), average(x), average(y)
    ridge = 0.02 * sigma**2 + 0.1
    xx, yy = average(x * x) - mid_x**2 + ridge, average(y * y) - mid_y**2 + ridge
    xy = average(x * y) - mid_x * mid_y
    with_x, with_y = average(pixels * x) - level * mid_x, average(pixels * y) - level * mid_y
    dx, dy = x - mid_x, y - mid_y
    rise = (with_x * (yy * dx - xy * dy) + with_y * (xx * dy - xy * dx)) / (xx * yy - xy**2)
    return np.where(weight > 0.02, (level + rise).clip(0, 255), mean_light(pixels, cover))
