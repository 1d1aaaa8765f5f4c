"""Things in fundus photographs that are not vessels, or make vessels look otherwise."""

import cv2
import numpy as np
from numpy.random import Generator

from training.augment.compose import Transform
from training.augment.photograph import shaded, smooth_noise
from training.samples import Sample

CANVAS = 512
LETTERS = list("ABCDEFGHIJKLMNOPRSTUVWXYZabcdefghijklmnorstuvy0123456789/:-. ")


class RandomFundusArtefacts(Transform[Sample]):
    """Reflexes along the first segment, lesions, text and a ragged rim."""

    def apply(self, item: Sample, rng: Generator) -> Sample:
        pixels = item.image.pixels
        pixels = _with_reflex(pixels, item.targets[0], rng) if rng.random() < 0.6 else pixels
        pixels = _with_lesions(pixels, rng) if rng.random() < 0.7 else pixels.copy()
        if rng.random() < 0.25:
            _write_on(pixels, rng)
        if rng.random() < 0.4:
            _trim_rim(pixels, rng)
        return item.with_pixels(pixels)


def _with_reflex(pixels: np.ndarray, target: np.ndarray, rng: Generator) -> np.ndarray:
    """The bright line down the middle of wide vessels, which is strong in the young."""
    depth = cv2.distanceTransform((target > 127).view(np.uint8), cv2.DIST_L2, 3)
    depth = cv2.GaussianBlur(depth, (0, 0), 0.8)
    half_width = cv2.dilate(depth, np.ones((7, 7), np.uint8))
    middle = (4 * depth / (half_width + 0.1) - 2.6).clip(0, 1) * (half_width - 1.5).clip(0, 1)
    shine = (rng.uniform(0.05, 0.18) * (1 + 0.6 * smooth_noise(target.shape, 12, rng))).clip(0)
    return shaded(pixels, 1 + middle[..., None] * shine)


def _with_lesions(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    """Dark blots like haemorrhages, and bright ones like exudates, drusen and sheen."""
    gain = np.ones((CANVAS, CANVAS, pixels.shape[2]), np.float32)
    tint = np.resize(np.array([rng.uniform(0.2, 0.7), 1, 0.7], np.float32), pixels.shape[2])
    for depth in (-rng.uniform(0.15, 0.5), rng.uniform(0.15, 0.7)):
        gain += _blots(rng) * (tint * np.float32(depth))
    if rng.random() < 0.6:
        gain += _discs(rng) * tint
    return shaded(pixels, gain)


def _discs(rng: Generator) -> np.ndarray:
    """float32 (CANVAS, CANVAS, 1): pale patches with a dark crescent, like scars and optic discs.

    Flattening the light gives such a patch a dark halo, which is easily taken for a vessel.
    """
    canvas = np.zeros((CANVAS, CANVAS), np.float32)
    for centre in rng.uniform(0, CANVAS, (rng.integers(3, 9), 2)):
        axes, angle = rng.uniform(25, 100) * np.array([1, rng.uniform(1, 1.4)]), rng.uniform(0, 180)
        for shift, level in ((rng.normal(0, 2.5, 2), -0.2), (np.zeros(2), 0.8)):
            box = (centre + shift).tolist(), axes.tolist(), angle
            cv2.ellipse(canvas, box, (level * rng.uniform(0.2, 1),), cv2.FILLED)
    return cv2.GaussianBlur(canvas, (0, 0), rng.uniform(0.7, 2.5))[..., None]


def _blots(rng: Generator) -> np.ndarray:
    """float32 (CANVAS, CANVAS, 1) from 0 to 1: clusters of ragged ellipses."""
    canvas = np.zeros((CANVAS, CANVAS), np.float32)
    for middle in rng.uniform(0, CANVAS, (rng.integers(1, 7), 2)):
        size = rng.uniform(1, 6)
        for centre in rng.normal(middle, rng.uniform(10, 70), (rng.integers(3, 25), 2)):
            axes = 2 * size * rng.lognormal(0, 0.45) * np.array([1, rng.uniform(1, 2.2)])
            box = centre.tolist(), axes.tolist(), rng.uniform(0, 180)
            cv2.ellipse(canvas, box, (rng.uniform(0.4, 1),), cv2.FILLED)
    canvas *= (0.9 + 0.25 * smooth_noise(canvas.shape, 128, rng)[..., 0]).clip(0, 1.2)
    return cv2.GaussianBlur(canvas, (0, 0), rng.uniform(0.5, 2))[..., None]


def _write_on(pixels: np.ndarray, rng: Generator) -> None:
    colour = (int(rng.choice([0, 255, 255])),) * 4
    for _ in range(rng.integers(2, 7)):
        text = "".join(rng.choice(LETTERS, rng.integers(3, 16)))
        place = (rng.random(2) * pixels.shape[1::-1]).astype(int).tolist()
        size, weight = rng.uniform(0.5, 1.4), int(rng.integers(1, 4))
        cv2.putText(
            pixels, text, place, cv2.FONT_HERSHEY_SIMPLEX, size, colour, weight, cv2.LINE_AA
        )


def _trim_rim(pixels: np.ndarray, rng: Generator) -> None:
    """Let some of the surround into the field, as when the aperture is not quite a circle."""
    rows, columns = pixels.shape[:2]
    side, thickness = max(rows, columns), 40
    centre = np.array([columns, rows]) / 2 + rng.normal(0, 0.003 * side, 2)
    axes = side * rng.uniform(0.985, 1.005, 2) + thickness
    box = centre.tolist(), axes.tolist(), 0.0
    cv2.ellipse(pixels, box, (int(rng.choice([0, 0, 20, 255])),) * 4, thickness, cv2.LINE_AA)
