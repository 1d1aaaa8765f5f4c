"""One frame with its masks drawn on it, above a legend."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from dicom_node.planning.outcome import Measurement
from dicom_node.reader.frame import Frame
from dicom_node.reader.plane import Plane, Vector

if TYPE_CHECKING:  # slow to import, and the console does without
    from segmentation.measurement.diameters import Diameters

SMALLEST_SIDE, LARGEST_SIDE = 768, 1536
SOLID, TINT = 0.75, 0.25  # opacity over a photograph, and inside an outline on a section
TEXT = (235, 235, 235)


@dataclass(frozen=True, eq=False)
class Mark:
    """One segment on one frame. `mask` is bool (rows, columns), and any `diameters` lie in it."""

    label: str
    colour: tuple[int, int, int]
    mask: np.ndarray
    measured: Measurement | None = None
    diameters: "Diameters | None" = None

    @property
    def caption(self) -> list[str]:
        """Its lines in the legend."""
        if self.measured is None or not self.measured.value:
            return [self.label]
        value = self.measured.value
        figure = f"{value:.1f}" if value >= 1 else f"{value:.2g}"
        unit = "% of the field of view" if self.measured.unit == "%" else f" {self.measured.unit}"
        details = self.measured.details.replace("×", "x")  # which the font lacks
        if self.diameters:
            details += ", as drawn"
        return list(filter(None, [f"{self.label}: {figure}{unit}", details]))


def picture(
    pixels: np.ndarray,
    frame: Frame,
    plane: Plane | None,
    marks: Sequence[Mark],
    notes: Sequence[str],
) -> np.ndarray:
    """uint8 (rows, columns, 3) with square pixels.

    `pixels` is (rows, columns, 1 or 3), lies in `plane`, and is windowed as `frame` would be.
    """
    size = _size(pixels, plane)
    canvas = _resized(_displayed(pixels, frame), size)
    canvas = np.repeat(canvas[..., None], 3, axis=2) if canvas.ndim == 2 else canvas
    for mark in marks:
        canvas = _painted(canvas, mark, outlined=plane is not None)
    for mark in marks:
        if mark.diameters and plane:
            _draw_diameters(canvas, mark.diameters, plane, mark.mask.shape)
    margin = max(SMALLEST_SIDE - size[0], 0)
    canvas = cv2.copyMakeBorder(
        canvas, 0, 0, margin // 2, margin - margin // 2, cv2.BORDER_CONSTANT
    )
    return np.vstack([_with_directions(canvas, plane), _legend(canvas.shape[1], marks, notes)])


def notes_on(heading: str, index: int | None, count: int) -> list[str]:
    """The lines under the legend of frame `index` of `count`, or of a reformatted section."""
    place = "Axial reformat. " if index is None else f"Slice {index + 1} of {count}. " * (count > 1)
    return [heading, f"{place}For research only; not for diagnosis."]


def directions(plane: Plane | None) -> tuple[str, str] | None:
    """The patient's directions, as letters, towards the plane's right and bottom edges."""

    def letter(cosines: Vector) -> str:
        axis = int(np.argmax(np.abs(cosines)))
        return ("RL", "AP", "FH")[axis][cosines[axis] > 0]

    return (letter(plane.orientation[:3]), letter(plane.orientation[3:])) if plane else None


def _size(pixels: np.ndarray, plane: Plane | None) -> tuple[int, int]:
    extent = np.multiply(pixels.shape[:2], plane.spacing if plane else 1)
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


def _draw_diameters(
    canvas: np.ndarray, diameters: "Diameters", plane: Plane, shape: Sequence[int]
) -> None:
    """White lines with a dark edge. `shape` is that of the image which fills the canvas."""
    offsets = np.array([diameters.long_axis, diameters.short_axis]) - plane.position
    places = offsets @ np.linalg.pinv([plane.row_step, plane.column_step])
    lines = ((places + 0.5) * canvas.shape[:2] / shape - 0.5)[..., ::-1].round().astype(np.int32)
    for colour, width in (((0, 0, 0), 4), ((255, 255, 255), 2)):
        cv2.polylines(canvas, list(lines), False, colour, width, cv2.LINE_AA)


def _with_directions(canvas: np.ndarray, plane: Plane | None) -> np.ndarray:
    if (letters := directions(plane)) is None:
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
    rows = [
        (text, None if row else mark.colour, line)
        for mark in marks
        for row, text in enumerate(mark.caption)
    ] + [(note, None, 0) for note in notes]
    legend = Image.new("RGB", (width, line * len(rows) + letter))
    draw = ImageDraw.Draw(legend)
    for row, (text, colour, indent) in enumerate(rows):
        top = letter // 2 + row * line
        if colour:
            draw.rectangle((letter, top + 2, 2 * letter, top + 2 + letter), colour)
        draw.text((letter + indent, top), text, TEXT, _font(letter))
    return np.asarray(legend)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
