"""One frame with its masks drawn on it, above a legend."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from dicom_node.planning.outcome import Measurement
from dicom_node.reader.frame import Frame
from dicom_node.reader.plane import Vector

SMALLEST_SIDE, LARGEST_SIDE = 768, 1536
SOLID, TINT = 0.75, 0.25  # opacity over a photograph, and inside an outline on a section
TEXT = (235, 235, 235)


@dataclass(frozen=True, eq=False)
class Mark:
    """One segment on one frame. `mask` is bool (rows, columns)."""

    label: str
    colour: tuple[int, int, int]
    mask: np.ndarray
    measured: Measurement | None = None

    @property
    def caption(self) -> str:
        if self.measured is None or not self.measured.value:
            return self.label
        value = self.measured.value
        figure = f"{value:.1f}" if value >= 1 else f"{value:.2g}"
        unit = "% of the field of view" if self.measured.unit == "%" else f" {self.measured.unit}"
        return f"{self.label}: {figure}{unit}"


def picture(
    pixels: np.ndarray, frame: Frame, marks: Sequence[Mark], notes: Sequence[str]
) -> np.ndarray:
    """uint8 (rows, columns, 3) with square pixels, from `pixels` (rows, columns, 1 or 3)."""
    size = _size(pixels, frame)
    canvas = _resized(_displayed(pixels, frame), size)
    canvas = np.repeat(canvas[..., None], 3, axis=2) if canvas.ndim == 2 else canvas
    for mark in marks:
        canvas = _painted(canvas, mark, outlined=frame.plane is not None)
    margin = max(SMALLEST_SIDE - size[0], 0)
    canvas = cv2.copyMakeBorder(
        canvas, 0, 0, margin // 2, margin - margin // 2, cv2.BORDER_CONSTANT
    )
    return np.vstack([_with_directions(canvas, frame), _legend(canvas.shape[1], marks, notes)])


def notes_on(heading: str, index: int, count: int) -> list[str]:
    """The lines under the legend of frame `index` of `count`."""
    place = f"Slice {index + 1} of {count}. " if count > 1 else ""
    return [heading, f"{place}For research only; not for diagnosis."]


def directions(frame: Frame) -> tuple[str, str] | None:
    """The patient's directions, as letters, towards the frame's right and bottom edges."""

    def letter(cosines: Vector) -> str:
        axis = int(np.argmax(np.abs(cosines)))
        return ("RL", "AP", "FH")[axis][cosines[axis] > 0]

    if frame.plane is None:
        return None
    return letter(frame.plane.orientation[:3]), letter(frame.plane.orientation[3:])


def _size(pixels: np.ndarray, frame: Frame) -> tuple[int, int]:
    extent = np.multiply(pixels.shape[:2], frame.plane.spacing if frame.plane else 1)
    side = np.clip(max(pixels.shape[:2]), SMALLEST_SIDE, LARGEST_SIDE)
    height, width = np.maximum(np.round(extent * side / extent.max()), 1)
    return int(width), int(height)


def window_of(pixels: np.ndarray, frame: Frame) -> tuple[float, float]:
    """The values to show as black and white: a CT's own window, or else nearly all of them."""
    if pixels.dtype == np.uint8:
        return 0, 255
    centre, width = frame.number("WindowCenter"), frame.number("WindowWidth") or 0
    if frame.instance.modality == "CT" and centre is not None and width > 1:
        return centre - width / 2, centre + width / 2
    low, high = np.percentile(pixels[..., ::3, ::3, :], [0.5, 99.8]).tolist()
    return low, high


def _displayed(pixels: np.ndarray, frame: Frame) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    low, high = window_of(pixels, frame)
    return np.clip((pixels - low) * (255 / max(high - low, 1e-6)), 0, 255).astype(np.uint8)


def _resized(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Halving is fast, and keeps thin lines that plain interpolation would skip."""
    while pixels.shape[1] >= 2 * size[0] and pixels.shape[0] >= 2 * size[1]:
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR)


def _painted(canvas: np.ndarray, mark: Mark, *, outlined: bool) -> np.ndarray:
    cover = _resized(mark.mask.view(np.uint8) * 255, (canvas.shape[1], canvas.shape[0]))
    if outlined:
        inside = (cover > 127).view(np.uint8)
        opacity = inside - np.float32(1 - TINT) * cv2.erode(inside, np.ones((5, 5), np.uint8))
    else:
        opacity = cover * np.float32(SOLID / 255)
    paint = cv2.merge([np.full(cover.shape, level, np.uint8) for level in mark.colour])
    return cv2.blendLinear(paint, canvas, opacity, 1 - opacity)


def _with_directions(canvas: np.ndarray, frame: Frame) -> np.ndarray:
    if (letters := directions(frame)) is None:
        return canvas
    image = Image.fromarray(canvas)
    places = (image.width - 16, image.height / 2), (image.width / 2, image.height - 16)
    for place, letter in zip(places, letters, strict=True):
        ImageDraw.Draw(image).text(
            place, letter, TEXT, _font(20), "mm", stroke_width=2, stroke_fill="black"
        )
    return np.asarray(image)


def _legend(width: int, marks: Sequence[Mark], notes: Sequence[str]) -> np.ndarray:
    letter = width // 38
    line = letter * 3 // 2
    legend = Image.new("RGB", (width, line * (len(marks) + len(notes)) + letter))
    draw = ImageDraw.Draw(legend)
    for row, text in enumerate([*(mark.caption for mark in marks), *notes]):
        top, left = letter // 2 + row * line, letter
        if row < len(marks):
            draw.rectangle((left, top + 2, left + letter, top + 2 + letter), marks[row].colour)
            left += line
        draw.text((left, top), text, TEXT, _font(letter))
    return np.asarray(legend)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
